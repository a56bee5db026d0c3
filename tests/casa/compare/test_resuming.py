import json
from pathlib import Path

import pytest

from casa import write_audio
from casa.compare.comparison import compare_methods

pytestmark = pytest.mark.usefixtures("no_page")


def logged(mixture, head):
    """Notes each call, and is interrupted at the second if the file `stop` exists."""
    with open("calls", "a") as calls:
        if calls.tell() and Path("stop").exists():
            raise KeyboardInterrupt
        calls.write("x")
    return [mixture * [[1], [0.2]], mixture * [[0.2], [1]]]


@pytest.fixture
def count_calls(make_scene):
    make_scene("a", head="ears.sofa")
    make_scene("b", start=4000)

    def count(method=logged, metrics=(), **options):
        Path("calls").write_text("")
        compare_methods("scenes", "out", methods={"m": method}, metrics=metrics, **options)
        return len(Path("calls").read_text())

    return count


def test_an_interrupted_run_resumes_with_the_same_scores(count_calls, rows):
    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        count_calls()
    assert [path.name for path in Path("out").iterdir()] == ["runs"]
    Path("stop").unlink()
    assert count_calls() == 1
    resumed = rows()
    assert count_calls() == 0 and rows() == resumed
    assert count_calls(fresh=True) == 2
    assert [row["si_sdr_db"] for row in rows().values()] == [
        r["si_sdr_db"] for r in resumed.values()
    ]


def test_a_new_metric_does_not_run_the_method_again(count_calls, rows):
    count_calls()
    assert count_calls(metrics=["cues"]) == 0 and rows()["a", "m"]["ild_error_db"]
    assert count_calls() == 0 and "ild_error_db" not in rows()["a", "m"]


def from_a_newer_casa(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))


@pytest.mark.parametrize(
    "change",
    [
        lambda: Path("scenes/a/image_1.wav").write_bytes(Path("scenes/b/image_1.wav").read_bytes()),
        lambda: Path("scenes/a/ears.sofa").write_text("another head"),
        lambda: Path("scenes/a/truth.json").unlink(),
        lambda: Path("out/runs/m/a/voice_2.wav").unlink(),
        lambda: from_a_newer_casa(Path("out/runs/m/a/run.json")),
    ],
)
def test_only_a_changed_or_damaged_scene_runs_again(count_calls, change):
    count_calls()
    change()
    assert count_calls() == 1


def test_another_seed_or_function_under_the_same_name_runs_again(count_calls):
    def scaled(gain):
        return lambda mixture: logged(gain * mixture, None)

    assert [count_calls(), count_calls(seed=1)] == [2, 2]
    assert [count_calls(scaled(gain)) for gain in (1, 1, 2)] == [2, 0, 2]


def test_rewritten_stems_are_scored_again(make_scene):
    images = make_scene("a")

    def gain(leak):
        for k, image in enumerate(images):
            write_audio(f"theirs/a/voice_{k + 1}.wav", image + leak * images.sum(0), 16000)
        result = compare_methods("scenes", "out", methods=[], stems={"x": "theirs"}, metrics=[])
        return result.mean("x").value

    assert gain(0.01) > gain(0.1) + 15

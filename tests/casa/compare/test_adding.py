"""Running again with other methods."""

import json
from pathlib import Path

import pytest

from casa import compare_methods, write_audio

pytestmark = pytest.mark.usefixtures("no_page")


def compare(methods, metrics=(), **options):
    return compare_methods("scenes", "out", methods=methods, metrics=metrics, **options)


def test_earlier_methods_stay_and_get_new_metrics_without_running(make_scene):
    for k, image in enumerate(make_scene("a"), 1):
        write_audio(f"theirs/a/voice_{k}.wav", image, 16000)
    methods = {"oracle": "oracle", "broken": lambda x: 1 / 0, "mixture": "mixture"}
    before = compare(methods, stems={"x": "theirs"})
    compare({"second": "mixture"})
    after = compare({"third": "mixture"}, ["cues"])
    assert after.methods == ["third", "second", "oracle", "broken", "mixture", "x"]
    (old,), (kept,) = before.of("oracle"), after.of("oracle")
    assert old.values.items() < kept.values.items() and kept.told == old.told
    assert after.of("broken") == before.of("broken")
    assert compare(["mixture"], only=True).methods == ["mixture"]


def test_an_earlier_method_has_no_score_where_its_scene_or_stems_changed(make_scene):
    make_scene("a"), make_scene("b"), make_scene("c")
    compare(["oracle"])
    make_scene("b", start=4000), make_scene("d")
    Path("out/runs/oracle/c/voice_1.wav").unlink()
    scores = compare(["mixture"]).of("oracle")
    assert [s.status for s in scores] == ["ok", "not applicable", "failed", "not applicable"]
    assert all("Name it again" in score.note for score in scores[1:])


def test_methods_that_an_earlier_casa_did_not_note_are_named_in_a_warning(make_scene, caplog):
    make_scene("a")
    compare(["oracle"])
    record = json.loads(Path("out/comparison.json").read_text())
    del record["methods"]
    Path("out/comparison.json").write_text(json.dumps(record))
    assert compare(["mixture"]).methods == ["mixture"] and "oracle" in caplog.text

"""The statistics, the files, and the messages for what cannot be used."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from casa import write_audio
from casa.compare.comparison import compare_methods
from casa.compare.results import Comparison, Score

QUICK = ("--method=oracle", "--metric=si-sdr")
ENDLESS = '{"time_s": [Infinity], "azimuth": [[0], [0]], "elevation": [[0], [0]]}'


def comparison_of(**methods):
    def score(scene, method, value):
        if isinstance(value, str):
            return Score(str(scene), method, "", value)
        return Score(
            str(scene), method, "", "ok", values={"si_sdr_gain_db": value, "run_time_s": value}
        )

    return Comparison([score(i, m, v) for m in methods for i, v in enumerate(methods[m])], Path())


@given(st.integers(2, 30))
def test_the_interval_is_that_of_the_paired_t_test(count):
    first, second = np.random.default_rng(count).normal(size=(2, count))
    gap = comparison_of(a=first, b=second).difference("a", "b")
    assert gap.interval == pytest.approx(
        tuple(stats.ttest_rel(first, second).confidence_interval())
    )


def test_pairs_leave_out_and_count_failures():
    result = comparison_of(
        a=[5.0, "failed", 9.0, "failed", 1.0],
        b=[2.0, 7.0, "failed", "not applicable", "not applicable"],
    )
    gap = result.difference("a", "b")
    assert (gap.value, gap.scored, gap.failed, gap.interval, gap.wins) == (3, 1, 2, None, 1)
    assert result.difference("a", "b", "run_time_s").wins == 0


@pytest.mark.slow
def test_names_stay_text_everywhere_and_the_page_holds_its_sound(make_scene, run_casa, rows):
    scene, method = "=1+1 <img src=x> [red]é|", "@<b>$\\x{$"
    make_scene(scene, kind="-<script>", rate=8000)
    make_scene("plain", start=4000)
    options = (f"--method={method}=oracle", "--method=mixture", "--metric=cues")
    run = run_casa("compare", "scenes", "-o", "out", *options)
    assert run.status == 0 and method in run.out
    assert rows()[f"'{scene}", f"'{method}"]["kind"] == "'-<script>"
    assert "\\<script\\>" in Path("out/summary.md").read_text()
    page = Path("out/report.html").read_text()
    assert "&lt;img src=x&gt;" in page and not re.search("<img src=x|<b>|-<script>|https?://", page)
    assert page.count("data:image/svg+xml") == 2
    sounds = re.findall(r"data:audio/mpeg;base64,([^\"]+)", page)
    assert len(sounds) == 2 * (1 + 2 + 2)
    for sound in sounds:
        samples, _ = soundfile.read(io.BytesIO(base64.b64decode(sound)))
        assert samples.shape[1] == 2 and 0.1 < np.abs(samples).max() <= 1


@pytest.mark.slow
def test_a_page_is_written_when_everything_fails(make_scene):
    make_scene("a")
    compare_methods("scenes/a", "out", methods=[lambda x: 1 / 0], metrics=[])
    assert "division by zero" in Path("out/report.html").read_text()


@pytest.mark.usefixtures("no_page")
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda scene: (scene / "mix.wav").write_text("text"), "damaged"),
        (lambda scene: (scene / "mix.wav").unlink(), "Cannot read"),
        (
            lambda scene: write_audio(scene / "image_2.wav", np.ones((2, 99)), 16000),
            "(16000, 2, 99)",
        ),
        (lambda scene: write_audio(scene / "image_2.wav", np.zeros((2, 24000)), 16000), "silent"),
        (lambda scene: (scene / "truth.json").write_text("{"), "truth.json"),
        (lambda scene: (scene / "truth.json").write_text('{"wearer": 3}'), "from 1 to 2"),
        (lambda scene: (scene / "truth.json").write_text(ENDLESS), "finite"),
        (lambda scene: (scene / "truth.json").write_text('{"format_version": 9}'), "newer"),
        (lambda scene: (scene / "truth.json").write_text('{"azimuth": [[1]]}'), "time_s"),
    ],
)
def test_a_damaged_scene_fails_alone(make_scene, run_casa, rows, damage, cause):
    make_scene("bad"), make_scene("good")
    damage(Path("scenes/bad"))
    assert run_casa("compare", "scenes", "-o", "out", *QUICK).status == 0
    assert cause in rows()["bad", "oracle"]["note"] and rows()["good", "oracle"]["status"] == "ok"
    assert str(Path.cwd()) not in rows()["bad", "oracle"]["note"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "not a folder"),
        (["."], "holds no scene"),
        (["scenes", "--method=smk"], "no method 'smk'"),
        (["scenes", "--method=vmp-no-count"], "vmp cannot count"),
        (["scenes", "--method=absent:f"], "No module named 'absent'"),
        (["scenes", "--method=oracle", "--method=Oracle"], "Two methods"),
        (["scenes", "--method=..=oracle"], "cannot name"),
        (["scenes", "--metric=sdr"], "no metric 'sdr'"),
        (["scenes", "--stems=x=nowhere"], "not a folder"),
        (["scenes", "--audiogram=nowhere.csv"], "Cannot read nowhere.csv"),
        (["scenes", "--compression=2"], "Give --audiogram"),
        (["scenes", "--jobs=0"], "jobs"),
        (["scenes", "-o", "scenes/a/mix.wav"], "is a file"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(make_scene, run_casa, arguments, cause):
    make_scene("a")
    assert cause in run_casa("compare", *arguments).error
    assert not Path("comparison").exists()


def test_an_input_is_not_overwritten(make_scene, run_casa):
    write_audio("out/runs/oracle/a/voice_1.wav", make_scene("a")[0], 16000)
    run = run_casa("compare", "scenes", "-o", "out", "--stems=x=out/runs/oracle", *QUICK)
    assert "overwrite the input" in run.error

"""Public data sets, as their own scripts lay them out."""

from pathlib import Path

import numpy as np
import pytest

from casa import InputError, compare_methods, write_audio
from casa.compare.layouts import find_scenes

pytestmark = pytest.mark.usefixtures("no_page")


def touch(folder, *names):
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).touch()


def sources(folder):
    return {s.name: [path.parent.name for path in s.images] for s in find_scenes(Path(folder))}


def test_librimix_whole_and_by_mixture():
    folders = ("mix_both", "mix_single", "noise", "s1", "s2", "s3")
    touch(
        "Libri3Mix/wav8k/min/test", *(f"{name}/1_2.5.wav" for name in folders), "mix_both/._x.wav"
    )
    assert sources("Libri3Mix/wav8k/min/test") == {
        "mix_both-1_2.5": ["s1", "s2", "s3"],
        "mix_single-1_2.5": ["s1"],
    }
    assert sources("Libri3Mix/wav8k/min/test/mix_both") == {"1_2.5": ["s1", "s2", "s3"]}
    with pytest.raises(InputError, match=r"such as Libri3Mix.wav8k.min.test"):
        find_scenes(Path("Libri3Mix"))


def test_whamr_takes_the_talkers_as_they_are_in_the_mixture():
    parts = ("mix_clean", "s1", "s2")
    touch("tt", *(f"{part}_{room}/a.wav" for part in parts for room in ("anechoic", "reverb")))
    assert sources("tt") == {
        "mix_clean_anechoic-a": ["s1_anechoic", "s2_anechoic"],
        "mix_clean_reverb-a": ["s1_reverb", "s2_reverb"],
    }


def test_two_of_eight_microphones_and_a_missing_source(run_casa, rows):
    images = np.random.default_rng(0).normal(0, 0.1, (2, 8, 4000))
    for name, sound in {
        "mix/a": sum(images),
        "mix/b": sum(images),
        "s1/a": images[0],
        "s2/a": images[1],
    }.items():
        write_audio(f"tt/{name}.wav", sound, 8000)
    for channels, width in [("1,5", 2), ("3", 1)]:
        run_casa(
            "compare", "tt", "-o", "out", "--method=oracle", "--metric=cues", "--channels", channels
        )
        assert float(rows()["a", "oracle"]["si_sdr_gain_db"]) > 2
        assert ("itd_error_us" in rows()["a", "oracle"]) == (width == 2)
    assert "b.wav" in rows()["b", "oracle"]["note"]
    assert "no channel 9" in run_casa("compare", "tt", "--method=oracle", "--channels=9").error


@pytest.mark.parametrize("mix", ["mix", "mixed"])
def test_clarity_is_scored_on_its_target(mix):
    target, rest = np.random.default_rng(0).normal(0, 0.1, (2, 2, 4000))
    for name, sound in {mix: target + rest, "target": target, "interferer": rest}.items():
        write_audio(f"scenes/S06001_{name}_CH1.wav", sound, 44100)
    touch("scenes", f"S06001_{mix}_CH2.wav", "S06001_target_anechoic_CH1.wav")
    methods = {"both": lambda x: [x, target + rest / 10], "wrong": lambda x: [rest + target / 10]}
    both, wrong = compare_methods("scenes", "out", methods=methods, metrics=[]).scores
    assert (both.scene, both.scored_on, both.order) == ("S06001", "talker 1 (target)", (1, None))
    assert both.values["si_sdr_gain_db"] > 19 and wrong.values["si_sdr_gain_db"] < -15

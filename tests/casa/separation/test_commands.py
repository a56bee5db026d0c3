import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import casa
from casa.audio.samples import Spool

SEPARATE = ("separate", "--method", "panned", "-o", "out", "--no-report")


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--voices 9", "0 to 8"),
        ("--voices 0 --method smc", "1 to 8 voices"),
        ("--channels 2 --method SMC", "but smc compares"),
        ("--voices two", "--voices"),
        ("--particles 999999999999", "particles"),
        ("--seed -1", "seed"),
        ("--method nope", "no method 'nope'"),
        ("--hrtf nope.sofa", "nope.sofa"),
        ("--hrtf mix.wav", "SOFA"),
        ("--gain voice1=-6", "no stem 'voice1'"),
        ("--voices 2 --gain voice_3=-6", "no stem 'voice_3'"),
        ("--channels 1 --gain voice_2=-6", "no stem 'voice_2'"),
        ("--gain voice_1", "a name and a value"),
        ("--gain voice_1=loud", "not a number"),
        ("--gain voice_1=nan", "nan dB"),
        ("--gain voice_1=inf", "at most 120"),
        ("--gain voice_1=1 --gain voice_1=2", "twice"),
        ("--source ../up=mix.wav", "file name"),
        ("--source Background=mix.wav", "taken"),
        ("--source remix=mix.wav", "taken"),
        ("--source voice_x=mix.wav", "taken"),
        ("--source a=mix.wav --source A=mix.wav", "taken"),
        ("--source fan=nope.wav", "nope.wav"),
        ("--channels 0,1", "count from 1"),
        ("--channels 1,1", "different"),
        ("--channels left", "numbers"),
        ("--channels 2 --method smc", "one channel"),
        ("--right mix.wav", "one ear is one channel"),
        ("--turns elan", "audacity, textgrid"),
        ("--profile nope.toml", "nope.toml"),
        ("--audiogram 250:10", "two or more"),
        ("--audiogram nope.csv", "nope.csv"),
        ("--compression 9", "from 1 to 4"),
        ("--compression 2 --level 0", "from 60 to 140"),
        ("--jobs 0", "jobs"),
        ("-o mix.wav", "mix.wav"),
    ],
)
def test_a_bad_option_gets_one_line_and_writes_nothing(scene, run_casa, options, cause):
    assert cause in run_casa("separate", "mix.wav", "-o", "out", *options.split()).error
    assert names_in(".") == ["mix.wav"]


@pytest.mark.parametrize(
    ("weights", "cause"),
    [([[1, 0], [1, 0]], "identical"), ([[1, 0], [0, 0]], "dead (silent) right")],
)
def test_tracking_needs_two_different_ears(scene, run_casa, weights, cause):
    soundfile.write("mix.wav", (np.array(weights) @ scene.mix).T, 16000)
    assert cause in run_casa("separate", "mix.wav", "--voices", 2).error


@pytest.mark.slow
def test_ears_from_two_files_or_from_many_channels(scene, run_casa):
    left, right = scene.mix
    soundfile.write("left.wav", left, 16000, "FLOAT")
    soundfile.write("right.wav", right, 16000, "FLOAT")
    soundfile.write("aid.wav", np.stack([0 * left, right, -left, left], axis=1), 16000, "FLOAT")

    assert "--channels" in run_casa(*SEPARATE, "aid.wav").error
    for arguments in ("mix.wav", "left.wav --right right.wav", "aid.wav --channels 4,2"):
        assert run_casa(*SEPARATE, *arguments.split()).status == 0
    assert len({path.read_bytes() for path in Path("out").glob("*/voice_1.wav")}) == 1
    assert names_in("out") == ["aid", "left", "mix"]


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_batch_survives_a_bad_file_and_keeps_namesakes_apart(scene, run_casa, jobs):
    inputs = ["a/mix.wav", "broken.wav", "b/MIX.wav", "take.wav", "take.flac"]
    for index, name in enumerate(inputs):
        Path(name).parent.mkdir(exist_ok=True)
        soundfile.write(name, scene.mix.T[: 20000 + index], 16000)
    Path("broken.wav").write_text("no sound")

    run = run_casa(*SEPARATE, *inputs, "--jobs", jobs, "--source", "fan=mix.wav")
    assert "broken.wav" in run.error and "4 of 5" in run.out
    lengths = {p.parent.name: soundfile.info(p).frames for p in Path("out").glob("*/fan.wav")}
    assert lengths == {"a-mix": 20000, "b-MIX": 20002, "take-wav": 20003, "take-flac": 20004}


@pytest.mark.slow
def test_short_files_side_by_side_get_their_own_stems_and_their_own_warnings(scene, run_casa):
    hiss = np.random.default_rng(0).normal(0, 0.01, scene.mix.shape)
    for index in range(4):
        soundfile.write(f"{index}.wav", (scene.mix if index % 2 else hiss).T, 16000, "FLOAT")
    run = run_casa("separate", *(f"{index}.wav" for index in range(4)), "-o", "out")
    assert run.status == 0 and run.err.count("No talker was found") == 2
    for index in range(4):
        told = "No talker was found" in Path(f"out/{index}/report.html").read_text("utf-8")
        assert told == (f"{index}.wav: No talker" in run.err) == (index % 2 == 0)
    alone = casa.separate("3.wav").voices[0]
    np.testing.assert_array_equal(casa.read_audio("out/3/voice_1.wav")[0], alone)


def test_a_later_namesake_does_not_replace_an_earlier_result(scene, run_casa, snapshot):
    run_casa(*SEPARATE, "mix.wav")
    before = snapshot("out/mix")
    Path("other").mkdir()
    soundfile.write("other/mix.wav", scene.mix.T[::-1], 16000)
    for _ in range(2):
        assert "mix-2" in run_casa(*SEPARATE, "other/mix.wav").out
    assert names_in("out") == ["mix", "mix-2"] and snapshot("out/mix") == before


@pytest.mark.parametrize("own_files", [[], ["my remix.wav"]])
def test_a_rerun_clears_stale_stems_but_not_the_users_files(scene, run_casa, own_files):
    run_casa(*SEPARATE, "mix.wav", "--report", "--source", "fan [2]=mix.wav", "--gain", "voice_1=1")
    for name in own_files:
        Path("out/mix", name).write_text("mine")
    assert run_casa(*SEPARATE, "mix.wav", "--voices", 1).status == 0
    expected = ["background.wav", "estimate.h5", "tracks.csv", "turns.rttm", "voice_1.wav"]
    expected += own_files
    assert names_in("out/mix") == sorted(expected)


def test_output_never_overwrites_an_input(scene, run_casa, snapshot):
    run_casa(*SEPARATE, "mix.wav")
    before = snapshot(".")
    clip = "fan=out/mix/background.wav"
    assert "overwrite" in run_casa(*SEPARATE, "mix.wav", "--source", clip).error
    assert "overwrite" in run_casa("remix", "out/mix", "-o", "out/mix/voice_1.wav").error
    assert snapshot(".") == before


def test_a_remix_never_overwrites_the_recording(scene, run_casa, snapshot):
    run_casa(*SEPARATE, "mix.wav")
    before = snapshot(".")
    assert "overwrite" in run_casa("remix", "out/mix", "-o", "mix.wav").error
    assert snapshot(".") == before


@pytest.mark.parametrize("typed", ["-6.5", "\N{MINUS SIGN}6,5 dB"])
def test_a_later_remix_equals_one_made_at_once(scene, run_casa, typed):
    gains = ("--gain", f"voice_1={typed}", "--gain", "background=-inf")
    run_casa(*SEPARATE, "mix.wav", *gains)
    shutil.move("out/mix", "moved")
    run = run_casa("remix", "moved", *gains, "-o", "again.wav")
    assert (run.status, run.err) == (0, "")
    assert Path("again.wav").read_bytes() == Path("moved/remix.wav").read_bytes()
    expected = 10 ** (-6.5 / 20) * scene.images[0] + scene.images[1]
    np.testing.assert_allclose(casa.read_audio("again.wav")[0], expected, atol=1e-4)


def test_a_loud_remix_is_announced_and_kept_intact(scene, run_casa):
    assert "above full scale" in run_casa(*SEPARATE, "mix.wav", "--gain", "voice_1=30").err
    assert "clip" in run_casa("remix", "out/mix", "--gain", "voice_1=30", "-o", "loud.wav").err
    assert np.abs(casa.read_audio("loud.wav")[0]).max() > 2


def test_remix_from_python(scene):
    gains = {"voice_2": -np.inf, "background": -np.inf}
    result = casa.separate(scene.mix.T, rate=16000, method="panned")
    np.testing.assert_array_equal(casa.remix(result, gains), result.voices[0])
    casa.remix(result, gains, "one.wav")
    folder = casa.separate("mix.wav", "out", method="panned").folder
    np.testing.assert_array_equal(casa.remix(folder, gains), casa.read_audio("one.wav")[0])


def test_remix_refuses_what_it_cannot_do_right(scene, run_casa):
    run_casa(*SEPARATE, "mix.wav")
    assert "not a result" in run_casa("remix", "out", "-o", "r.wav").error
    assert "no stem" in run_casa("remix", "out/mix", "--gain", "voice_3=0", "-o", "r.wav").error
    assert ".wav" in run_casa("remix", "out/mix", "-o", "r.mp3").error
    stem = Path("out/mix/voice_2.wav")
    stem.write_bytes(stem.read_bytes()[:9000])
    assert "cut or edited" in run_casa("remix", "out/mix", "-o", "r.wav").error
    stem.unlink()
    assert "voice_2.wav" in run_casa("remix", "out/mix", "-o", "r.wav").error
    assert names_in(".") == ["mix.wav", "out"]


def test_a_muted_stem_may_be_deleted(scene, run_casa):
    run_casa(*SEPARATE, "mix.wav")
    Path("out/mix/voice_1.wav").unlink()
    assert run_casa("remix", "out/mix", "--gain", "voice_1=-inf", "-o", "r.wav").status == 0
    np.testing.assert_allclose(casa.read_audio("r.wav")[0], scene.images[1], atol=1e-4)
    silence = casa.remix("out/mix", dict.fromkeys(["voice_1", "voice_2", "background"], -np.inf))
    np.testing.assert_array_equal(silence, 0 * scene.mix)


@pytest.mark.parametrize(
    "gains", [{"voice_1": [1, 2]}, {"voice_1": None}, {"voice_1": "loud"}, [-6, 0], {1: -6}, -6]
)
def test_gains_are_numbers_by_name(scene, gains):
    result = casa.separate("mix.wav", method="panned")
    with pytest.raises(casa.InputError, match="gain"):
        casa.remix(result, gains)
    with pytest.raises(casa.InputError, match="gain"):
        casa.separate("mix.wav", gains=gains)


def test_stems_over_full_scale_are_announced(scene, run_casa):
    assert "full scale" not in run_casa(*SEPARATE, "mix.wav").err
    casa.write_audio("loud.wav", scene.mix * 1.9 / np.abs(scene.images).max(), 16000)
    said = run_casa(*SEPARATE, "loud.wav").err
    assert "voice_1" in said and "background" not in said and "5.6 dB above full scale" in said


@pytest.mark.parametrize("given", ["card", "c?rd/*a*"])
def test_a_folder_or_a_wildcard_stands_for_its_sound_files(scene, run_casa, given):
    Path("card/old").mkdir(parents=True)
    for name in ("a [1].WAV", "b.flac", "old/c.wav"):
        soundfile.write(f"card/{name}", scene.mix.T[:8000], 16000)
    for name in ("._a.wav", "notes.txt"):
        Path("card", name).write_text("no sound")
    assert run_casa(*SEPARATE, given).status == 0
    assert names_in("out") == ["a [1]", "b"]
    assert "no audio file" in run_casa(*SEPARATE, "out").error


def test_no_spool_is_kept_in_a_folder_that_is_renamed(scene, monkeypatch):
    """Windows refuses to rename a folder with an open file in it."""
    monkeypatch.delattr(Path, "is_mount")  # It raises there before Python 3.12.
    folders, spool = [], Spool.__init__

    def spying(self, n_channels, scratch=None):
        folders.append(scratch)
        spool(self, n_channels, scratch)

    monkeypatch.setattr(Spool, "__init__", spying)
    for _ in range(2):
        casa.separate("mix.wav", "out", method="panned", report=False)
    assert set(folders) == {Path("out").resolve()}

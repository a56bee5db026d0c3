"""casa replaces only what the same command wrote there from the same recording."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile

import casa
from casa.audio.wav_header import WavHeader
from casa.audio.writing import WavWriter

SEPARATE = ("separate", "--method", "panned", "-o", "out", "--no-report")


def separate(recording="mix.wav", **options):
    return casa.separate(recording, "out", **{"method": "panned", "report": False} | options)


def unmark(path):
    """Save a WAV file again as the first release wrote it."""
    samples, rate = casa.read_audio(path)
    with open(path, "wb") as stream:
        WavWriter(stream, WavHeader(rate, *samples.shape, None)).write(0, samples)


def age(folder):
    """Make a result folder one of the first release, which kept no inventory."""
    with h5py.File(folder / "estimate.h5", "r+") as file:
        del file.attrs["files"], file.attrs["written_by"]
        file.attrs["origin"] = json.dumps(json.loads(file.attrs["origin"])[:2])
    (folder / "turns.rttm").unlink()
    for path in folder.glob("*.wav"):
        unmark(path)


@pytest.mark.parametrize("aged", [False, True])
def test_a_rerun_keeps_what_the_user_saved_in_the_result(scene, run_casa, aged):
    folder = separate().folder
    if aged:
        age(folder)
    casa.remix(folder, {"voice_1": -6}, folder / "remix.wav")
    shutil.copy(folder / "voice_1.wav", folder / "voice_3.wav")
    mine = {name: (folder / name).read_bytes() for name in ("remix.wav", "voice_3.wav")}

    assert run_casa(*SEPARATE, "mix.wav", "--voices", 1).status == 0
    assert not (folder / "voice_2.wav").exists()
    assert "remix.wav is in the way" in run_casa(*SEPARATE, "mix.wav", "--gain", "voice_1=1").error
    assert {name: (folder / name).read_bytes() for name in mine} == mine

    assert run_casa(*SEPARATE, "mix.wav", "--gain", "voice_1=1", "--force").status == 0
    assert [name for name in mine if (folder / name).read_bytes() == mine[name]] == ["voice_3.wav"]


@pytest.mark.parametrize("name", ["voice_1.wav", "tracks.csv"])
def test_a_file_that_the_user_edited_is_the_users(scene, run_casa, snapshot, name):
    path = separate().folder / name
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    before = snapshot(".")
    assert f"{name} is in the way" in run_casa(*SEPARATE, "mix.wav").error
    assert snapshot(".") == before


def test_a_file_saved_during_the_run_stays(scene, panned):
    def saving(signal, settings):
        Path("out/mix/remix.wav").write_text("mine")
        return panned.estimate(signal, settings)

    separate(gains={"voice_1": -6})
    separate(method=saving)
    assert Path("out/mix/remix.wav").read_text() == "mine"


@pytest.mark.parametrize("aged", [False, True])
def test_another_recording_at_the_same_path_gets_another_folder(scene, run_casa, snapshot, aged):
    folder = separate().folder
    if aged:
        age(folder)
    before = snapshot(folder)
    soundfile.write("mix.wav", scene.mix.T[::-1], 16000, "FLOAT")
    for _ in range(2):
        run = run_casa(*SEPARATE, "mix.wav")
        assert "mix-2" in run.out and "--force" in run.err
    assert snapshot(folder) == before and not Path("out/mix-3").exists()

    assert run_casa(*SEPARATE, "mix.wav", "--force").status == 0
    after = snapshot(folder)
    assert after.keys() == {*before, folder / "turns.rttm"}
    assert after[folder / "voice_1.wav"] != before[folder / "voice_1.wav"]


def test_the_same_sound_saved_again_is_the_same_recording(scene):
    casa.remix(separate().folder, {}, "again.wav")
    casa.write_audio("mix.wav", scene.mix, 16000, force=True)
    assert separate().folder == Path("out/mix")
    casa.remix("out/mix", {"voice_1": -np.inf}, "again.wav")
    np.testing.assert_allclose(casa.read_audio("again.wav")[0], scene.images[1], atol=1e-4)


def test_arrays_are_told_apart(scene):
    arrays = (scene.mix, scene.mix[::-1], scene.mix.T)
    folders = [separate(array, rate=16000).folder.name for array in arrays]
    assert folders == ["recording", "recording-2", "recording"]


@pytest.mark.parametrize(("other", "expected"), [("b/mix.wav", "mix-2"), ("mix.wav", "mix")])
def test_a_run_that_finishes_second_still_delivers(scene, panned, other, expected):
    Path("b").mkdir()
    soundfile.write("b/mix.wav", scene.mix.T[:20000], 16000)

    def overtaken(signal, settings):
        assert separate(other).folder.name == "mix"
        return panned.estimate(signal, settings)

    result = separate(method=overtaken)
    assert {path.name for path in Path("out").iterdir()} == {"mix", expected}
    assert result.folder.name == expected
    np.testing.assert_allclose(sum(result.stems.values()), scene.mix, atol=1e-6)


def test_a_remix_replaces_only_a_remix_of_the_same_recording(scene, run_casa, snapshot):
    soundfile.write("left.wav", scene.mix[0], 16000, "FLOAT")
    soundfile.write("right.wav", scene.mix[1], 16000, "FLOAT")
    casa.write_audio("clip.wav", scene.images[0], 16000)
    separate("left.wav", right="right.wav", sources={"fan": "clip.wav"})
    casa.remix(separate(scene.mix[::-1], rate=16000), {}, "other.wav")
    before = snapshot(".")
    for name in ("right.wav", "clip.wav", "other.wav", "out/recording/voice_1.wav"):
        assert "--force" in run_casa("remix", "out/left", "-o", name).error
    for name in ("left.wav", "out/left/voice_1.wav"):
        assert "would overwrite" in run_casa("remix", "out/left", "-o", name, "--force").error
    assert snapshot(".") == before

    assert run_casa("remix", "out/left", "-o", "other.wav", "--force").status == 0
    assert run_casa("remix", "out/left", "-o", "other.wav", "--gain", "voice_1=-inf").status == 0
    np.testing.assert_allclose(casa.read_audio("other.wav")[0], scene.images[1], atol=1e-4)


def test_an_unmarked_remix_is_kept_beside_the_new_one(scene, run_casa):
    casa.remix(separate(), {"voice_1": -6}, "alone.wav")
    unmark("alone.wav")
    earlier = Path("alone.wav").read_bytes()
    assert "alone-earlier-1.wav" in run_casa("remix", "out/mix", "-o", "alone.wav").err
    assert run_casa("remix", "out/mix", "-o", "alone.wav").err == ""
    assert [path.read_bytes() for path in Path().glob("alone-*")] == [earlier]


def test_write_audio_replaces_only_its_own_and_empty_files(scene):
    with pytest.raises(casa.InputError, match="in the way"):
        casa.write_audio("mix.wav", scene.mix / 2, 16000)
    Path("new.wav").touch()
    for length in (100, 200):
        casa.write_audio("new.wav", scene.mix[:, :length], 16000)
        assert soundfile.info("new.wav").frames == length


@pytest.mark.parametrize(
    "command",
    [
        "source fit",
        "codebook build",
        "codebook count builtin --entries 8",
        "codebook encode builtin --entries 8",
    ],
)
def test_a_forgotten_output_name_costs_no_recording(scene, run_casa, snapshot, command):
    shutil.copy("mix.wav", "first.wav")
    before = snapshot(".")
    assert "first.wav" in run_casa(*command.split(), "-o", "first.wav", "mix.wav").error
    assert snapshot(".") == before

"""What casa 0.1.0 (commit b2d0612) stored still opens, whole, and can be used.

That commit wrote the archive from the demo's speech. Never write it again with later code.

    casa scene pair.toml -o scene
    casa codebook build english.flac italian.flac --entries 48 -o codebook.h5
    casa source fit italian.flac --no-talker -o source.h5
    casa separate pair.wav -o . --voices 2 --gain voice_2=-12    # scene/mix.wav at 8 kHz
"""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile

import casa
from casa.scenes.sounds import SPEECH_FILES

ARCHIVE = Path(__file__).parent / "data" / "written_by_0.1.0.zip"


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


def sound(path):
    return soundfile.read(path, dtype="float32")[0].T


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: found.update({name: item[()]} if hasattr(item, "shape") else {})
        )
    return found


def assert_same_content(first, second):
    stored, again = datasets(first), datasets(second)
    assert stored
    for name, values in stored.items():
        np.testing.assert_array_equal(again[name], values, name)


def test_a_codebook_opens_whole():
    book = casa.load_codebook("codebook.h5")
    assert book.spectra_db.shape == (48, 58) and book.sizes.sum() == 1122
    assert casa.describe_codebook("codebook.h5")["transitions"] == 1120
    np.testing.assert_allclose(book.cut(8).transition_matrix().sum(1), 1, rtol=1e-5)
    casa.save_codebook(book, "again.h5")
    assert_same_content("codebook.h5", "again.h5")


def test_a_source_model_opens_whole():
    model = casa.load_source("source.h5")
    assert not model.spectral.is_talker and set(model.mixtures) == {"algonquin", "scale-sum"}
    casa.save_source("again.h5", model)
    assert_same_content("source.h5", "again.h5")


def test_a_result_is_remixed_as_it_was(run_casa):
    assert run_casa("remix", "pair", "--gain", "voice_2=-12", "-o", "again.wav").status == 0
    np.testing.assert_allclose(sound("again.wav"), sound("pair/remix.wav"), atol=1e-6)
    np.testing.assert_allclose(casa.remix("pair", {}), sound("pair.wav"), atol=1e-6)


def test_a_result_is_remixed_into_its_own_folder(run_casa):
    assert run_casa("remix", "pair", "--gain", "voice_2=-inf", "-o", "pair/alone.wav").status == 0
    expected = sound("pair/voice_1.wav") + sound("pair/background.wav")
    np.testing.assert_allclose(sound("pair/alone.wav"), expected, atol=1e-6)


@pytest.mark.slow
def test_a_codebook_separates():
    result = casa.separate("scene/mix.wav", voices=2, codebook="codebook.h5")
    mixture = sound("scene/mix.wav")
    for image in (sound("scene/image_1.wav"), sound("scene/image_2.wav")):
        error = min(np.square(voice - image).sum() for voice in result.voices)
        assert error < 0.25 * np.square(mixture - image).sum()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["vmp", "algonquin", "scale-sum"])
def test_a_source_model_takes_its_own_sound(method):
    italian = sound(SPEECH_FILES[1])[:32000]
    hiss = np.random.default_rng(0).normal(0, italian.std(), (2, len(italian)))
    sources = {"italian": "source.h5", "hiss": hiss[1]}
    stems = casa.separate(
        italian + hiss[0], rate=16000, method=method, voices=0, sources=sources
    ).stems
    assert np.square(stems["italian"] - italian).sum() < 0.5 * np.square(hiss[0]).sum()


@pytest.mark.slow
def test_a_rerun_replaces_a_result(run_casa):
    assert run_casa("separate", "pair.wav", "-o", ".", "--voices", 1).status == 0
    assert Path("pair/voice_1.wav").exists() and not Path("pair/voice_2.wav").exists()
    assert [path.name for path in Path().glob("pair*") if path.is_dir()] == ["pair"]


@pytest.mark.slow
def test_a_scene_scores_a_method_and_a_result_with_its_tracks():
    shutil.copytree("pair", "stems/scene", ignore=shutil.ignore_patterns("remix.wav"))
    comparison = casa.compare_methods(
        "scene", methods=["oracle"], stems={"released": "stems"}, metrics=["si-sdr", "directions"]
    )
    (oracle,), (released,) = comparison.of("oracle"), comparison.of("released")
    assert oracle.kind == "pair" and oracle.values["si_sdr_gain_db"] > 8
    assert released.values["si_sdr_gain_db"] > 3
    assert released.values["left_right_error_deg"] < 15

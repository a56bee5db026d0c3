import shutil
import wave
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import casa
from casa.listening.loudness import loudness_lufs

EARLY, LATE = slice(17000, 23000), slice(28000, 47000)
RELEASED = Path(__file__).parents[2] / "data" / "written_by_0.1.0.zip"
SLOPING = "250:20,1000:35,4000:55"


@pytest.fixture
def separate(meeting):
    options = {"method": meeting, "sources": {"anna": "my talk.wav"}, "report": False}
    return lambda *output, **more: casa.separate("my talk.wav", *output, **options | more)


def level_db(sound):
    return 10 * np.log10(np.mean(np.square(sound, dtype=float)))


@pytest.mark.parametrize(
    ("gains", "early", "late"),
    [
        ({"front": 20}, (1, 1, 10), (1, 1, 1)),
        ({"own": -np.inf, "others": -20}, (0, 0.1, 1), (0, 0.1, 0.1)),
        ({"own": 20, "others": -20, "anna": 0, "voice_1": -20}, (0.1, 0.1, 1), (0.1, 0.1, 1)),
    ],
)
def test_gains_follow_roles_and_a_name_wins(separate, gains, early, late):
    result = separate("out", gains=gains)
    for span, factors in ((EARLY, early), (LATE, late)):
        expected = np.tensordot(factors, result.voices, 1) + result.stems["background"]
        np.testing.assert_allclose(result.remix[:, span], expected[:, span], atol=1e-6)
    np.testing.assert_array_equal(casa.remix(result.folder, gains), result.remix)
    np.testing.assert_array_equal(separate(gains=gains).remix, result.remix)


def test_a_talker_behind_is_in_front_only_if_back_was_not_measured(separate):
    result = separate()
    behind = replace(result.tracks, azimuth_deg=0 * result.tracks.azimuth_deg + 170)
    for all_round, factor in ((True, 1), (False, 1 / 3)):
        changed = replace(result, tracks=replace(behind, all_round=all_round))
        found = casa.remix(changed, {"front": -np.inf})[:, LATE]
        np.testing.assert_allclose(found, factor * casa.remix(result)[:, LATE], atol=1e-3)


def test_a_stem_that_is_named_like_a_role_keeps_its_gain_to_itself(separate):
    result = separate(sources={"others": "my talk.wav"}, gains={"others": -np.inf})
    np.testing.assert_allclose(result.remix, casa.remix(result) - result.stems["others"], atol=1e-6)


def test_roles_without_directions_change_nothing_and_say_so(separate, caplog):
    result = replace(separate(), tracks=None)
    np.testing.assert_array_equal(casa.remix(result, {"others": -20}), casa.remix(result))
    assert "no directions" in caplog.text


def test_a_result_of_the_first_release_is_remixed_by_role():
    shutil.unpack_archive(RELEASED)
    found = casa.remix("pair", {"front": -np.inf, "others": -np.inf})
    np.testing.assert_array_equal(found, casa.read_audio("pair/background.wav")[0])


@pytest.mark.slow
def test_a_profile_gives_sources_gains_and_amplification(separate, run_casa):
    from casa.sources.files import BUILT_IN_SPEECH

    gains = {"anna": 6, "others": -10, "background": -20}
    casa.edit_profile("me.toml", people={"anna": BUILT_IN_SPEECH}, gains=gains, audiogram=SLOPING)
    result = separate("out", sources={}, profile="me.toml", gains={"others": -3})
    plain = casa.remix(result, gains | {"others": -3})
    np.testing.assert_array_equal(result.remix, casa.amplify(plain, 16000, SLOPING))
    run_casa("remix", result.folder, "--profile", "me.toml", "--gain", "others=-3", "-o", "r.wav")
    np.testing.assert_array_equal(casa.read_audio("r.wav")[0], result.remix)


def test_someone_in_a_profile_who_has_no_stem_changes_nothing(separate, caplog):
    result, profile = separate(), casa.Profile({"ben": Path("ben.h5")}, gains={"ben": -20})
    np.testing.assert_array_equal(casa.remix(result, profile=profile), casa.remix(result))
    assert "no stem for the profile's ben" in caplog.text
    with pytest.raises(casa.InputError, match="is missing"):
        separate(profile=profile)


def test_a_stem_is_set_to_an_snr_at_the_inputs_loudness(scene, run_casa):
    casa.separate("mix.wav", "out", method="panned", report=False)
    options = ("--snr", "voice_2=-7.5", "--gain", "voice_1=9", "--match-loudness", "-o", "r.wav")
    assert run_casa("remix", "out/mix", *options).status == 0
    mixed = casa.read_audio("r.wav")[0]
    factors = np.linalg.lstsq(scene.images.reshape(2, -1).T, mixed.ravel())[0]
    first, second = (level_db(f * image) for f, image in zip(factors, scene.images, strict=True))
    assert second - first == pytest.approx(-7.5, abs=0.02)
    assert loudness_lufs([mixed], 16000) == pytest.approx(loudness_lufs([scene.mix], 16000), 1e-4)


@pytest.mark.parametrize(("bits", "gain"), [(16, 0), (24, 0), (16, 30), (24, 30)])
def test_integer_files_keep_the_shape_of_the_sound(separate, run_casa, bits, gain):
    result = separate("out")
    run = run_casa("remix", result.folder, f"--gain=anna={gain}", "--bits", bits, "-o", "r.wav")
    exact = casa.remix(result, {"anna": gain})
    assert ("turned down" in run.err) == (np.abs(exact).max() > 1) == bool(gain)
    assert soundfile.info("r.wav").subtype == f"PCM_{bits}"
    expected = exact / max(np.abs(exact).max(), 1)
    np.testing.assert_allclose(soundfile.read("r.wav")[0].T, expected, atol=3 * 2.0 ** (1 - bits))


def test_an_integer_file_of_odd_length_is_whole_and_follows_the_overwrite_rule(separate):
    result = separate()
    result = replace(result, stems={"background": result.stems["anna"][:1, :1001]})
    for bits in (24, 16, None, 24):
        casa.remix(result, {}, "r.wav", bits=bits)
    content = Path("r.wav").read_bytes()
    with wave.open("r.wav") as file:
        assert (file.getnframes(), file.getsampwidth()) == (1001, 3)
    assert int.from_bytes(content[4:8], "little") == len(content) - 8 and len(content) % 2 == 0
    soundfile.write("r.wav", np.zeros(1001), 16000, "PCM_24")
    with pytest.raises(casa.InputError, match="in the way"):
        casa.remix(result, {}, "r.wav", bits=24)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--bits 8", "16 or 24"),
        ("--snr anna=0 --snr voice_1=0", "one stem"),
        ("--snr front=0", "no stem 'front'"),
        ("--snr anna=inf", "finite"),
        ("--snr anna=0 --gain anna=3", "both a gain and an SNR"),
        ("--snr own=0 --gain front=-inf --gain others=-inf --gain background=-inf", "all but"),
        (
            "--match-loudness --gain own=-inf --gain front=-inf --gain others=-inf "
            "--gain background=-inf",
            "is silent",
        ),
    ],
)
def test_an_impossible_stimulus_is_refused(separate, run_casa, options, cause):
    assert cause in run_casa("remix", separate("out").folder, *options.split(), "-o", "r.wav").error
    assert not Path("r.wav").exists()

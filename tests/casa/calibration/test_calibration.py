import logging
from functools import cache

import numpy as np
import pytest
import soxr

import casa
import hrtf
from casa.audio.mismatch import Mismatch
from casa.audio.reading import read_audio
from casa.audio.recording import open_recording
from casa.calibration.checking import describe, match_ears
from casa.calibration.likelihood import RatioDensities
from casa.calibration.search import find_mismatch
from casa.methods.registry import MethodEntry
from casa.scenes.sounds import SPEECH_FILES

RATE, LENGTH = 16000, 7 * 16000
HZ = np.fft.rfftfreq(LENGTH, 1 / RATE)

pytestmark = pytest.mark.slow


def through_head(sound, azimuth_deg):
    response = np.fft.irfft(hrtf.builtin().response(azimuth_deg, 0, 512)[0])
    return np.fft.irfft(np.fft.rfft(sound, LENGTH) * np.fft.rfft(response, LENGTH))


@cache
def talkers(*azimuths_deg, noise_db=-60):
    """Still talkers at the built-in head, in diffuse noise."""
    speech = [np.resize(read_audio(path)[0][0], LENGTH) for path in SPEECH_FILES]
    voices = sum(map(through_head, speech, azimuths_deg))
    rng = np.random.default_rng(0)
    noise = sum(through_head(rng.standard_normal(LENGTH), a) for a in range(0, 360, 20))
    return 0.02 * (voices / voices.std() + 10 ** (noise_db / 20) * noise / noise.std())


def with_fault(sound, fault):
    right = soxr.resample(sound[1], RATE, RATE * (1 + fault.drift_ppm * 1e-6))
    response = 10 ** (fault.level_db(HZ) / 20) * np.exp(-2e-3j * np.pi * HZ * fault.delay_ms)
    right = np.fft.irfft(np.fft.rfft(right, LENGTH) * response)
    return np.stack([sound[0], -right if fault.inverted else right])


def assert_close(found, fault):
    assert found.inverted == fault.inverted
    for name, error in {"delay_ms": 0.15, "drift_ppm": 5, "gain_db": 2, "tilt_db": 1}.items():
        wanted = getattr(fault, name)
        assert getattr(found, name) == pytest.approx(wanted, abs=error if wanted else 0), found


@pytest.mark.parametrize("scene", [((30, -50), -60), ((40, 75), -8)], ids=["dry", "one side"])
@pytest.mark.parametrize(
    "fault",
    [
        Mismatch(),
        Mismatch(inverted=True),
        Mismatch(delay_ms=0.5),
        Mismatch(delay_ms=-2),
        Mismatch(delay_ms=120),
        Mismatch(drift_ppm=100),
        Mismatch(gain_db=-10),
        Mismatch(tilt_db=-4),
        Mismatch(inverted=True, delay_ms=-30),
    ],
    ids=str,
)
def test_each_fault_is_found_and_no_other(scene, fault):
    sound = with_fault(talkers(*scene[0], noise_db=scene[1]), fault)
    assert_close(find_mismatch(open_recording(sound, RATE), hrtf.builtin()), fault)


def test_faults_are_found_together():
    fault = Mismatch(inverted=True, delay_ms=-30, gain_db=12)
    sound = with_fault(talkers(30, -50, noise_db=-15), fault)
    assert_close(find_mismatch(open_recording(sound, RATE), hrtf.builtin()), fault)


@pytest.mark.parametrize("azimuth_deg", [-90, 0, 45, 110])
@pytest.mark.parametrize("noise_db", [-60, -10])
def test_a_lone_talker_is_no_fault(azimuth_deg, noise_db, caplog):
    recording = open_recording(talkers(azimuth_deg, noise_db=noise_db), RATE)
    assert match_ears(recording, None) is None and not caplog.records


@pytest.mark.parametrize(
    "sound",
    [
        lambda: with_fault(talkers(30, -50, noise_db=-15), Mismatch(False, 0.06, 0, 3, -1)),
        lambda: talkers(30, -50)[:, RATE : RATE + 4100],
        lambda: np.random.default_rng(0).standard_normal((2, LENGTH)),
        lambda: np.pad(talkers(30, -50), [(0, 0), (60 * RATE, 60 * RATE)]),
    ],
    ids=["small mismatch", "brief", "unrelated channels", "digital silence"],
)
def test_without_evidence_of_a_fault_nothing_is_changed(sound, caplog):
    assert match_ears(open_recording(sound(), RATE), None) is None and not caplog.records


def test_an_hour_of_drift_is_found_from_a_bounded_part_of_it():
    fault, loop = Mismatch(drift_ppm=100), talkers(30, -50, noise_db=-15) * 50

    class Hour:
        n_channels, n_samples, bandwidth_hz, n_read = 2, 3600 * RATE, 8000.0, 0

        def read(self, start, stop):
            self.n_read += stop - start
            return fault.inverse().undo(
                lambda a, b: loop.take(np.arange(a, b), 1, mode="wrap").astype("f4"), start, stop
            )

    hour = Hour()
    found = find_mismatch(hour, hrtf.builtin())
    ends = np.array([0, hour.n_samples])
    np.testing.assert_allclose(found.lag(ends), fault.lag(ends), atol=1.6)
    assert hour.n_read < hour.n_samples / 20


def test_the_density_integrates_alike_at_every_frequency():
    level, phase = np.meshgrid(np.linspace(-5, 5, 201), np.linspace(-np.pi, np.pi, 97)[1:])
    magnitude, phasor = np.exp(level).astype("f4").ravel(), np.exp(1j * phase).astype("c8").ravel()
    terms = np.stack([magnitude, 1 / magnitude, phasor.real, phasor.imag], axis=1)
    weights = RatioDensities.of(hrtf.builtin(), np.array([250.0, 1000.0, 3000.0])).directional
    integrals = ((terms @ weights) ** -2).sum(axis=1) * 0.05 * 2 * np.pi / 96
    np.testing.assert_allclose(integrals, 4 * np.pi, rtol=0.02)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_stems_return_with_the_inputs_timing_and_levels(rate, caplog):
    """A method that gives everything to one voice must get the input back in that stem."""
    fault, heard = Mismatch(inverted=True, delay_ms=20, gain_db=-12), []

    def all_to_one_voice(signal, settings):
        heard.append(signal.read(0, signal.n_samples))
        frames = casa.Stft(512, 256)
        for start, stop in casa.overlapping_blocks(signal.n_samples, 40000, 4000):
            variance = np.full((2, frames.count_frames(stop - start), 257), 1e-9, np.float32)
            variance[0] = 1
            yield casa.SourceEstimate(start, stop, frames, ("voice_1", "background"), variance)

    sound = soxr.resample(with_fault(talkers(30, -50, noise_db=-30), fault).T, RATE, rate).T
    method = MethodEntry("one", all_to_one_voice, binaural=True, calibrated=True)
    with caplog.at_level(logging.WARNING, "casa"):
        stems = casa.separate(sound, rate=rate, method=method).stems
    assert "the right one is inverted, is 20." in caplog.text
    assert np.mean(heard[0] ** 2) == pytest.approx(1, rel=0.02)
    assert find_mismatch(open_recording(heard[0], RATE), hrtf.builtin()) == Mismatch()
    np.testing.assert_allclose(sum(stems.values()), sound, atol=1e-6)
    inner = slice(rate // 10, -rate // 10)
    assert np.all(stems["background"][:, inner].std(axis=1) < 0.01 * sound.std(axis=1))


def test_faults_are_described_in_words():
    assert describe(Mismatch(delay_ms=-0.52)) == "is 0.5 ms early"
    assert describe(Mismatch(True, 0, 99.8, -9.6)) == (
        "is inverted, drifts 100 ppm later and is 10 dB quieter"
    )


@pytest.mark.parametrize(
    ("channels", "one_side"), [((1, 2), False), ((3, 4), False), ((1, 3), True), ((2, 4), True)]
)
def test_two_microphones_of_one_hearing_aid_are_noticed(channels, one_side, shared_data, caplog):
    path = shared_data / "data/recordings/localizer-test.wav"
    assert match_ears(open_recording(path, channels=channels), None) is None
    assert ["same side of the head" in m for m in caplog.messages] == [True] * one_side


def test_live_recordings_are_left_alone(shared_data, caplog):
    folders = ("live", "ambience")
    paths = [path for name in folders for path in (shared_data / "data" / name).glob("*.flac")]
    assert {match_ears(open_recording(path), None) for path in paths} == {None}
    assert not caplog.records

import numpy as np
import pytest
import soxr

import casa
from casa.audio.declipping import restore_peaks
from casa.audio.samples import ArraySamples


@pytest.fixture(scope="module")
def mix(walking_pair):
    return walking_pair


def restored(samples, rate):
    return restore_peaks(ArraySamples(samples), rate).read(0, samples.shape[1])


@pytest.mark.parametrize(
    ("n_channels", "rate"), [(1, 16000), (2, 16000), pytest.param(2, 44100, marks=pytest.mark.slow)]
)
def test_most_of_the_clipping_error_goes_and_other_samples_stay(mix, n_channels, rate):
    clean = soxr.resample(mix[:n_channels].T, 16000, rate).T
    level = np.quantile(np.abs(clean), 0.998)
    clipped = clean.clip(-level, level)
    result = restored(clipped, rate)
    assert np.sum((result - clean) ** 2) < 0.2 * np.sum((clipped - clean) ** 2)
    np.testing.assert_array_equal(result[np.abs(clean) < level], clean[np.abs(clean) < level])


@pytest.mark.slow
def test_a_clipped_tone_comes_back_whole():
    tone = np.sin(0.05 * np.arange(140_000, dtype=float))[None].astype(np.float32)
    np.testing.assert_allclose(
        restored(tone.clip(-0.98, 0.95), 16000)[:, 999:-999], tone[:, 999:-999], atol=5e-3
    )


def test_clean_sound_is_left_alone(mix):
    for samples in (mix, np.round(mix * 32768), np.tile(mix, 4), mix * [[1], [0]]):
        store = ArraySamples(samples)
        assert restore_peaks(store, 16000) is store


@pytest.mark.parametrize(
    ("hertz", "rate"),
    [
        ([1000], 16000),
        ([440], 44100),
        ([50], 48000),
        ([200, 400, 600], 16000),
        ([4000], 16000),
        ([1000], 48000),
    ],
)
@pytest.mark.parametrize("steps", [2**15, 2**23])
def test_a_tone_is_not_clipped(hertz, rate, steps):
    tone = np.sin(2 * np.pi * np.outer(hertz, np.arange(rate * 3 // 5)) / rate + 1).mean(axis=0)
    store = ArraySamples(np.round(steps * np.outer([0.5, 0.1], tone)) / steps)
    assert restore_peaks(store, rate) is store


@pytest.mark.slow
def test_the_stems_of_a_clipped_recording_still_add_up_to_it(mix, caplog):
    clipped = mix[:, :32000].clip(-0.12, 0.12)
    result = casa.separate(clipped, rate=16000, voices=2)
    np.testing.assert_allclose(sum(result.stems.values()), clipped, atol=1e-6)
    assert np.abs(sum(result.voices)).max() > 0.14 and "clipped" in caplog.text

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from casa.filterbanks.warped import WARP, Warped

BANK = Warped()


def noise(n_samples):
    return np.random.default_rng(0).standard_normal((2, n_samples), np.float32)


def all_pass_line(samples):
    taps = [samples.astype(float)]
    for _ in range(31):
        taps.append(signal.lfilter([-WARP, 1], [1, -WARP], taps[-1]))
    return np.stack(taps, axis=-1)


def test_analysis_is_the_windowed_transform_of_the_taps():
    samples, window = noise(640), 1 - np.cos(2 * np.pi * np.arange(1, 33) / 33)
    expected = np.fft.rfft(all_pass_line(samples)[:, 31::32] * window / window.max())
    np.testing.assert_allclose(BANK.analyse(samples)[:, :-1], expected, atol=1e-4)


def test_causal_resynthesis_is_the_papers_filter():
    samples, gain = noise(640), np.random.default_rng(1).random((20, 17), np.float32)
    lag = np.arange(31) - 15
    weights = np.fft.irfft(gain)[:, lag] * (0.5 + 0.5 * np.cos(np.pi * lag / 16))
    expected = (all_pass_line(samples)[..., :31] * weights.repeat(32, axis=0)).sum(axis=-1)
    np.testing.assert_allclose(BANK.apply_causally(samples, gain), expected, atol=1e-5)


@given(st.integers(1, 700))
def test_unit_gain_returns_the_input_without_delay(n_samples):
    samples = noise(n_samples)
    gain = np.ones(BANK.analyse(samples).shape[1:], np.float32)
    np.testing.assert_allclose(BANK.apply(samples, gain), samples, atol=1e-4)


@pytest.mark.parametrize("index", [3, 8, 14])
def test_a_tone_lands_in_its_bin_and_is_scaled_in_phase(index):
    tone = np.sin(2 * np.pi * BANK.frequencies_hz[index] * np.arange(3200) / 16000)[None]
    spectra = BANK.analyse(tone.astype(np.float32))[0]
    assert np.abs(spectra).mean(axis=0).argmax() == index
    gain = np.where(np.abs(np.arange(17) - index) < 3, 0.25, 1) * np.ones(spectra.shape)
    np.testing.assert_allclose(
        BANK.apply(tone, gain)[:, 400:-400], tone[:, 400:-400] / 4, atol=0.01
    )

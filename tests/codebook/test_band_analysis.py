from itertools import pairwise

import numpy as np
import pytest
from scipy import signal

from codebook import Analysis

ANALYSIS = Analysis()
NOISE = np.random.default_rng(0).standard_normal(320_000).astype(np.float32)


def test_bands_are_half_an_erb_wide_up_to_seven_kilohertz():
    edges = ANALYSIS.edges_hz
    erb = 24.7 * (1 + 0.00437 * ANALYSIS.centres_hz)
    assert ANALYSIS.n_bands == 58
    assert edges[-1] == pytest.approx(7000, abs=16)
    assert np.abs(np.diff(edges) - erb / 2).max() < 31.25


def test_band_power_is_the_mean_of_scipys_spectrogram():
    hz, _, density = signal.spectrogram(NOISE[:4000], 16000, "hann", 400, 200, 512, detrend=False)
    edges = ANALYSIS.edges_hz
    bands = [density[(hz > low) & (hz < high)].mean(0) for low, high in pairwise(edges)]
    np.testing.assert_allclose(ANALYSIS.band_power(NOISE[:4000]).T, np.multiply(bands, 8000), 1e-3)


def test_white_noise_of_unit_power_has_zero_decibels():
    assert np.abs(ANALYSIS.to_db(ANALYSIS.band_power(NOISE).mean(0))).max() < 0.4


@pytest.mark.parametrize("pause_level", [0, 0.003])
def test_pauses_do_not_count_towards_the_level(pause_level):
    tone = 3 * np.sin(np.arange(32_000) * 0.3)
    power = ANALYSIS.band_power(np.concatenate([tone, pause_level * NOISE]))
    assert ANALYSIS.speech_power(power) == pytest.approx(4.5, rel=0.02)

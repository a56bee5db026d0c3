"""How well a stem keeps the time and level differences between the ears."""

import numpy as np
from numpy.typing import NDArray

from casa.filterbanks.stft import Stft
from casa.metrics.activity import SPEAKING, windows
from casa.metrics.sdr import Audio

_STFT = Stft(512, 256, taper=1.0)
_FRAMES_IN_WINDOW = 16  # A quarter of a second, so that a moving talker has one place.
_TIMING_BINS = (_STFT.frequencies_hz >= 100) & (_STFT.frequencies_hz <= 1500)
_LAGS_S = np.linspace(-1e-3, 1e-3, 1001)
_OCTAVE_STARTS = np.searchsorted(_STFT.frequencies_hz, [250, 500, 1000, 2000, 4000])
_AUDIBLE = 1e-4  # Power of an octave relative to the window's strongest.
_FLOOR = 1e-12

Floats = NDArray[np.float64]


def cue_errors(stem: Audio, image: Audio) -> tuple[float, float]:
    """Mean absolute errors of interaural time (microseconds) and level (dB), at the analysis rate.

    Time is the peak of the cross-correlation from 100 to 1500 Hz; level is taken in each octave
    from 250 Hz up that the talker reaches. Both are compared wherever the talker speaks.
    """
    stem_lag_s, stem_power = _cues(stem)
    true_lag_s, true_power = _cues(image)
    octaves = true_power.sum(-1)
    speaking = octaves.sum(1) > SPEAKING * octaves.sum(1).mean()
    audible = speaking[:, None] & (octaves > _AUDIBLE * octaves.max(1, keepdims=True))
    level_error_db = np.abs(np.diff(10 * np.log10(stem_power / true_power)))[..., 0]
    time_error_s = np.abs(stem_lag_s - true_lag_s)
    return float(1e6 * time_error_s[speaking].mean()), float(level_error_db[audible].mean())


def _cues(ears: Audio) -> tuple[Floats, Floats]:
    """Lag, (n_windows,), and power, (n_windows, n_octaves, 2), of two ears at any level."""
    spectra = np.moveaxis(
        _STFT.analyse((ears / (np.abs(ears).max() or 1)).astype(np.float32)), 0, -1
    )
    left, right = np.moveaxis(spectra[:, _TIMING_BINS], -1, 0)
    turns = np.outer(_STFT.frequencies_hz[_TIMING_BINS], _LAGS_S)
    correlation = windows(left * right.conj(), _FRAMES_IN_WINDOW) @ np.exp(2j * np.pi * turns)
    power = np.add.reduceat(np.abs(spectra) ** 2, _OCTAVE_STARTS, axis=1, dtype=np.float64)
    return _LAGS_S[correlation.real.argmax(1)], windows(power, _FRAMES_IN_WINDOW) + _FLOOR

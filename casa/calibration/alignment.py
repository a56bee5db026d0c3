"""The timing of the right channel from cross-correlation alone, with no model of a head."""

from dataclasses import replace

import numpy as np

from casa.audio.mismatch import Mismatch
from casa.calibration.observations import InterauralRatios
from casa.estimate.signal import Signal
from casa.filterbanks.protocol import RATE

LONGEST_DELAY_MS, FASTEST_DRIFT_PPM = 250.0, 300.0

_SPAN = RATE // 2
_MOST_SPANS = 24
_BAND_HZ = (100, 2000)  # above this, drift would smear a span's peak
_HEAD_LAG = RATE // 1000  # no head delays a sound by more
_FEWEST_AGREEING = 3
_HARMONICS = 6


def rough_timing(signal: Signal) -> Mismatch:
    """The line through most GCC-PHAT peaks. It is off by the talkers' own interaural delays.

    Where about as many peaks lie within a head's reach of zero, the answer is no mismatch.
    """
    count = min(signal.n_samples // _SPAN, _MOST_SPANS)
    if count < _FEWEST_AGREEING:
        return Mismatch()
    starts = np.linspace(0, signal.n_samples - _SPAN, count).astype(np.intp)
    lags = np.array([_peak_lag(signal, start) for start in starts.tolist()])
    centres = starts + _SPAN / 2

    # Every line through two peaks is tried, and every level line through one.
    one, other = np.triu_indices(count)
    slopes = (lags[other] - lags[one]) / np.maximum(centres[other] - centres[one], 1)
    slopes = slopes.clip(-FASTEST_DRIFT_PPM * 1e-6, FASTEST_DRIFT_PPM * 1e-6)
    misses = lags - lags[one, None] - slopes[:, None] * (centres - centres[one, None])
    near = np.abs(misses) <= 1.5 * _HEAD_LAG
    agreeing = near[near.sum(axis=1).argmax()]
    if agreeing.sum() < max(_FEWEST_AGREEING, 1.3 * np.sum(np.abs(lags) <= 1.5 * _HEAD_LAG)):
        return Mismatch()
    slope, lag = np.polyfit(centres[agreeing], lags[agreeing], 1)
    if abs(slope) * np.ptp(centres[agreeing]) < 2 * _HEAD_LAG:  # talkers could account for it
        slope, lag = 0.0, np.median(lags[agreeing])
    return Mismatch(delay_ms=float(lag) * 1000 / RATE, drift_ppm=float(slope) * 1e6)


def _peak_lag(signal: Signal, start: int) -> float:
    """NaN for digital silence."""
    reach = int(LONGEST_DELAY_MS * RATE / 1000 + FASTEST_DRIFT_PPM * 1e-6 * start)
    left, right = signal.read(start - reach, start + _SPAN + reach)
    size = 1 << (len(right) - 1).bit_length()
    low, high = (hz * size // RATE for hz in _BAND_HZ)
    piece = left[reach : reach + _SPAN] * np.hanning(_SPAN)
    cross = (
        np.fft.rfft(right * np.hanning(len(right)) ** 0.25, size) * np.fft.rfft(piece, size).conj()
    )[:high]
    cross[:low] = 0
    # The envelope of the correlation peaks in the same place if one channel is inverted.
    envelope = np.abs(np.fft.ifft(np.sign(cross), size // 4))[: reach // 2]
    return 4.0 * envelope.argmax() - reach if envelope.any() else np.nan


def sharpened_drift(ratios: InterauralRatios, mismatch: Mismatch, pivot: float) -> Mismatch:
    """The nearby drift that best concentrates each frequency's phases, as still sources would.

    The lag at sample `pivot` is kept. Concentration is the energy of the first harmonics of the
    phases' distribution, so that several sources each count and none is merged with another.
    """
    phasor = ratios.without(mismatch)[1]
    harmonics = np.cumprod(np.repeat(phasor.T[:, None], _HARMONICS, axis=1), axis=1)
    harmonics *= np.sqrt(ratios.hz / RATE, dtype=np.float32)[:, None, None]  # high ones are sharper
    orders = np.outer(ratios.hz / RATE, np.arange(1, _HARMONICS + 1))
    turns = (-2 * np.pi * orders[..., None] * (ratios.centre - pivot)).astype(np.float32)

    def best(middle: float, reach: float, count: int) -> float:
        slopes = np.linspace(middle - reach, middle + reach, count, dtype=np.float32)
        turned, step = (
            harmonics * np.exp(1j * turns * slopes[0]),
            np.exp(1j * turns * (slopes[1] - slopes[0])),
        )
        energy = np.empty(count)
        for index in range(count):
            energy[index] = np.sum(np.abs(turned.sum(axis=-1)) ** 2)
            turned *= step
        return float(slopes[energy.argmax()])

    reach = 0.6 * _HEAD_LAG / np.ptp(ratios.centre)
    slope = best(best(0.0, reach, 61), reach / 30, 21)
    return with_added_drift(mismatch, slope * 1e6, pivot)


def with_added_drift(mismatch: Mismatch, ppm: float, pivot: float) -> Mismatch:
    """A faster drift with the same lag at sample `pivot`."""
    delay_ms = mismatch.delay_ms - ppm * 1e-3 * pivot / RATE
    return replace(mismatch, delay_ms=delay_ms, drift_ppm=mismatch.drift_ppm + ppm)

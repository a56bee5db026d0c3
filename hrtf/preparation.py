"""From a file's responses to a `Head`: resampling, and finding when each sound arrives."""

from math import gcd

import numpy as np
import soxr
from numpy.typing import NDArray

from hrtf.directions import azimuth_elevation
from hrtf.head import RATE, Head
from hrtf.measurement import Measurement

MARGIN = 48
"""Samples at `RATE` that `resampled` adds at each end, to hold the ringing of its filter."""

_LONGEST_S = 0.024  # after the first arrival; what comes later belongs to a room
_ONSET_SHARE = 0.5  # of the peak
_OVERSAMPLING = 4
_ONSET_WINDOW = 64


def make_head(name: str, measurement: Measurement) -> Head:
    """A head from two-ear responses."""
    direct, notes = _without_room(measurement)
    responses = resampled(direct, measurement.rate)
    responses /= np.abs(responses).max()
    responses /= np.sqrt(np.mean(responses**2) * responses.shape[-1])
    onset = onsets(responses)
    apart = (measurement.delay - measurement.delay.min()) * (RATE / measurement.rate)
    azimuth, elevation = azimuth_elevation(measurement.position)
    delay = (onset + apart).astype(np.float32)
    return Head(name, azimuth, elevation, responses, onset, delay, measurement.notes + notes)


def resampled(responses: NDArray[np.float32], rate: float) -> NDArray[np.float32]:
    """Responses (..., n_taps) at `RATE`, starting `MARGIN` samples early.

    They go through the resampler as one signal, each in a slot that is a whole number of samples
    at both rates. That is many times faster than thousands of short channels.
    """
    *outer, n_taps = responses.shape
    source_rate = round(rate)
    period = source_rate // gcd(source_rate, RATE)
    margin = -(-MARGIN * source_rate // RATE)
    slot = -(-(n_taps + 4 * margin) // period) * period
    train = np.zeros((*outer, slot), np.float32)
    train[..., margin : margin + n_taps] = responses
    if source_rate != RATE:
        train = soxr.resample(train.ravel(), source_rate, RATE).reshape(*outer, -1)
    return train[..., : n_taps * RATE // source_rate + 2 * MARGIN].copy()


def onsets(responses: NDArray[np.float32]) -> NDArray[np.float32]:
    """When the envelope of each of (..., n_taps) responses nears its peak, in fractional samples.

    A threshold on the waveform itself would hop by half a cycle between neighbouring directions.
    """
    flat = responses.reshape(-1, responses.shape[-1])
    start = _first_rise(np.abs(flat)) - _ONSET_WINDOW // 2
    padded = np.pad(flat, ((0, 0), (_ONSET_WINDOW, _ONSET_WINDOW)))
    taps = start[:, None] + _ONSET_WINDOW + np.arange(_ONSET_WINDOW)
    window = np.take_along_axis(padded, taps, 1)
    taper = np.cos(np.pi * np.fft.rfftfreq(_ONSET_WINDOW), dtype=np.float32) ** 2
    spectra = np.fft.rfft(window, norm="ortho") * taper
    fine = np.abs(np.fft.ifft(spectra, _OVERSAMPLING * _ONSET_WINDOW))
    rows, after = np.arange(len(fine)), np.maximum(_first_rise(fine), 1)
    high, low = fine[rows, after], fine[rows, after - 1]
    overshoot = (high - _ONSET_SHARE * fine.max(1)) / np.maximum(high - low, 1e-20)
    onset = start + (after - np.clip(overshoot, 0, 1)) / _OVERSAMPLING
    return onset.reshape(responses.shape[:-1]).astype(np.float32)


def _first_rise(magnitude: NDArray[np.float32]) -> NDArray[np.intp]:
    return np.argmax(magnitude > _ONSET_SHARE * magnitude.max(-1, keepdims=True), -1)


def _without_room(measurement: Measurement) -> tuple[NDArray[np.float32], tuple[str, ...]]:
    """Long responses without the silence before them and the room after them."""
    responses, longest = measurement.responses, round(_LONGEST_S * measurement.rate)
    if responses.shape[-1] <= longest:
        return responses, ()
    arrival = _first_rise(np.abs(responses).max(1))
    start = max(0, arrival.min() - longest // 8)
    stop = min(responses.shape[-1], arrival.max() + longest)
    fade = np.clip((arrival[:, None, None] + longest - np.arange(start, stop)) * 4 / longest, 0, 1)
    direct = (responses[..., start:stop] * fade).astype(np.float32)
    if np.linalg.norm(direct) > 0.995 * np.linalg.norm(responses):
        return direct, ()
    return direct, (f"kept the first {1000 * _LONGEST_S:.0f} ms of these reverberant responses",)

"""The frequency bands of the models: single bins where harmonics matter, and wider above."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from vmp_backend.arrays import Floats

FRAME_SIZE = 768
HOP = 256
N_BANDS = 168
GROUP = 4
"""Neighbouring bands that a first, coarse look takes as one."""

_BIN_HZ = 16000 / FRAME_SIZE
_N_BINS = FRAME_SIZE // 2 + 1
_N_SINGLE = 96


def _edges() -> np.ndarray:
    """Above the single bins, a band's width grows with the square of its frequency."""
    wide = 1 / np.linspace(1 / _N_SINGLE, 1 / _N_BINS, N_BANDS - _N_SINGLE + 1)
    return np.concatenate([np.arange(_N_SINGLE), np.round(wide)]).astype(np.intp)


_EDGES = _edges()
WIDTHS = np.diff(_EDGES).astype(np.float32)
CENTRES_HZ = (_EDGES[:-1] + _EDGES[1:] - 1) * (_BIN_HZ / 2)


def to_bands(power: Floats) -> Floats:
    """The mean over each band's bins: (..., FRAME_SIZE // 2 + 1) -> (..., N_BANDS)."""
    return np.add.reduceat(power, _EDGES[:-1], axis=-1) / WIDTHS


def to_bins(values: Floats) -> Floats:
    """Interpolate from the lowest n bands to every bin; the top band's value holds above it."""
    return values @ _interpolation(CENTRES_HZ[: values.shape[-1]], np.arange(_N_BINS) * _BIN_HZ)


def extended(values: Floats) -> Floats:
    """From the lowest n bands to all of them, along the last axis, by holding the top value."""
    return values[..., np.minimum(np.arange(N_BANDS), values.shape[-1] - 1)]


def count_below(frequency_hz: float) -> int:
    """How many bands lie below a frequency, in whole groups."""
    return max(GROUP, int(np.searchsorted(CENTRES_HZ, frequency_hz)) // GROUP * GROUP)


def coarse(values: Floats) -> Floats:
    """The mean over each group: (..., n) -> (..., n // GROUP)."""
    return (
        sum((values[..., start::GROUP] for start in range(1, GROUP)), values[..., ::GROUP]) / GROUP
    )


def mean_power(spectrum: Floats) -> float:
    """The power of a sound with this spectrum, (n_bands,)."""
    return float(spectrum @ WIDTHS[: len(spectrum)] / WIDTHS.sum())


def filled(values: Floats, known: NDArray[np.bool_]) -> Floats:
    """With the bands that are not `known` interpolated from those that are."""
    if known.all():
        return values
    centres_hz = CENTRES_HZ[: len(known)]
    return values[..., known] @ _interpolation(centres_hz[known], centres_hz)


@cache
def neighbours(n_bands: int) -> Floats:
    """(n_bands, n_bands) Gaussian weights, 1 on the diagonal, too wide to resolve harmonics."""
    place = np.log(130 + 0.06 * CENTRES_HZ[:n_bands]) / 0.06
    distance = np.abs(place[:, None] - place)
    return np.where(distance < 4, np.exp(-(distance**2) / 2), 0).astype(np.float32)


def smoothed(values: Floats) -> Floats:
    """The weighted mean over each band's neighbours, along the last axis."""
    weights = neighbours(values.shape[-1])
    return values @ (weights / weights.sum(axis=0))


def _interpolation(known: np.ndarray, wanted: np.ndarray) -> Floats:
    place = np.interp(wanted, known, np.arange(len(known)))
    return np.maximum(1 - np.abs(place - np.arange(len(known))[:, None]), 0).astype(np.float32)

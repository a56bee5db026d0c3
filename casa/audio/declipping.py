"""Restoring clipped peaks, whose distortion comes from no direction and would blur every stem.

Each frame is taken to be Gaussian, with the smoothed spectrum (and cross-spectrum) of its present
guess. The clipped samples then move to their most likely values, and the two steps repeat.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from casa.audio.samples import BLOCK, Samples, Spool, spans

_HOP_SECONDS = 0.032  # Frames are twice this, enough to resolve a voice's harmonics.
_CLOSE_SECONDS = 0.25
_PASSES = 10
_MOST_CLIPPED = 512  # Samples a frame. Beyond that, little is gained and the solve is slow.
_LEAST_VARIETY = 1e-3  # Of the level.
_LEAST_EXCESS = 0.01  # Of the level. A crest that only rounding made flat lacks less.
_SMOOTHING = np.exp(-(np.arange(-6, 7) ** 2) / 8)  # Over neighbouring bins.
_LOADING, _FLOOR = 2e-3, 1e-9  # Relative to a bin's power, and to the frame's mean.


def restore_peaks(samples: Samples, rate: int, scratch: Path | None = None) -> Samples:
    """One or two channels without DC -> the same object if they never clip, or a restored copy."""
    ceiling, floor = _clipping_levels(samples, rate)
    if np.isinf([ceiling, floor]).all():
        return samples

    from threadpoolctl import threadpool_limits

    hop = round(_HOP_SECONDS * rate / 32) * 32
    window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))
    restored, clipped = Spool(samples.n_channels, scratch), False
    notable = _LEAST_EXCESS * np.minimum(ceiling, -floor)
    with threadpool_limits(1, "blas"):
        for start, stop in spans(0, samples.n_samples, BLOCK - BLOCK % hop):
            block = samples.read(start - hop, stop + 2 * hop)
            side = (block >= ceiling).astype(np.int8) - (block <= floor)
            result = block.copy()
            for first in range(0, stop - start + hop, hop):
                frame = np.s_[:, first : first + 2 * hop]
                if (n_clipped := np.count_nonzero(side[frame])) > _MOST_CLIPPED:
                    clipped = True
                elif n_clipped:
                    result[frame] += window * _excess(window * block[frame], side[frame])
            restored.append(result[:, hop : hop + stop - start])
            clipped = clipped or bool((np.abs(result - block) > notable).any())
    return restored if clipped else samples


def _clipping_levels(
    samples: Samples, rate: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each channel's ceiling and floor, (n_channels, 1): infinite where it cannot be clipped."""
    peak = np.zeros((2, samples.n_channels, 1), np.float32)
    level = np.full_like(peak, np.inf)
    for span in spans(0, samples.n_samples):
        block = samples.read(*span)
        for index in np.ndindex(2, samples.n_channels):
            signed = -block[index[1]] if index[0] else block[index[1]]
            if (highest := signed.max()) > peak[index]:
                peak[index], level[index] = highest, np.inf
            if highest == peak[index] > 0 and _looks_cut(signed, highest, rate):
                level[index] = highest
    return level[0], -level[1]


def _looks_cut(samples: NDArray[np.float32], highest: np.float32, rate: int) -> bool:
    """Whether three samples close together reach `highest` exactly, and not as a tone's crests do.

    Those are never flat, unless by rounding, and all have the same curvature.
    """
    hits = np.flatnonzero(samples[1:-1] == highest)
    spread = hits[2:] - hits[:-2]
    if not (spread < _CLOSE_SECONDS * rate).any():
        return False
    beside = samples[hits] + samples[hits + 2]
    unlike = np.median(np.abs(beside - np.median(beside))) > _LEAST_VARIETY * highest
    return bool(unlike or spread.min() == 2)


def _excess(frame: NDArray[np.float64], side: NDArray[np.int8]) -> NDArray[np.float64]:
    """What clipping cut from a windowed frame. `side` is +1 or -1 where it did, and 0 elsewhere."""
    channel, time = np.nonzero(side)
    pairs = (channel[:, None], channel, time[:, None] - time)
    excess = np.zeros_like(frame)
    for _ in range(_PASSES):
        spectrum = np.fft.rfft(frame + excess)
        precision = _precision(spectrum)
        slope = np.fft.irfft((precision * spectrum).sum(axis=1))[channel, time]
        best = excess[channel, time] - np.linalg.solve(np.fft.irfft(precision)[pairs], slope)
        excess[channel, time] = np.where(best * side[channel, time] > 0, best, 0)
    return excess


def _precision(spectrum: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """(n_channels, n_bins) -> each bin's inverse covariance, (n_channels, n_channels, n_bins)."""
    reach = len(_SMOOTHING) // 2
    products = np.pad(spectrum[:, None] * spectrum.conj(), [(0, 0), (0, 0), (reach, reach)], "edge")
    covariance = sliding_window_view(products, len(_SMOOTHING), axis=-1) @ _SMOOTHING
    power = np.trace(covariance).real
    covariance += np.eye(len(spectrum))[..., None] * (_LOADING * power + _FLOOR * power.mean())
    if len(spectrum) == 1:
        return 1 / covariance
    (a, b), (c, d) = covariance
    return np.array([[d, -b], [-c, a]]) / (a * d - b * c).real

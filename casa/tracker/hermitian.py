"""2 x 2 Hermitian matrices, one a frequency bin, stored as (..., 4, n_bins).

The four rows are M00, M11, Re M01 and Im M01, as in `SourceEstimate.spatial`. Ear 0 is the left.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Angles = NDArray[np.float64]

TINY = np.float32(1e-8)
"""The least power of a source in a bin. The recording has unit power."""

DIFFUSE_NULL_HZ = 650.0
"""Where the coherence of a diffuse field at a pair of ears first falls to zero."""


def with_coherence(coherence: NDArray[np.floating]) -> Floats:
    """Matrices with a unit diagonal: (..., n_bins) -> (..., 4, n_bins)."""
    matrices = np.ones((*coherence.shape[:-1], 4, coherence.shape[-1]), np.float32)
    matrices[..., 2, :], matrices[..., 3, :] = coherence, 0
    return matrices


def diffuse_field(frequencies_hz: NDArray[np.floating]) -> Floats:
    """The covariance of sound from all round, (4, n_bins)."""
    ratio = frequencies_hz / DIFFUSE_NULL_HZ
    return with_coherence(0.98 * np.sinc(ratio) / np.sqrt(1 + (ratio / 2) ** 4))


def outer_products(spectra: NDArray[np.complex64]) -> Floats:
    """x x^H: (2, n_frames, n_bins) -> (n_frames, 4, n_bins)."""
    left, right = spectra
    cross = left * right.conj()
    powers = spectra.real**2 + spectra.imag**2
    return np.stack([*powers, cross.real, cross.imag], axis=1)


def smooth_over_frequency(values: Floats, width: int) -> Floats:
    """Sums along the last axis under a triangle that is `width` bins wide at half its height."""
    total = values.copy()
    for shift in range(1, width):
        weighted = np.float32(1 - shift / width) * values
        total[..., shift:] += weighted[..., :-shift]
        total[..., :-shift] += weighted[..., shift:]
    return total

"""The local Gaussian model: a bin has covariance S = sum_k v_k R_k, so sources can share it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads, kernel
from casa.tracker.hermitian import Floats
from casa.tracker.spatial.covariances import SpatialCovariances, chunks, compose, gather

_THINNEST = 2e-6  # what single precision can tell from a singular matrix


@dataclass(frozen=True, slots=True, eq=False)
class SourcePosterior:
    """What the model says of each source in each bin.

    Attributes
    ----------
    wiener : (n_sources, n_frames, n_bins)
        The power of the source's Wiener estimate, v^2 y^H R y with y = S^-1 x.
    expected : (n_sources, n_frames, n_bins)
        That plus the variance that is left, v (1 - v tr(S^-1 R)), as for a source of rank one.
    """

    wiener: Floats
    expected: Floats


def real_parts(spectra: NDArray[np.complex64]) -> Floats:
    """The bins as `infer` takes them: (2, n_frames, n_bins) -> (n_frames, 4, n_bins)."""
    left, right = spectra
    return np.stack([left.real, left.imag, right.real, right.imag], axis=1)


def infer(
    parts: Floats, spatial: SpatialCovariances, variance: Floats, *, learn: bool = False
) -> tuple[SourcePosterior, SpatialCovariances]:
    """The posterior under (n_sources, n_frames, n_bins) variances, and the covariances for the
    next pass: better ones with `learn`, or else the same."""
    wiener, expected = np.empty_like(variance), np.empty_like(variance)

    def sweep(frames: tuple[int, int]) -> Floats:
        sums = np.zeros((2, *spatial.correction.shape), np.float32)
        _sweep(spatial, parts, variance, *frames, learn, wiener, expected, sums)
        return sums

    sums = in_threads(sweep, chunks(variance.shape[1]))
    if learn:
        correction = spatial.correction.copy()
        _improve(correction, np.sum(sums, axis=0))
        spatial = spatial._replace(correction=correction)
    return SourcePosterior(wiener, expected), spatial


@kernel
def _sweep(
    spatial: SpatialCovariances,
    parts: Floats,
    variance: Floats,
    start: int,
    stop: int,
    learn: bool,
    wiener: Floats,
    expected: Floats,
    sums: Floats,
) -> None:
    n_sources, _, n_bins = variance.shape
    covariance = np.empty((n_sources, 4, n_bins), np.float32)
    total, inverse = np.empty((4, n_bins), np.float32), np.empty((4, n_bins), np.float32)
    whitened, two = np.empty((4, n_bins), np.float32), np.float32(2)
    for t in range(start, stop):
        for k in range(n_sources):
            compose(spatial, k, t, t == start, covariance[k])
            for part in range(4):
                for f in range(n_bins):
                    before = total[part, f] if k else np.float32(0)
                    total[part, f] = before + variance[k, t, f] * covariance[k, part, f]
        for f in range(n_bins):
            diagonal = total[0, f] * total[1, f]
            det = diagonal - total[2, f] ** 2 - total[3, f] ** 2
            scale = np.float32(1) / max(det, np.float32(5e-7) * diagonal)
            inverse[0, f], inverse[1, f] = total[1, f] * scale, total[0, f] * scale
            inverse[2, f], inverse[3, f] = -total[2, f] * scale, -total[3, f] * scale
        x, s, y = parts[t], inverse, whitened
        for f in range(n_bins):
            left_re = s[0, f] * x[0, f] + s[2, f] * x[2, f] - s[3, f] * x[3, f]
            left_im = s[0, f] * x[1, f] + s[2, f] * x[3, f] + s[3, f] * x[2, f]
            right_re = s[1, f] * x[2, f] + s[2, f] * x[0, f] + s[3, f] * x[1, f]
            right_im = s[1, f] * x[3, f] + s[2, f] * x[1, f] - s[3, f] * x[0, f]
            y[0, f], y[1, f] = left_re**2 + left_im**2, right_re**2 + right_im**2
            y[2, f] = left_re * right_re + left_im * right_im
            y[3, f] = left_im * right_re - left_re * right_im
        for k in range(n_sources):
            r, v = covariance[k], variance[k, t]
            for f in range(n_bins):
                size = r[0, f] * y[0, f] + r[1, f] * y[1, f]
                fit = size + two * (r[2, f] * y[2, f] + r[3, f] * y[3, f])
                wiener[k, t, f] = v[f] * (v[f] * max(fit, np.float32(2e-7) * size))
            for f in range(n_bins):
                trace = r[0, f] * s[0, f] + r[1, f] * s[1, f]
                trace += two * (r[2, f] * s[2, f] + r[3, f] * s[3, f])
                left = v[f] * min(np.float32(1) - v[f] * trace, np.float32(1))
                expected[k, t, f] = max(wiener[k, t, f] + left, np.float32(1e-3) * v[f])
            if learn:
                flip = start - start  # zero, typed so that `gather` compiles once
                gather(spatial, k, t, y, v, flip, sums[0])
                gather(spatial, k, t, s, v, flip, sums[1])


@kernel
def _improve(correction: Floats, sums: Floats) -> None:
    """Majorise-minimise: U becomes the geometric mean of B^-1 and U A U, scaled to a trace of 2.

    The geometric mean of 2 x 2 matrices is their sum, once each has a determinant of 1.
    """
    for node in range(len(correction)):
        u, a, b = correction[node], sums[0, node], sums[1, node]
        for f in range(u.shape[1]):
            u0, u1, u2, u3 = (
                np.float64(u[0, f]),
                np.float64(u[1, f]),
                np.float64(u[2, f]),
                np.float64(u[3, f]),
            )
            a0, a1, a2, a3 = (
                a[0, f] + 1e-20,
                a[1, f] + 1e-20,
                np.float64(a[2, f]),
                np.float64(a[3, f]),
            )
            b0, b1, b2, b3 = (
                b[0, f] + 1e-20,
                b[1, f] + 1e-20,
                np.float64(b[2, f]),
                np.float64(b[3, f]),
            )
            cross, both = u2 * u2 + u3 * u3, 2 * (u2 * a2 + u3 * a3)
            det_u = max(u0 * u1 - cross, 1e-7 * u0 * u1)
            first = 1 / (det_u * np.sqrt(max(a0 * a1 - a2 * a2 - a3 * a3, 1e-7 * a0 * a1)))
            second = 1 / np.sqrt(max(b0 * b1 - b2 * b2 - b3 * b3, 1e-7 * b0 * b1))
            left = first * (u0 * u0 * a0 + u0 * both + cross * a1) + second * b1
            right = first * (cross * a0 + u1 * both + u1 * u1 * a1) + second * b0
            along, scale = u0 * a0 + u1 * a1 + both, 2 / (left + right)
            u[0, f], u[1, f] = scale * left + _THINNEST, scale * right + _THINNEST
            u[2, f] = scale * (first * (along * u2 + det_u * a2) - second * b2)
            u[3, f] = scale * (first * (along * u3 + det_u * a3) - second * b3)

"""The first stage of refinement: each bin belongs to one source, and EM learns where they are.

Bins follow a mixture of complex angular Gaussians. A source's share is the same at all frequencies
of a frame, which is what keeps one talker in one class from frequency to frequency.
"""

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads, kernel
from casa.tracker.acoustics import Acoustics
from casa.tracker.field import Field, chunks, compose, gather
from casa.tracker.floor import noise_floor
from casa.tracker.hermitian import Floats, outer_products, smooth_over_frequency

_INERTIA = 0.3  # a node's present value counts as this many bins


class Masks:
    """Which source each bin of a recording belongs to. The background is last.

    Attributes
    ----------
    posterior : (n_sources, n_frames, n_bins)
    share : (n_sources, n_frames)
    power, weight : (n_frames, n_bins)
        The mean of the ears, and how much each bin counts.
    """

    def __init__(
        self,
        spectra: NDArray[np.complex64],
        n_sources: int,
        acoustics: Acoustics,
        bandwidth_hz: float,
    ) -> None:
        self.products = outer_products(spectra)
        self.power = (self.products[:, 0] + self.products[:, 1]) / 2 + np.float32(1e-12)
        self.products /= self.power[:, None]
        self.products[:, :2] += np.float32(1e-6)
        self.floor = noise_floor(self.power)
        self.weight = self.power / (self.power + (acoustics.over_noise * self.floor + 1e-5))
        self.weight[:, acoustics.frames.frequencies_hz > 0.94 * bandwidth_hz] *= 0.01
        self.posterior = np.empty((n_sources, *self.power.shape), np.float32)
        self.share = np.full((n_sources, len(self.power)), 1 / n_sources, np.float32)
        self.share[-1] *= acoustics.stray
        self._quiet, self._stray = (1 - self.weight) ** 2, acoustics.stray

    def update(self, field: Field, learn: bool = False) -> Floats:
        """One E step. With `learn`, returns each node's scatter, (n_nodes, 4, n_bins)."""

        def sweep(frames: tuple[int, int]) -> Floats:
            scatter = np.zeros_like(field.correction)
            arrays = self.products, self.weight, self._quiet, self.share, self.posterior
            _sweep(field, *arrays, *frames, learn, scatter)
            return scatter

        scatter = np.sum(in_threads(sweep, chunks(len(self.power))), axis=0)
        self.share += np.float32(1e-3)
        self.share[-1] *= self._stray
        self.share /= self.share.sum(0)
        np.maximum(self.share[:-1], 0.003, out=self.share[:-1])
        return scatter

    def learn(self, field: Field, width: int) -> None:
        """One pass of EM on the field's corrections, averaging over `width` bins."""
        scatter = smooth_over_frequency(self.update(field, learn=True), width)
        scatter += np.float32(_INERTIA) * field.correction
        scatter *= 2 / (scatter[:, :1] + scatter[:, 1:2])
        scatter[:, :2] += np.float32(1e-5)
        field.correction[:] = scatter


@kernel
def _sweep(
    field: Field,
    products: Floats,
    weight: Floats,
    quiet: Floats,
    share: Floats,
    posterior: Floats,
    start: int,
    stop: int,
    learn: bool,
    scatter: Floats,
) -> None:
    n_sources, _, n_bins = posterior.shape
    covariance = np.empty((n_sources, 4, n_bins), np.float32)
    fit, total = np.empty((n_sources, n_bins), np.float32), np.empty(n_bins, np.float32)
    for t in range(start, stop):
        x = products[t]
        for f in range(n_bins):
            total[f] = 1e-30
        for k in range(n_sources):
            r, prior, last = covariance[k], share[k, t], np.float32(k == n_sources - 1)
            compose(field, k, t, t == start, r)
            for f in range(n_bins):
                diagonal = r[0, f] * r[1, f]
                det = max(diagonal - r[2, f] ** 2 - r[3, f] ** 2, np.float32(1e-6) * diagonal)
                size = r[1, f] * x[0, f] + r[0, f] * x[1, f]
                miss = size - np.float32(2) * (r[2, f] * x[2, f] + r[3, f] * x[3, f])
                inverse = np.float32(1) / max(miss, np.float32(3e-7) * size)
                fit[k, f] = det * inverse
                posterior[k, t, f] = (prior + last * quiet[t, f]) * det * inverse * inverse
            for f in range(n_bins):
                total[f] += posterior[k, t, f]
        for f in range(n_bins):
            total[f] = np.float32(1) / total[f]
        for k in range(n_sources):
            taken, steering = np.float32(0), field.steering[field.row[k, t]]
            for f in range(n_bins):
                posterior[k, t, f] *= total[f]
                taken += posterior[k, t, f] * weight[t, f]
            share[k, t] = taken
            if learn:
                for f in range(n_bins):
                    fit[k, f] *= (
                        posterior[k, t, f] * weight[t, f] / (steering[0, f] * steering[1, f])
                    )
                gather(field, k, t, x, fit[k], 1, scatter)

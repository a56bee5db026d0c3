"""A complex angular central Gaussian mixture model (cACGMM): each bin belongs to one source.

A source's share is the same at all frequencies of a frame, which is what keeps one talker in one
class from frequency to frequency. The background is the last class.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads, kernel
from casa.tracker.evidence.noise_floor import noise_floor
from casa.tracker.hermitian import Floats, outer_products, smooth_over_frequency
from casa.tracker.spatial.acoustics import Acoustics
from casa.tracker.spatial.covariances import SpatialCovariances, chunks, compose, gather
from casa.tracker.spatial.guide import Guide

_INERTIA = 0.3  # a node's present value counts as this many bins
_NOISY, _ABSENT = 0.7, 0.2


@dataclass(frozen=True, slots=True, eq=False)
class UnitBins:
    """A block's bins, each scaled to unit power: what the mixture model observes.

    Attributes
    ----------
    products : (n_frames, 4, n_bins)
        z z^H.
    power : (n_frames, n_bins)
        The mean of the ears, before scaling.
    floor : (n_bins,)
        The steady noise's part of that.
    weight, quiet : (n_frames, n_bins)
        How much a bin counts, and what it adds to the background's prior for not being speech.
    """

    acoustics: Acoustics
    guide: Guide
    products: Floats
    power: Floats
    floor: Floats
    weight: Floats
    quiet: Floats

    @classmethod
    def of(
        cls, spectra: NDArray[np.complex64], guide: Guide, acoustics: Acoustics, bandwidth_hz: float
    ) -> "UnitBins":
        """From (2, n_frames, n_bins) in the frames of `acoustics`."""
        products = outer_products(spectra)
        power = (products[:, 0] + products[:, 1]) / 2 + np.float32(1e-12)
        products /= power[:, None]
        products[:, :2] += np.float32(1e-6)
        floor = noise_floor(power)
        weight = power / (power + (acoustics.over_noise * floor + 1e-5))
        weight[:, acoustics.frames.frequencies_hz > 0.94 * bandwidth_hz] *= 0.01
        noisy = (1 - guide.speech) ** 2 / (guide.speech**2 + np.float32(0.05))
        return cls(
            acoustics, guide, products, power, floor, weight, (1 - weight) ** 2 + _NOISY * noisy
        )


@dataclass(frozen=True, slots=True, eq=False)
class ClassPosterior:
    """The result of an E step.

    Attributes
    ----------
    masks : (n_sources, n_frames, n_bins)
        The probability that the bin is the source's.
    shares : (n_sources, n_frames)
        The mixture weights that follow from them.
    scatter : (n_nodes, 4, n_bins)
        The M step's statistics, if they were asked for; otherwise zero.
    """

    masks: Floats
    shares: Floats
    scatter: Floats


def even_shares(bins: UnitBins, n_sources: int) -> Floats:
    """Mixture weights to start from, (n_sources, n_frames)."""
    shares = np.full((n_sources, len(bins.power)), 1 / n_sources, np.float32)
    return _with_priors(bins, shares)


def e_step(
    bins: UnitBins, spatial: SpatialCovariances, shares: Floats, *, scatter: bool = False
) -> ClassPosterior:
    """Share out the bins, given each source's covariances and (n_sources, n_frames) weights."""
    masks, shares = np.empty((len(shares), *bins.power.shape), np.float32), shares.copy()

    def sweep(frames: tuple[int, int]) -> Floats:
        sums = np.zeros_like(spatial.correction)
        arrays = bins.products, bins.weight, bins.quiet, shares, masks
        _sweep(spatial, *arrays, *frames, scatter, sums)
        return sums

    sums = np.sum(in_threads(sweep, chunks(len(bins.power))), axis=0)
    return ClassPosterior(masks, _with_priors(bins, shares + np.float32(1e-3)), sums)


def _with_priors(bins: UnitBins, shares: Floats) -> Floats:
    """A talker whom the first pass does not hear about now gets little."""
    shares[-1] *= bins.acoustics.background_prior
    shares[:-1] *= np.minimum(_ABSENT + 2 * bins.guide.present, 1)
    shares /= shares.sum(0)
    np.maximum(shares[:-1], 0.003, out=shares[:-1])
    return shares


def m_step(spatial: SpatialCovariances, scatter: Floats, width: int) -> SpatialCovariances:
    """Better corrections from an E step's scatter, averaged over `width` bins."""
    correction = smooth_over_frequency(scatter, width)
    correction += np.float32(_INERTIA) * spatial.correction
    correction *= 2 / (correction[:, :1] + correction[:, 1:2])
    correction[:, :2] += np.float32(1e-5)
    return spatial._replace(correction=correction)


@kernel
def _sweep(
    spatial: SpatialCovariances,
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
            compose(spatial, k, t, t == start, r)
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
            taken, steering = np.float32(0), spatial.steering[spatial.row[k, t]]
            for f in range(n_bins):
                posterior[k, t, f] *= total[f]
                taken += posterior[k, t, f] * weight[t, f]
            share[k, t] = taken
            if learn:
                for f in range(n_bins):
                    fit[k, f] *= (
                        posterior[k, t, f] * weight[t, f] / (steering[0, f] * steering[1, f])
                    )
                gather(spatial, k, t, x, fit[k], 1, scatter)

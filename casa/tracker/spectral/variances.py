"""Each source's variance in every bin, under the local Gaussian model. Voices come first."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.compute import in_threads, kernel
from casa.tracker.hermitian import TINY, Floats
from casa.tracker.spatial.acoustics import Acoustics
from casa.tracker.spatial.cacgmm import UnitBins
from casa.tracker.spatial.covariances import SpatialCovariances
from casa.tracker.spatial.guide import Guide
from casa.tracker.spatial.local_gaussian import SourcePosterior, infer, real_parts
from casa.tracker.spatial.spatial_fit import FittedDirections, SpatialFit

_CEILING = 2.0  # times the mixture's power, or sources in one direction would grow and cancel
_WIDE = 0.003
_NOISE_POWER = 1.3  # of the network's share, which errs on the side of noise
_WIDE_NOISE = 0.3
_PASSING_DEG = 5.0
_LEARNED, _PASSING = 0.45, 0.5  # how far nulls suffice if they are learned, and while talkers pass
_VOICE_HZ = (60, 85, 1000)  # the lowest pitch, a low one, and the top of most of the power
_MOST_RUMBLE = 3.0  # times the mean power there, that a talker keeps whole in a bin below
_DEPTHS_DB = (10.0, 17.0)
_CLEAN = (0.002, 0.004)  # the background's share of the power: negligible, and no longer so


@dataclass(frozen=True, slots=True, eq=False)
class MixtureBins:
    """A block's bins, as the local Gaussian model observes them.

    Attributes
    ----------
    parts : (n_frames, 4, n_bins)
        See `real_parts`.
    power, ceiling : (n_frames, n_bins)
        The mean of the ears, and the most that averaging may give one talker: no more than speech.
    noise : (n_frames, n_bins)
        What the speech network takes for noise.
    floor : (n_bins,)
        The steady noise's power.
    """

    acoustics: Acoustics
    guide: Guide
    parts: Floats
    power: Floats
    ceiling: Floats
    noise: Floats
    floor: Floats

    @classmethod
    def of(cls, spectra: NDArray[np.complex64], bins: UnitBins) -> "MixtureBins":
        power = bins.power + TINY
        ceiling = np.full_like(power, 1e30)
        _average(power * np.float32(_CEILING), 0.5, 0.0, ceiling, ceiling)
        noise = np.empty_like(power)
        _average(
            power * (1 - bins.guide.speech) ** np.float32(_NOISE_POWER),
            0.5,
            _WIDE_NOISE,
            ceiling,
            noise,
        )
        spoken = power * _CEILING * (bins.guide.speech + np.float32(1e-3))
        _average(spoken, 0.5, 0.0, ceiling, ceiling)
        return cls(
            bins.acoustics, bins.guide, real_parts(spectra), power, ceiling, noise, bins.floor
        )


@dataclass(frozen=True, slots=True, eq=False)
class GaussianFit:
    """The parameters and the posterior. `variance` is (n_sources, n_frames, n_bins)."""

    variance: Floats
    covariances: SpatialCovariances
    posterior: SourcePosterior

    @classmethod
    def of(
        cls, mixture: MixtureBins, covariances: SpatialCovariances, variance: Floats
    ) -> "GaussianFit":
        """Infer the sources."""
        return cls(variance, covariances, infer(mixture.parts, covariances, variance)[0])


def fit_from_masks(mixture: MixtureBins, spatial: SpatialFit) -> GaussianFit:
    """Give each source the power under its mask, and the background the network's noise."""
    variance = mixture.power * (spatial.classes.masks + np.float32(0.003))
    variance[-1] = mixture.noise
    return GaussianFit.of(mixture, spatial.covariances, variance)


def fit_by_averaging(
    mixture: MixtureBins, fit: GaussianFit, head_weight: float, passes: int
) -> GaussianFit:
    """Passes in which a variance becomes the local mean of the source's posterior power."""
    for _ in range(passes):
        expected = fit.posterior.expected
        variance = local_means(mixture, expected, len(expected) - 1)
        variance[-1] = _background(mixture, fit)
        fit = learning_pass(mixture, fit.covariances, variance, head_weight)
    return fit


def learning_pass(
    mixture: MixtureBins, covariances: SpatialCovariances, variance: Floats, head_weight: float
) -> GaussianFit:
    """Infer the sources, then improve the covariances: the talkers' as far as the head lets it."""
    posterior, better = infer(mixture.parts, covariances, variance, learn=True)
    talkers = better.correction[:-1]
    talkers *= np.float32(1 - head_weight)
    talkers += np.float32(head_weight) * covariances.correction[:-1]
    return GaussianFit(variance, better, posterior)


def without_rumble(mixture: MixtureBins, variance: Floats) -> Floats:
    """Under the pitch of voices, the background takes what is seldom speech, or outweighs it."""
    hz = mixture.acoustics.frames.frequencies_hz
    lowest, low_voice, top = np.searchsorted(hz, _VOICE_HZ)
    low, power = variance[:-1, :, :low_voice], mixture.power[:, :low_voice]
    spoken = (power * mixture.guide.speech[:, :low_voice]).sum(0) / power.sum(0)
    kept = np.tile(np.minimum(np.float32(1.1) * spoken, 1) ** 3, (len(low), 1, 1))
    most = _MOST_RUMBLE * variance[:-1, :, lowest:top].mean((1, 2), keepdims=True)
    kept[..., :lowest] *= np.minimum(most / low[..., :lowest].mean(1, keepdims=True), 1) ** 2
    result = variance.copy()
    result[:-1, :, :low_voice] = low * kept + TINY
    result[-1, :, :low_voice] += (low * (1 - kept)).sum(0)
    return result


def null_depth(mixture: MixtureBins, fit: GaussianFit) -> float:
    """How near the talkers' covariances are to rank one: 0 in a room or noise, 1 in free field."""
    band = slice(*np.searchsorted(mixture.acoustics.frames.frequencies_hz, [100, 3000]))
    left, right, real, imag = fit.covariances.correction[:-1, :, band].swapaxes(0, 1)
    if not left.size:
        return 0.0
    depth_db = -10 * np.log10(np.maximum(left * right - real**2 - imag**2, 1e-7)).mean()
    return float(np.interp(depth_db, _DEPTHS_DB, [0, 1]))


def determined(mixture: MixtureBins, fit: GaussianFit, directions: FittedDirections) -> Floats:
    """How far two ears can cancel every source, so that spectra add nothing: 0 to 1, a frame."""
    angles, power = directions.angles, fit.variance.mean((1, 2))
    clean = np.interp(power[-1] / power.sum(), _CLEAN, [1, 0]) * (1 - mixture.acoustics.room)
    moving = any(at.shape[1] > 1 for at in angles)
    learned = _LEARNED * null_depth(mixture, fit) * (not moving)
    few = (1, 1, max(directions.head_weight, learned), 0)[min(len(angles), 3)]
    result = np.full(len(mixture.power), few * clean, np.float32)
    if len(angles) == 2 and moving:
        result *= np.where(np.abs(angles[0][0] - angles[1][0]) > _PASSING_DEG, 1, _PASSING)
    return result


def local_means(mixture: MixtureBins, expected: Floats, count: int) -> Floats:
    """An array like `expected` whose first `count` sources hold their mean in and around each bin.

    The rest is left for the caller to fill.
    """
    means, side = np.empty_like(expected), mixture.acoustics.neighbour
    in_threads(
        lambda k: _average(expected[k], side, _WIDE, mixture.ceiling, means[k]), range(count)
    )
    return means


def _background(mixture: MixtureBins, fit: GaussianFit) -> Floats:
    """The network's noise, times the likeliest gain at each frequency, by a multiplicative update.

    The gain is at most 1, or the background would take the talkers' reverberation.
    """
    variance, posterior = fit.variance[-1], fit.posterior
    heard = (posterior.wiener[-1] / variance).mean(0)
    explained = np.maximum(1 + heard - (posterior.expected[-1] / variance).mean(0), 1e-6)
    gain = (variance / mixture.noise).mean(0) * heard / explained
    return mixture.noise * np.minimum(gain, 1) + TINY


@kernel
def _average(power: Floats, neighbour: float, wide: float, ceiling: Floats, out: Floats) -> None:
    """Smooth over 3 x 3 bins, and add a little of the long-term spectrum at the frame's level."""
    n_frames, n_bins = power.shape
    usual, row = np.zeros(n_bins, np.float32), np.zeros(n_bins + 2, np.float32)
    side, scale = np.float32(neighbour), np.float32(1 / (1 + 2 * neighbour) ** 2)
    for t in range(n_frames):
        for f in range(n_bins):
            usual[f] += power[t, f] + TINY
    for t in range(n_frames):
        before, now, after = power[max(t - 1, 0)], power[t], power[min(t + 1, n_frames - 1)]
        level = np.float32(0)
        for f in range(n_bins):
            row[f + 1] = now[f] + side * (before[f] + after[f])
            level += now[f] / usual[f]
        level *= np.float32(wide / n_bins)
        for f in range(n_bins):
            mean = scale * (row[f + 1] + side * (row[f] + row[f + 2]))
            out[t, f] = min(mean + level * usual[f], ceiling[t, f]) + TINY

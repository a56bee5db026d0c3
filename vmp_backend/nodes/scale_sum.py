"""The Gaussian scale sum node: a bin is circular complex normal, with variance sum(exp(s))."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vmp_backend.arrays import POWER_FLOOR, Floats
from vmp_backend.nodes.protocol import Gaussian, shares_and_total

_LOG_PI = math.log(math.pi)
_LONGEST_STEP = 2.0
_SOLO_STEPS = 4


def linear_form(totals: Floats) -> tuple[Floats, Floats]:
    """A frame's log likelihood under each total spectrum is `power @ slopes + offsets`.

    (n_spectra, n_bins) -> slopes (n_bins, n_spectra) and offsets (n_spectra,), less ln(pi) a bin.
    """
    return np.ascontiguousarray(-1 / totals.T), -np.log(totals).sum(axis=1)


def slope_and_curvature(share: Floats, surprise: Floats) -> tuple[Floats, Floats]:
    """Of the log message to one source, given the observed power over the total as `surprise`.

    The curvature is negated, so that it is positive at a peak.
    """
    slope = share * (surprise - 1)
    return slope, share * share * surprise - (1 - share) * slope


@dataclass(frozen=True, slots=True)
class ScaleSum:
    """The message to a source may have no peak, so a Gaussian is fitted to prior times message.

    If the bin itself is uncertain, add its variance to the observed power.
    """

    prior_strength: float = 10.0

    def observe(self, power: Floats) -> Floats:
        return power + POWER_FLOOR

    def predict(self, beliefs: Sequence[Gaussian]) -> Floats:
        """The variance of the message to the bin, whose mean is zero."""
        return shares_and_total(beliefs)[1]

    def update(
        self, observed: Floats, prior: Gaussian, mean: Floats, share: Floats, total: Floats
    ) -> Gaussian:
        slope, curvature = slope_and_curvature(share, observed / total)
        precision = prior.precision + np.maximum(curvature, 0)
        step = (slope - prior.precision * (mean - prior.mean)) / precision
        return Gaussian(mean + step.clip(-_LONGEST_STEP, _LONGEST_STEP), precision)

    def energy(self, observed: Floats, beliefs: Sequence[Gaussian]) -> Floats:
        """To second order in each source, where the curvature is positive."""
        shares, total = shares_and_total(beliefs)
        surprise = observed / total
        energy = _LOG_PI + np.log(total) + surprise
        for share, belief in zip(shares, beliefs, strict=True):
            curvature = slope_and_curvature(share, surprise)[1]
            energy = energy + np.maximum(curvature, 0) / (2 * belief.precision)
        return energy

    def solo(self, observed: Floats, prior: Gaussian) -> tuple[Floats, Floats, Floats]:
        start = (np.log(observed) + prior.precision * prior.mean) / (1 + prior.precision)
        belief, whole = Gaussian(start, prior.precision), np.ones((), np.float32)
        for _ in range(_SOLO_STEPS):
            belief = self.update(observed, prior, belief.mean, whole, np.exp(belief.mean))
        cost = self.energy(observed, [belief]) + np.log(belief.precision) / 2
        return belief.mean, 1 / belief.precision, cost

    def learn(self, mean_energy: float, count: int) -> Self:
        return self

    def divergence(self, earlier: Self) -> float:
        return 0.0

"""A coarse, joint look at all sources, at a cost that grows only in line with their number.

One source at a time meets a short list of what all the others may add up to.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vmp_backend.arrays import Floats, log_sum_exp, pieces, relative_likelihood
from vmp_backend.clustering import cluster_means, weighted_k_means
from vmp_backend.nodes import scale_sum

FLOOR = 1e-7
"""Of the mean power. It is added to what is observed and to what is expected."""

_TEMPER = 0.4  # Bands are neither independent nor modelled exactly.
_FRAMES_AT_ONCE = 16


@dataclass(frozen=True, slots=True, eq=False)
class CoarseMixture:
    """Spectra, (n_components, n_bands), with their probabilities, (n_components,)."""

    spectra: Floats
    weights: Floats

    def scaled(self, gain: Floats | float) -> "CoarseMixture":
        return CoarseMixture(self.spectra * gain, self.weights)

    def reduced(self, limit: int) -> "CoarseMixture":
        """Mixture reduction: with similar components joined, until at most `limit` are left."""
        if len(self.weights) <= limit:
            return self
        labels = weighted_k_means(np.log(self.spectra), self.weights, limit)
        weights = np.bincount(labels, self.weights).astype(np.float32)
        return CoarseMixture(cluster_means(self.spectra, labels, self.weights), weights)

    def plus(self, other: "CoarseMixture") -> "CoarseMixture":
        """Every sum of one of these and one of the others, with the latter varying fastest."""
        spectra = (self.spectra[:, None] + other.spectra).reshape(-1, self.spectra.shape[1])
        return CoarseMixture(spectra, np.outer(self.weights, other.weights).ravel())

    def log_joint(self, power: Floats) -> Floats:
        """(n_frames, n_bands) -> (n_frames, n_components)."""
        slopes, offsets = scale_sum.linear_form(self.spectra)
        return (_TEMPER * power) @ slopes + (_TEMPER * offsets + np.log(self.weights))

    def log_evidence(self, power: Floats) -> float:
        """Of all frames together."""
        return float(log_sum_exp(self.log_joint(power)).sum())


def sum_of_others(index: int, sources: Sequence[CoarseMixture], limit: int) -> CoarseMixture:
    """At most `limit` components for the sum of every source but one."""
    first, *others = (source.reduced(limit) for source in [*sources[:index], *sources[index + 1 :]])
    for other in others:
        first = first.plus(other).reduced(limit)
    return CoarseMixture(first.spectra + FLOOR, first.weights)


def component_evidence(power: Floats, own: CoarseMixture, rest: CoarseMixture) -> Floats:
    """The log likelihood of each own component, averaged over the rest: (n_frames, n_own)."""
    both = rest.plus(own)
    slopes, offsets = scale_sum.linear_form(both.spectra)
    evidence = np.empty((len(power), len(own.weights)), np.float32)
    for rows in pieces(len(power), _FRAMES_AT_ONCE):
        likelihood = relative_likelihood((_TEMPER * power[rows]) @ slopes + _TEMPER * offsets)
        evidence[rows] = rest.weights @ likelihood.reshape(-1, len(rest.weights), len(own.weights))
    return np.log(evidence)

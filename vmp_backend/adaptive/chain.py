"""Mixtures of spectra whose components follow one another as a Markov chain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vmp_backend.adaptive.kernels import predict_states
from vmp_backend.arrays import Floats, normalised, relative_likelihood, require

_BACK_OFF = 5.0  # Transitions that each state is given in proportion to the weights.
_SETTLED = 1e5  # So many transitions that smoothing no longer changes them.
_LEAST_CHANCE = 1e-9


@dataclass(frozen=True, eq=False)
class MarkovChain:
    """
    Attributes
    ----------
    weights : (n_states,)
        Each state's probability at the start.
    forward : (n_states, n_states)
        The probability that the column follows the row.
    """

    weights: Floats
    forward: Floats

    @staticmethod
    def of(weights: NDArray[np.floating], forward: NDArray[np.floating]) -> "MarkovChain":
        """From weights and rows of any scale. No transition is left impossible."""
        rows = np.maximum(forward / forward.sum(1, keepdims=True), _LEAST_CHANCE, dtype=np.float32)
        return MarkovChain((weights / weights.sum()).astype(np.float32), rows)

    @cached_property
    def transposed(self) -> Floats:
        """`forward.T`, with contiguous rows."""
        return self.forward.T.copy()

    @cached_property
    def backward(self) -> Floats:
        """The transitions in reverse time, for a chain that keeps its `weights`."""
        return np.ascontiguousarray(self.forward.T * self.weights / self.weights[:, None])


class Transitions(MarkovChain):
    """The chain that (n_states, n_states) `counts` give, smoothed so that nothing is impossible."""

    def __init__(self, counts: Floats) -> None:
        require("The table of counts", counts, 2 * counts.shape[:1], above=-1e-9)
        weights = normalised(counts.sum(axis=1) + 1)
        super().__init__(weights, normalised(counts + _BACK_OFF * weights))
        self.counts = counts


@dataclass(frozen=True, slots=True, eq=False)
class Chain:
    """Components, their order in time, and one source's habits.

    Attributes
    ----------
    spectra : (n_components, n_bands)
        Linear power.
    preference : (n_components,)
        How much likelier each component is for this source than it was in training.
    """

    spectra: Floats
    transitions: Transitions
    preference: Floats

    def __post_init__(self) -> None:
        size = len(self.weights)
        require("The preference", self.preference, (size,), above=1e-12)
        require("The table of spectra", self.spectra, (size, *self.spectra.shape[-1:]), above=1e-30)

    @classmethod
    def from_counts(cls, spectra: Floats, counts: Floats) -> "Chain":
        return cls(spectra, Transitions(counts), np.ones(len(spectra), np.float32))

    @property
    def weights(self) -> Floats:
        """Each component's probability in training."""
        return self.transitions.weights

    def filter(self, log_likelihood: Floats) -> Floats:
        """Each frame's posterior given the frames up to it: (n_frames, n_components) both."""
        return normalised(self._forward(self._preferred(log_likelihood)))

    def smooth(self, log_likelihood: Floats) -> Floats:
        """`filter` with hindsight: each frame's posterior given all frames."""
        likelihood = self._preferred(log_likelihood)
        future = predict_states(likelihood[::-1], self.transitions.backward, self.weights)[::-1]
        return normalised(self._forward(likelihood) * future / self.weights)

    def joined(self, other: "Chain", weight: float, switch: float) -> "Chain":
        """Both sets of components: the other's for `weight` of the time, left at rate `switch`."""
        own, theirs = (1 - weight) * self.weights, weight * other.weights
        across = switch * np.outer(self.weights, theirs)
        within_own = self.transitions.forward * (own - across.sum(axis=1))[:, None]
        within_theirs = other.transitions.forward * (theirs - across.sum(axis=0))[:, None]
        counts = _SETTLED * np.block([[within_own, across], [across.T, within_theirs]])
        preference = np.concatenate([self.preference, other.preference])
        return Chain(np.vstack([self.spectra, other.spectra]), Transitions(counts), preference)

    def _preferred(self, log_likelihood: Floats) -> Floats:
        return relative_likelihood(log_likelihood + np.log(self.preference))

    def _forward(self, likelihood: Floats) -> Floats:
        return likelihood * predict_states(likelihood, self.transitions.forward, self.weights)

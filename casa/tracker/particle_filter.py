"""The particle filter and its smoother, for a state made of two discrete parts.

A voice's spectral state is (level, codebook entry) and its directional state is (lateral angle,
polar angle). The filter is fully adapted: each particle's successors are weighted by the
observation before any is drawn, so none is wasted on a state that the frame rules out.
"""

from dataclasses import dataclass

import numpy as np

from casa.compute import kernel
from casa.particles.fastmath import fast_exp
from casa.particles.random import uniform
from casa.particles.selection import systematic
from casa.tracker.hermitian import Floats
from vmp_backend.adaptive.chain import MarkovChain

_LEAST_LOG = -30.0  # no observation rules a state out, and no product is a slow subnormal


@dataclass(frozen=True, slots=True, eq=False)
class FilterState:
    """What the filter carries from one frame to the next.

    Attributes
    ----------
    prediction : (n_outer, n_inner)
        Of the next frame's state, given all before it.
    frame
        The next frame's number, which its random draws depend on.
    """

    prediction: Floats
    frame: int


@dataclass(frozen=True, slots=True, eq=False)
class Filtered:
    """Each frame's state given the frames up to it, and given those before it.

    Both are (n_frames, n_outer, n_inner).
    """

    posterior: Floats
    prediction: Floats


@dataclass(frozen=True, slots=True, eq=False)
class ParticleFilter:
    """The two parts' chains, the number of particles, and the key of their random draws."""

    outer: MarkovChain
    inner: MarkovChain
    particles: int
    key: np.uint64

    def start(self) -> FilterState:
        return FilterState(np.outer(self.outer.weights, self.inner.weights).astype(np.float32), 0)

    def step(self, state: FilterState, log_likelihood: Floats) -> tuple[FilterState, Filtered]:
        """Take in any number of frames, (n_frames, n_outer, n_inner)."""
        n_frames, shape = len(log_likelihood), (len(self.outer.weights), len(self.inner.weights))
        if not log_likelihood.shape[1:] == state.prediction.shape == shape:
            raise ValueError(f"Shape {log_likelihood.shape} does not fit chains of {shape} states.")
        posterior = np.empty((n_frames, *shape), np.float32)
        prediction = np.empty((n_frames + 1, *shape), np.float32)
        prediction[0] = state.prediction
        relative = log_likelihood - log_likelihood.max((1, 2), keepdims=True)
        chains = self.outer.forward, self.inner.forward
        _forward(relative, *chains, self.particles, self.key, state.frame, prediction, posterior)
        after = FilterState(prediction[-1].copy(), state.frame + n_frames)
        return after, Filtered(posterior, prediction[:-1])

    def smooth(self, log_likelihood: Floats) -> Floats:
        """Each frame's posterior given all frames: one `step` over them, then a backward pass."""
        filtered = self.step(self.start(), log_likelihood)[1]
        chains = self.outer.transposed, self.inner.transposed
        _backward(filtered.prediction, *chains, self.particles, self.key, filtered.posterior)
        return filtered.posterior


@kernel
def _propagate(
    posterior: Floats,
    divisor: Floats,
    outer: Floats,
    inner: Floats,
    particles: int,
    offset: float,
    out: Floats,
) -> None:
    """Draw particles from `posterior` and add up their transitions, each over its `divisor`."""
    n_outer, n_inner = posterior.shape
    drawn = np.empty(particles, np.int32)
    systematic(posterior.reshape(-1), offset, drawn)
    moved, copies = np.zeros((n_outer, n_inner), np.float32), 0
    for particle in range(particles):
        copies += 1
        if particle + 1 < particles and drawn[particle + 1] == drawn[particle]:
            continue
        row, column = drawn[particle] // n_inner, drawn[particle] % n_inner
        weight, copies = np.float32(copies / particles) / divisor[row, column], 0
        for after in range(n_inner):
            moved[row, after] += weight * inner[column, after]
    for row in range(n_outer):
        for after in range(n_inner):
            out[row, after] = 0
        for before in range(n_outer):
            chance = outer[before, row]
            for after in range(n_inner):
                out[row, after] += chance * moved[before, after]


@kernel
def _multiply(first: Floats, second: Floats, out: Floats) -> None:
    """The product of two (n,) arrays, scaled to add up to 1."""
    total = np.float32(0)
    for state in range(len(out)):
        out[state] = first[state] * second[state]
        total += out[state]
    for state in range(len(out)):
        out[state] = max(out[state] / total, np.float32(1e-18))


@kernel
def _forward(
    log_likelihood: Floats,
    outer: Floats,
    inner: Floats,
    particles: int,
    key: np.uint64,
    first: int,
    prediction: Floats,
    posterior: Floats,
) -> None:
    ones = np.ones(posterior.shape[1:], np.float32)
    for t in range(len(posterior)):
        logs, now = log_likelihood[t].reshape(-1), posterior[t].reshape(-1)
        likelihood = np.empty_like(logs)
        for state in range(len(logs)):
            likelihood[state] = fast_exp(max(logs[state], np.float32(_LEAST_LOG)))
        _multiply(likelihood, prediction[t].reshape(-1), now)
        offset = uniform(key, 2 * (first + t + 1))
        _propagate(posterior[t], ones, outer, inner, particles, offset, prediction[t + 1])


@kernel
def _backward(
    prediction: Floats,
    outer: Floats,
    inner: Floats,
    particles: int,
    key: np.uint64,
    posterior: Floats,
) -> None:
    future, before = (
        np.empty(posterior.shape[1:], np.float32),
        np.empty(posterior[0].size, np.float32),
    )
    for t in range(len(posterior) - 1, 0, -1):
        offset = uniform(key, 2 * t + 1)
        _propagate(posterior[t], prediction[t], outer, inner, particles, offset, future)
        now = posterior[t - 1].reshape(-1)
        for state in range(len(now)):
            before[state] = now[state]
        _multiply(before, future.reshape(-1), now)

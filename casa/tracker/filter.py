"""The particle filter and its smoother, for a state made of two discrete parts.

A voice's spectral state is (level, codebook entry) and its directional state is (lateral angle,
polar angle). The filter is fully adapted: each particle's successors are weighted by the
observation before any is drawn, so none is wasted on a state that the frame rules out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.particles.fastmath import fast_exp
from casa.particles.random import uniform
from casa.particles.selection import systematic
from casa.tracker.hermitian import Floats

_LEAST_LOG = -30.0  # no observation rules a state out, and no product is a slow subnormal


class Chain(NamedTuple):
    """A Markov chain. `forward[i, j]` and `backward[j, i]` are the chance of going from i to j."""

    start: Floats
    forward: Floats
    backward: Floats

    @classmethod
    def of(cls, start: NDArray[np.floating], transitions: NDArray[np.floating]) -> "Chain":
        """From weights of any scale, (n,) and (n, n)."""
        forward = np.maximum(
            transitions / transitions.sum(1, keepdims=True), 1e-9, dtype=np.float32
        )
        return cls((start / start.sum()).astype(np.float32), forward, forward.T.copy())


def filter_forward(
    log_likelihood: Floats, outer: Chain, inner: Chain, particles: int, key: np.uint64
) -> tuple[Floats, Floats]:
    """Each frame's belief given the frames so far, and its prediction from the frame before.

    All three arrays are (n_frames, n_outer, n_inner).
    """
    belief, prediction = np.empty_like(log_likelihood), np.empty_like(log_likelihood)
    prediction[0] = outer.start[:, None] * inner.start
    relative = log_likelihood - log_likelihood.max((1, 2), keepdims=True)
    _forward(relative, outer.forward, inner.forward, particles, key, prediction, belief)
    return belief, prediction


def smooth(
    log_likelihood: Floats, outer: Chain, inner: Chain, particles: int, key: np.uint64
) -> Floats:
    """Each frame's belief given all frames, (n_frames, n_outer, n_inner)."""
    belief, prediction = filter_forward(log_likelihood, outer, inner, particles, key)
    _backward(prediction, outer.backward, inner.backward, particles, key, belief)
    return belief


@kernel
def _propagate(
    belief: Floats,
    divisor: Floats,
    outer: Floats,
    inner: Floats,
    particles: int,
    offset: float,
    out: Floats,
) -> None:
    """Draw particles from `belief` and add up their transitions, each over its `divisor`."""
    n_outer, n_inner = belief.shape
    drawn = np.empty(particles, np.int32)
    systematic(belief.reshape(-1), offset, drawn)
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
    prediction: Floats,
    belief: Floats,
) -> None:
    ones = np.ones(belief.shape[1:], np.float32)
    for t in range(len(belief)):
        if t > 0:
            offset = uniform(key, 2 * t)
            _propagate(belief[t - 1], ones, outer, inner, particles, offset, prediction[t])
        logs, now = log_likelihood[t].reshape(-1), belief[t].reshape(-1)
        likelihood = np.empty_like(logs)
        for state in range(len(logs)):
            likelihood[state] = fast_exp(max(logs[state], np.float32(_LEAST_LOG)))
        _multiply(likelihood, prediction[t].reshape(-1), now)


@kernel
def _backward(
    prediction: Floats, outer: Floats, inner: Floats, particles: int, key: np.uint64, belief: Floats
) -> None:
    future, before = np.empty(belief.shape[1:], np.float32), np.empty(belief[0].size, np.float32)
    for t in range(len(belief) - 1, 0, -1):
        offset = uniform(key, 2 * t + 1)
        _propagate(belief[t], prediction[t], outer, inner, particles, offset, future)
        now = belief[t - 1].reshape(-1)
        for state in range(len(now)):
            before[state] = now[state]
        _multiply(before, future.reshape(-1), now)

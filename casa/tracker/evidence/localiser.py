"""From which lateral angles somebody is speaking.

A causal network reads the direction maps, with the same weights at every angle.
`scripts/models/train_localiser.py` trains it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.models.networks import Floats, Memory, dense, lstm, rectified, sigmoid, with_neighbours
from casa.models.weights import Weights, load_weights
from casa.tracker.evidence.direction_map import ANGLES_DEG, INPUTS

MODEL_PATH = Path(__file__).with_name("localiser.npz")
LAG_STEPS = 4
MOST_AT_ONCE = 4

_LEAST_MASS = 0.15
_CELL_DEG = np.gradient(ANGLES_DEG)


class Heard(NamedTuple):
    """Probabilities for each step and angle.

    Attributes
    ----------
    now, earlier : (n_steps, n_angles)
        That a talker speaks from that cell in this step, and that one did `LAG_STEPS` before.
    own : (n_steps, n_angles)
        That such a talker is the wearer.
    """

    now: Floats
    earlier: Floats
    own: Floats


class Peaks(NamedTuple):
    """The talkers that each step seems to hold, strongest first, all (n_steps, MOST_AT_ONCE).

    `mass` is the expected number of talkers under a peak, and 0 where there is no peak.
    """

    mass: Floats
    lateral_deg: Floats
    variance: Floats
    own: Floats


LocaliserState = tuple[Memory | None, Memory | None]


@cache
def built_in() -> Weights:
    return load_weights(MODEL_PATH, INPUTS)


def localise(state: LocaliserState, maps: Floats, weights: Weights) -> tuple[LocaliserState, Heard]:
    """Advance by (n_steps, n_angles, n_inputs)."""
    near = rectified(dense(weights, "near", with_neighbours(maps, 1)) + weights["place"])
    first, early = lstm(weights, "first", near, state[0])
    gist = dense(weights, "gist", first).reshape(len(maps), -1)
    far = dense(weights, "spread", rectified(dense(weights, "gather", gist)))
    parts = [with_neighbours(first, 2), near, far.reshape(*near.shape[:2], -1)]
    mixed = dense(weights, "mix", np.concatenate(parts, axis=2))
    mixed = rectified(mixed + dense(weights, "rival", first.max(1, keepdims=True)))
    second, late = lstm(weights, "second", mixed, state[1])
    hidden = dense(weights, "join", with_neighbours(np.concatenate([mixed, second], axis=2), 1))
    return (early, late), Heard(
        *np.moveaxis(sigmoid(dense(weights, "out", rectified(hidden))), 2, 0)
    )


def find_peaks(chance: Floats, own: Floats) -> Peaks:
    """Cut (n_steps, n_angles) probabilities at their valleys, and describe the heaviest hills."""
    n_steps, n_angles = chance.shape
    rising = np.diff(chance, axis=1, prepend=-1) > 0
    starts = rising & ~np.roll(rising, 1, axis=1)
    starts[:, 0] = True
    hill = np.cumsum(starts, axis=1) - 1 + n_angles * np.arange(n_steps)[:, None]

    def total(values: NDArray[np.floating]) -> NDArray[np.number]:
        return np.bincount(hill.ravel(), values.ravel(), chance.size).reshape(chance.shape)

    mass = total(chance)
    chosen = np.argsort(-mass, axis=1, kind="stable")[:, :MOST_AT_ONCE]
    # Squared weights keep a hill's long skirts from pulling it aside.
    weight = chance.astype(float) ** 2 + 1e-12
    sums = [total(weight * each) for each in (1, ANGLES_DEG, ANGLES_DEG**2, own, _CELL_DEG)]
    mass, size, *moments = (np.take_along_axis(each, chosen, axis=1) for each in (mass, *sums))
    lateral, square, owned, cell = (each / (size + 1e-30) for each in moments)
    variance = 2 * (square - lateral**2) + 0.1 * cell**2
    return Peaks(*np.array([mass * (mass >= _LEAST_MASS), lateral, variance, owned], np.float32))

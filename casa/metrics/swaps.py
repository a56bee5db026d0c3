"""Whether each talker stays in one stem."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from casa.metrics.activity import SPEAKING, windows
from casa.metrics.products import Products

WINDOW_S = 0.5
LEAST_WINDOWS = 2
_CLEAR_LEAD = 2.0
_LOUD = 0.1  # of a talker's mean power


def count_swaps(products: Products) -> int:
    """How often a talker moves to another stem and stays there for a second of its speech.

    A stem holds a talker, in a window, if it has twice as much of it as any other stem. Two talkers
    who trade stems count as two swaps.
    """
    if len(products.cross) < 2:
        return 0
    size, swaps = round(WINDOW_S / products.step_s), 0
    for talker, step_energy in enumerate(products.image_energy):
        energy = windows(step_energy, size)
        shares = np.abs(windows(products.cross[:, talker].T, size))
        second, first = np.sort(shares)[:, -2:].T
        held = (energy > SPEAKING * energy.mean()) & (first > _CLEAR_LEAD * second)
        holders = shares.argmax(1)[held]
        stays = [stem for stem, run in groupby(holders) if len(list(run)) >= LEAST_WINDOWS]
        swaps += int(np.count_nonzero(np.diff(stays)))
    return swaps


def wrong_stem_share(products: Products, order: Sequence[int | None]) -> float:
    """The share of the steps of speech in which another stem holds most of the loudest talker.

    `order` is each talker's own stem. All speech of a talker who has none is in the wrong stem.
    """
    if not len(products.cross):
        return 1.0
    energy = products.image_energy
    loudest = energy.argmax(0)
    speech = np.flatnonzero(energy.max(0) > _LOUD * energy.mean(1)[loudest])
    holder = products.cross[:, loudest[speech], speech].argmax(0)
    own = np.array([-1 if stem is None else stem for stem in order])
    return float(np.mean(holder != own[loudest[speech]]))

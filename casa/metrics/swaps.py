"""Whether each talker stays in one stem."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from casa.metrics.activity import SPEAKING, windows
from casa.metrics.sdr import Audio

WINDOW_S = 0.5
LEAST_WINDOWS = 2
_CLEAR_LEAD = 2.0


def count_swaps(stems: Sequence[Audio], images: Sequence[Audio], rate: int) -> int:
    """How often a talker moves to another stem and stays there for a second of its speech.

    A stem holds a talker, in a window, if it has twice as much of it as any other stem. Two talkers
    who trade stems count as two swaps.
    """
    if len(stems) < 2:
        return 0
    size, swaps = round(WINDOW_S * rate), 0
    for image in images:
        image = image.astype(np.float64)
        energy = windows((image * image).sum(0), size)
        shares = np.abs([windows((stem * image).sum(0), size) for stem in stems])
        second, first = np.sort(shares, axis=0)[-2:]
        held = (energy > SPEAKING * energy.mean()) & (first > _CLEAR_LEAD * second)
        holders = shares.argmax(0)[held]
        stays = [stem for stem, run in groupby(holders) if len(list(run)) >= LEAST_WINDOWS]
        swaps += int(np.count_nonzero(np.diff(stays)))
    return swaps

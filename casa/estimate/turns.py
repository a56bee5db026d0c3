"""Who spoke when."""

import numpy as np
from numpy.typing import NDArray

from casa.estimate.types import Tracks

Turns = dict[str, NDArray[np.float64]]
"""For each talker's stem, (n_turns, 2): a start and a stop in seconds, in time order."""

SPEAKING = 0.5
"""A talker speaks while `activity` is above this."""


def find_turns(tracks: Tracks, duration_s: float) -> Turns:
    """The runs of frames in which each talker speaks, to the millisecond, with no smoothing.

    A frame lasts until halfway to the next one.
    """
    time_s = np.pad(np.asarray(tracks.time_s, float), 1, "reflect", reflect_type="odd")
    edges_s = np.round((time_s[:-1] + time_s[1:]) / 2, 3).clip(0, duration_s * 1000 // 1 / 1000)
    turns = {}
    for name, activity in zip(tracks.stems, tracks.activity, strict=True):
        changes = np.flatnonzero(np.diff(activity > SPEAKING, prepend=False, append=False))
        spans = edges_s[changes].reshape(-1, 2)
        turns[name] = spans[spans[:, 0] < spans[:, 1]]
    return turns

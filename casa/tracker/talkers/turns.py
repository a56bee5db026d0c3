"""Cut a path where it hops. One path can cover talkers who take turns, by moving in each pause."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from casa.tracker.hermitian import Floats
from casa.tracker.talkers.lookahead import Lead, Path
from casa.tracker.talkers.paths import WALKING
from casa.tracker.talkers.voiceprint import is_voiced, voicing

_HEARD, _ON_PEAK = 0.25, 0.7
_HOP_DEG = 10.0  # the longest move in silence that needs no explanation
_PACE_STEPS = 12
_SURELY_VOICED = 0.12
_LEAST_GAIN, _GHOST_GAIN = 1.0, 0.08  # for a turn, and for each step at which it is heard


@dataclass(frozen=True, eq=False)
class Turn:
    """The steps `first` to `last` of a path, over which it follows one source.

    Attributes
    ----------
    path, heard : (n_steps,)
        For the whole block. `heard` is from 0 to 1.
    gain
        What the turn adds to the other paths, in steps of clear speech.
    """

    path: Path
    heard: Floats
    first: int
    last: int
    voiceprint: Floats
    gain: float

    @property
    def claim(self) -> float:
        """To be a talker's. A noise that sounds under a voice can seem a little voiced."""
        return min(voicing(self.voiceprint) / _SURELY_VOICED, 1.0) * max(self.gain, 1.0) ** 0.25

    @cached_property
    def pace(self) -> float:
        """Its typical speed, in degrees a step."""
        places = np.sort(self.path[self.first : self.last + 1])
        middle = places[len(places) // 4 : len(places) - len(places) // 4]
        return float(middle[-1] - middle[0]) / max(len(middle), _PACE_STEPS)


def whole_turn(lead: Lead, prints: Floats, gains: Floats) -> Turn:
    """The path uncut, from each step's part in its voice print and its gain."""
    return Turn(lead.path, lead.heard, 0, len(gains) - 1, prints.sum(0), float(gains.sum()))


def cut_turns(lead: Lead, prints: Floats, gains: Floats, others: list[Lead]) -> list[Turn]:
    """The path's turns, without those that are slight or have no pitch."""
    path, heard = lead.path, lead.heard
    # On its way to the next talker a path passes over side lobes, and that is not hearing one.
    solid = heard * (heard >= _ON_PEAK * lead.support.max(1))
    steps = np.flatnonzero(solid >= min(_HEARD, solid.max()))
    hops = [
        k
        for k in range(1, len(steps))
        if _hops(path, steps[:k], steps[k:])
        and not any(_moves_along(other, path, steps[k - 1], steps[k]) for other in others)
    ]
    turns, clear = [], []
    for start, stop in pairwise([0, *hops, len(steps)]):
        first, last = int(steps[start]), int(steps[stop - 1])
        span = slice(first, last + 1)
        turn = Turn(path, heard, first, last, prints[span].sum(0), float(gains[span].sum()))
        turns.append(turn)
        least = max(_LEAST_GAIN, _GHOST_GAIN * (stop - start))
        if turn.gain > least and is_voiced(turn.voiceprint, len(path)):
            clear.append(turn)
    return clear or [max(turns, key=lambda turn: turn.gain)]


def _moves_along(other: Lead, path: Path, start: int, stop: int) -> bool:
    """Whether another talker moves as far the same way: then the listener's head has turned."""
    heard = np.flatnonzero(other.heard > _HEARD)
    before = heard[(heard <= start) & (heard > start - _PACE_STEPS)]
    after = heard[(heard >= stop) & (heard < stop + _PACE_STEPS)]
    if not (len(before) and len(after)):
        return False
    move, theirs = path[stop] - path[start], other.path[after[-1]] - other.path[before[0]]
    return bool(theirs / move > 0.7)


def _hops(path: Path, before: NDArray[np.intp], after: NDArray[np.intp]) -> bool:
    """Whether the move between two heard steps is more than the speed on either side explains."""
    move, gap = path[after[0]] - path[before[-1]], after[0] - before[-1]
    if abs(move) <= _HOP_DEG or gap == 1:
        return False
    for side in (before[before > before[-1] - _PACE_STEPS], after[after < after[0] + _PACE_STEPS]):
        if len(side) > 2:
            speeds = np.diff(path[side]) / np.diff(side)
            speed = np.clip(np.median(speeds), -WALKING, WALKING)
            if speed * move > 0 and abs(move) <= _HOP_DEG + 1.5 * abs(speed) * gap:
                return False
    return True

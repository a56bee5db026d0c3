"""Whose each turn is, over the whole recording, by where it comes from and how it sounds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.tracker.evidence.cues import STEP_S
from casa.tracker.hermitian import Floats
from casa.tracker.spatial.hrtf_model import LATERAL_DEG
from casa.tracker.talkers.talker_count import MOST_VOICES, Survey
from casa.tracker.talkers.trajectories import Trajectories, Trajectory
from casa.tracker.talkers.turns import Turn
from casa.tracker.talkers.voiceprint import likeness

_BEAM = 12  # assignments kept open
_NEAR_DEG, _DRIFT_DEG_A_S, _FAR_DEG = 4.0, 1.0, 7.0  # how far a still talker seems to move unheard
_SAME_VOICE = 4.0
_NEWCOMER, _EXPECTED_NEWCOMER = 4.0, 2.0  # the cost of a voice not heard before
_NOBODY, _UNCLAIMED = -1, 8.0  # a turn that no voice can take is left to the background
_MOST_NOISES, _APART_DEG = 2, 10
_AT_ONCE = 8.0
_ALL_FOUND = 2.0  # the worth of having as many voices as the user said
_LEAST_GAIN = 2.0  # times the root of the number of blocks, since each may show a phantom


class _Voice(NamedTuple):
    voiceprint: Floats
    latest: Turn
    start_s: float  # of the latest turn's block


class _Assignment(NamedTuple):
    cost: float
    voices: tuple[_Voice, ...]
    choice: int  # for the latest turn
    earlier: "_Assignment | None"


def link(
    surveys: list[list[Survey]], starts_s: list[float], voices: int | None
) -> list[Trajectories]:
    """Name the talkers of every block, in the order in which they first speak.

    If fewer are found than `voices` and most blocks need paths for them all, the rest are taken to
    be hidden behind them, and every block gets more paths. In a conversation they are taken to be
    silent.
    """
    for missing in range(MOST_VOICES + 2):
        chosen = [options[min(missing, len(options) - 1)] for options in surveys]
        turns = [
            (block, turn)
            for block, each in enumerate(chosen)
            for turn in sorted(each.turns, key=lambda turn: turn.first)
        ]
        owners = _assign([(turn, starts_s[block]) for block, turn in turns], voices)
        found = len(set(owners) - {_NOBODY})
        paths = np.median([len({id(turn.path) for turn in each.turns}) for each in chosen])
        if found >= (voices or 0) or (len(surveys) > 1 and paths < found):
            break
    gains = np.zeros(found + 1)
    np.add.at(gains, owners, [turn.gain for _, turn in turns])
    least = -np.inf if voices else _LEAST_GAIN * (len(surveys) - 0.5) ** 0.5
    kept = np.flatnonzero(gains[:-1] >= least).tolist()
    owned: list[dict[int, list[Turn]]] = [{} for _ in surveys]
    noises = [list(each.noises) for each in chosen]
    for (block, turn), owner in zip(turns, owners, strict=True):
        if owner in kept:
            owned[block].setdefault(kept.index(owner), []).append(turn)
        elif turn.gain > _LEAST_GAIN:
            noises[block].append(turn)
    return [
        _trajectories(each.time_s, block, rest)
        for each, block, rest in zip(chosen, owned, noises, strict=True)
    ]


def _trajectories(
    time_s: NDArray[np.float64], owned: dict[int, list[Turn]], rest: list[Turn]
) -> Trajectories:
    """What is left over next to a talker is likely part of that talker, so it gets no source."""
    talkers = {voice: _trajectory(owned[voice]) for voice in sorted(owned)}
    routes = [_trajectory([turn]) for turn in sorted(rest, key=lambda turn: -turn.gain)]
    noises = [
        route
        for route in routes
        if all(
            np.median(np.abs(route.lateral_deg - each.lateral_deg)) > _APART_DEG
            for each in talkers.values()
        )
    ]
    return Trajectories(time_s, talkers, noises[:_MOST_NOISES])


def _assign(turns: list[tuple[Turn, float]], voices: int | None) -> list[int]:
    """Each turn's voice, or `_NOBODY`, by a beam search."""
    beam = [_Assignment(0.0, (), 0, None)]
    for turn, start_s in turns:
        options = [each for before in beam for each in _extend(before, turn, start_s, voices)]
        options.sort(key=lambda option: option.cost)
        # Of assignments that leave the voices in the same places, only the best can win.
        distinct = {
            frozenset(voice.latest for voice in each.voices): each for each in options[::-1]
        }
        beam = sorted(distinct.values(), key=lambda option: option.cost)[:_BEAM]
    best = min(beam, key=lambda each: each.cost - _ALL_FOUND * (len(each.voices) == voices))
    owners = []
    while best.earlier:
        owners.append(best.choice)
        best = best.earlier
    return owners[::-1]


def _extend(
    before: _Assignment, turn: Turn, start_s: float, voices: int | None
) -> Iterator[_Assignment]:
    known = before.voices
    yield _Assignment(before.cost + _NEWCOMER + _UNCLAIMED * turn.claim, known, _NOBODY, before)
    for index, voice in enumerate(known):
        now = _Voice(voice.voiceprint + turn.voiceprint, turn, start_s)
        cost = before.cost + _cost(voice, turn, start_s)
        yield _Assignment(cost, (*known[:index], now, *known[index + 1 :]), index, before)
    if len(known) < (voices or MOST_VOICES):
        cost = before.cost + (_EXPECTED_NEWCOMER if voices else _NEWCOMER)
        yield _Assignment(
            cost, (*known, _Voice(turn.voiceprint, turn, start_s)), len(known), before
        )


def _cost(voice: _Voice, turn: Turn, start_s: float) -> float:
    latest = voice.latest
    ended = latest.last - (start_s - voice.start_s) / STEP_S  # in steps of this turn's block
    if start_s == voice.start_s and turn.first <= ended:
        return _AT_ONCE + ended - turn.first  # nobody speaks from two places at once
    step = int(np.clip(ended, turn.first, turn.last))
    gap = max(step - ended, 0)
    usual = min(_NEAR_DEG + _DRIFT_DEG_A_S * STEP_S * gap, _FAR_DEG)
    usual += min(max(latest.pace, turn.pace) * gap, 25.0)
    moved = np.log1p(((turn.path[step] - latest.path[latest.last]) / usual) ** 2)
    return float(1.5 * moved - _SAME_VOICE * likeness(voice.voiceprint, turn.voiceprint))


def _trajectory(turns: list[Turn]) -> Trajectory:
    """One voice's turns, joined by straight lines."""
    path, heard = np.full(len(turns[0].path), -1), np.zeros_like(turns[0].heard)
    for turn in turns:
        span = slice(turn.first, turn.last + 1)
        path[span], heard[span] = turn.path[span], turn.heard[span]
    known = np.flatnonzero(path >= 0)
    cells = np.interp(np.arange(len(path)), known, path[known]).round().astype(np.intp)
    return Trajectory(LATERAL_DEG[cells], heard)

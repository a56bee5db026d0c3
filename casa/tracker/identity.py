"""Which talker of one block is which talker of the next, by where they are and how they sound."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from casa.tracker.counting import MOST_VOICES, Sighting, Survey
from casa.tracker.cues import STEP_S
from casa.tracker.hermitian import Floats
from casa.tracker.voiceprint import likeness

_NEAR_DEG, _DRIFT_DEG_A_S, _FAR_DEG = 5.0, 3.0, 12.0  # how far a talker usually moves unheard
_SAME_VOICE = 4.0
_NEWCOMER = 3.5  # the cost of a voice not heard before
_LEAST_GAIN = 2.0  # times the root of the number of blocks, since each may show a phantom


@dataclass(frozen=True, slots=True, eq=False)
class Cast:
    """The sources of one block. Talkers go by their index in the whole recording, in order."""

    talkers: dict[int, Sighting]
    noises: list[Sighting]


@dataclass(frozen=True, slots=True, eq=False)
class _Known:
    voiceprint: Floats
    gain: float
    last_cell: float
    last_heard_s: float


def link(surveys: list[list[Survey]], starts_s: list[float], voices: int | None) -> list[Cast]:
    """Name the talkers of every block, in the order in which they first speak.

    If fewer are found than `voices`, the rest are taken to be hard to tell from the others, and
    every block gets that many more.
    """
    for missing in range(MOST_VOICES + 1):
        chosen = [options[min(missing, len(options) - 1)] for options in surveys]
        named, known = _follow([each.talkers for each in chosen], starts_s, voices or MOST_VOICES)
        if len(known) >= (voices or 0):
            break
    least = -np.inf if voices else _LEAST_GAIN * (len(surveys) - 1) ** 0.5
    kept = [index for index, voice in enumerate(known) if voice.gain >= least]
    return [
        Cast({new: block[old] for new, old in enumerate(kept) if old in block}, each.noises)
        for block, each in zip(named, chosen, strict=True)
    ]


def _follow(
    blocks: list[list[Sighting]], starts_s: list[float], most: int
) -> tuple[list[dict[int, Sighting]], list[_Known]]:
    known: list[_Known] = []
    casts = []
    for block, start_s in zip(blocks, starts_s, strict=True):
        sightings = sorted(block, key=lambda sighting: _span(sighting)[0])
        costs = np.full((len(sightings), most), _NEWCOMER)
        for row, sighting in enumerate(sightings):
            costs[row, : len(known)] = [_cost(voice, sighting, start_s) for voice in known]
        # Ties go to the first order, so newcomers take the next free indices in turn.
        orders = np.array(list(permutations(range(most), len(sightings))), np.intp)
        order = orders[costs[np.arange(len(sightings)), orders].sum(1).argmin()].tolist()
        casts.append(dict(sorted(zip(order, sightings, strict=True), key=lambda pair: pair[0])))
        for index, sighting in casts[-1].items():
            last = _span(sighting)[1]
            voiceprint, gain = sighting.voiceprint, sighting.gain
            if index < len(known):
                voiceprint, gain = voiceprint + known[index].voiceprint, gain + known[index].gain
            voice = _Known(voiceprint, gain, sighting.path[last], start_s + last * STEP_S)
            known[index : index + 1] = [voice]
    return casts, known


def _span(sighting: Sighting) -> tuple[int, int]:
    """The first and the last step at which a talker is clearly heard."""
    lasting = np.convolve(sighting.heard, np.ones(3), "full")[1:-1]
    clear = np.flatnonzero(lasting >= 0.4 * lasting.max())
    return int(clear[0]), int(clear[-1])


def _cost(voice: _Known, sighting: Sighting, start_s: float) -> float:
    step = max(_span(sighting)[0], round((voice.last_heard_s - start_s) / STEP_S))
    step = min(step, len(sighting.path) - 1)
    unheard_s = max(start_s + step * STEP_S - voice.last_heard_s, 0)
    usual = min(_NEAR_DEG + _DRIFT_DEG_A_S * unheard_s, _FAR_DEG)
    moved = np.log1p(((sighting.path[step] - voice.last_cell) / usual) ** 2)
    return float(1.5 * moved - _SAME_VOICE * likeness(voice.voiceprint, sighting.voiceprint))

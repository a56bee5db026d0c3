"""Giving people their names, from a few seconds of each that were recorded elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # Its parts load when first used, and most runs enrol nobody.
from numpy.typing import NDArray

from casa.estimate.types import voice_name
from casa.tracker.evidence.voice import VoiceModel
from casa.tracker.hermitian import Angles, Floats
from casa.tracker.talkers.diarisation import Diarisation

_COUNTED_RIGHT = 3.0  # log odds that the tracker found as many talkers as there are


def enrol(model: VoiceModel, frames: Floats, clarity: Floats) -> Angles:
    """The voice statistics of one person's `talker_frames`."""
    weight, voice = (
        each.sum(0, keepdims=True, dtype=float) for each in model.embed(frames, clarity)
    )
    return model.statistics(weight, voice)[0]


def recognise(
    model: VoiceModel,
    people: Mapping[str, Angles],
    voices: Angles,
    *,
    sure: bool = False,
    others: int | None = None,
) -> dict[str, int]:
    """Which of the talkers' `voices` is each person's. Unless all are `sure` to be there, a person
    whom no talker is like enough gets none. The number of `others` hints at how many are there."""
    if not people:
        return {}
    odds = np.zeros((len(people), len(voices)))
    for row, person in zip(odds, people.values(), strict=True):
        row[:] = [model.same_person(person, voice) for voice in voices]
    odds -= np.log(max(len(voices), 1))  # To be absent is as likely as to be any of these.
    if others is not None and not sure:
        unnamed = len(voices) - len(recognise(model, people, voices))
        odds += _COUNTED_RIGHT * np.sign(unnamed - others)
    best = scipy.optimize.linear_sum_assignment(odds if sure else odds.clip(0), maximize=True)
    pairs = zip(*best, strict=True)
    return {
        list(people)[row]: int(talker) for row, talker in pairs if sure or odds[row, talker] > 0
    }


def named(found: Diarisation, people: Mapping[str, int | None], voices: int) -> Diarisation:
    """At least `voices` unnamed talkers, then the people. Whoever was not found is silent."""
    rows: list[int | None] = [row for row in range(len(found.names)) if row not in people.values()]
    rows += [None] * (voices - len(rows))
    names = (*map(voice_name, range(len(rows))), *people)
    order = [len(found.names) if row is None else row for row in (*rows, *people.values())]

    def arranged(values: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])[order]

    wearer = found.wearer and names[order.index(found.names.index(found.wearer))]
    return replace(
        found,
        lateral_deg=arranged(found.lateral_deg),
        activity=arranged(found.activity),
        names=names,
        wearer=wearer,
    )

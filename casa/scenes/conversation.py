"""Who speaks when: turns, gaps, overlaps and interjections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from casa.audio.samples import Samples
from casa.filterbanks.protocol import RATE
from casa.metrics.products import step_energy
from casa.scenes.sounds import Edited, Excerpt, Looped
from casa.scenes.toml_table import Number

SHORTEST_TURN_S = 0.3
_FRAME = RATE // 100
_QUIET = 0.03  # of the speech's mean power
_EARLIEST_CUT = 0.7  # of the length that was drawn
_INTERJECTION_DB = -4.0


@dataclass(frozen=True, slots=True)
class Habits:
    """How a group talks. Each `Number` is drawn anew for every turn.

    Attributes
    ----------
    overlap
        The share of turns that begin `overlap_s` before the last one ends, and not `gap_s` after.
    level_spread_db
        Standard deviation of a talker's level from turn to turn.
    """

    turn_s: Number = Number(((1.0, 3.0), (2.0, 6.0), (4.0, 14.0)))  # noqa: RUF009
    gap_s: Number = Number(((0.05, 0.4), (0.1, 0.7), (0.3, 1.8)))  # noqa: RUF009
    overlap: float = 0.25
    overlap_s: Number = Number(((0.1, 1.2),))  # noqa: RUF009
    interjections_per_min: float = 5.0
    interjection_s: Number = Number(((0.3, 0.9),))  # noqa: RUF009
    level_spread_db: float = 2.0


class Script:
    """A person's speech as a loop, handed out in excerpts that begin and end in quiet."""

    def __init__(self, speech: Samples, rng: np.random.Generator) -> None:
        n_frames = speech.n_samples // _FRAME
        self.loop = Looped(Edited(speech, [Excerpt(0, 0, n_frames * _FRAME)]))
        self._energy = np.convolve(step_energy(speech, _FRAME)[:n_frames], np.ones(5), "same")
        self._loud = self._energy >= _QUIET * self._energy.mean()
        self._frame = int(rng.integers(n_frames))
        self.take(1.0)  # to a pause

    def take(self, longest_s: float) -> tuple[int, int]:
        """The first sample and the length of what the person says next."""
        while not self._loud[self._frame % len(self._loud)]:
            self._frame += 1
        first, longest = self._frame, max(int(longest_s * RATE / _FRAME), 2)
        frames = np.arange(first, first + longest) % len(self._loud)
        earliest = int(_EARLIEST_CUT * longest)
        cut = earliest + int(self._energy[frames[earliest:]].argmin())
        self._frame += cut
        return first * _FRAME, (int(np.flatnonzero(self._loud[frames[:cut]])[-1]) + 1) * _FRAME


@dataclass(slots=True, eq=False)
class Participant:
    """Someone who is there during each (from, until) of `stays_s`. Talking fills `excerpts`."""

    script: Script
    stays_s: Sequence[tuple[float, float]]
    talkativeness: float
    excerpts: list[Excerpt] = field(default_factory=list)

    def room_s(self, time_s: float) -> float:
        """How long the person could speak from this moment."""
        if self.excerpts and self.excerpts[-1].stop > round(time_s * RATE):
            return 0.0
        return next((until - time_s for since, until in self.stays_s if since <= time_s < until), 0)

    def say(self, time_s: float, length_s: float, gain_db: float) -> float:
        """Add an excerpt of at most that length, and return when it ends."""
        first, length = self.script.take(min(length_s, self.room_s(time_s)))
        self.excerpts.append(Excerpt(round(time_s * RATE), first, length, 10 ** (gain_db / 20)))
        return self.excerpts[-1].stop / RATE


def converse(
    people: Sequence[Participant], habits: Habits, rng: np.random.Generator
) -> list[tuple[float, int]]:
    """Fill in everybody's excerpts. Returns when each turn begins, and whose it is."""
    turns: list[tuple[float, int]] = []
    end_s = max((until for person in people for _, until in person.stays_s), default=0)
    time_s = habits.gap_s.draw(rng)
    while time_s < end_s:
        speaker = _next_speaker(people, time_s, turns[-1][1] if turns else None, habits, rng)
        if speaker is None:
            time_s += SHORTEST_TURN_S
            continue
        turns.append((time_s, speaker))
        gain_db = rng.normal(0, habits.level_spread_db)
        stop_s = people[speaker].say(time_s, habits.turn_s.draw(rng), gain_db)
        _interject(people, time_s, stop_s, habits, rng)
        if rng.random() < habits.overlap:
            time_s = max(stop_s - habits.overlap_s.draw(rng), (time_s + stop_s) / 2)
        else:
            time_s = stop_s + habits.gap_s.draw(rng)
    return turns


def _next_speaker(
    people: Sequence[Participant],
    time_s: float,
    last: int | None,
    habits: Habits,
    rng: np.random.Generator,
) -> int | None:
    """Somebody else if possible. Those who have said nothing go first when time runs short."""
    free = [k for k, person in enumerate(people) if person.room_s(time_s) >= SHORTEST_TURN_S]
    unheard = [k for k in free if not people[k].excerpts]
    needed_s = (len(unheard) + 1) * (habits.turn_s.highest + habits.gap_s.highest)
    pressed = [k for k in unheard if people[k].stays_s[-1][1] - time_s < needed_s]
    return _one_of(people, pressed or [k for k in free if k != last] or free, rng)


def _interject(
    people: Sequence[Participant],
    start_s: float,
    stop_s: float,
    habits: Habits,
    rng: np.random.Generator,
) -> None:
    count = rng.poisson(habits.interjections_per_min * (stop_s - start_s) / 60)
    for time_s in np.sort(rng.uniform(start_s, stop_s, count)).tolist():
        length_s = habits.interjection_s.draw(rng)
        free = [k for k, person in enumerate(people) if person.room_s(time_s) >= length_s]
        if (who := _one_of(people, free, rng)) is not None:
            people[who].say(time_s, length_s, rng.normal(_INTERJECTION_DB, habits.level_spread_db))


def _one_of(
    people: Sequence[Participant], among: list[int], rng: np.random.Generator
) -> int | None:
    weights = np.array([people[k].talkativeness for k in among])
    return int(rng.choice(among, p=weights / math.fsum(weights))) if among else None

"""How many talkers a block holds.

One more path always explains a little more, because the head is not exactly right. It is a talker
only if it explains much more at some moments, and comes and goes apart from every other path,
and has a pitch.
"""

from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from casa.tracker.cues import Cues, mixture
from casa.tracker.hermitian import Floats
from casa.tracker.lookahead import LookAhead, Path
from casa.tracker.voiceprint import voicing

MOST_VOICES = 4

_SLIGHT = 0.1  # a step's likelihood must grow by more than this share to count
_FAINT = 10.0  # a log likelihood that is not worth explaining
_LEAST_GAIN, _LEAST_GAIN_A_STEP = 1.5, 0.015
_LEAST_INDEPENDENCE = 0.015
_EXPECTED = 0.5  # the gain asked of a talker who is known to exist, against one who is not
_LEAST_VOICING = 0.008
_MOST_NOISES = 1
_BAND_EDGES = (24, 48, 96, 160)


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    """One talker in one block.

    Attributes
    ----------
    path, heard : (n_steps,)
        `heard` is from 0 to 1.
    gain
        What the talker adds to the others, in steps of clear speech.
    """

    path: Path
    heard: Floats
    voiceprint: Floats
    gain: float


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    """What a block holds: talkers, and sounds that have a direction but no voice."""

    talkers: list[Sighting]
    noises: list[Sighting]


def survey(cues: Cues, models: Floats, voices: int | None) -> list[Survey]:
    """What the block seems to hold. If that is fewer talkers than `voices`, further surveys follow,
    each with one more."""
    search, most = LookAhead(cues, models), voices or MOST_VOICES
    least = (_LEAST_GAIN + _LEAST_GAIN_A_STEP * len(cues.bin)) * (_EXPECTED if voices else 1)
    solutions: list[list[Sighting]] = [[]]
    n_real, n_talkers, before = 0, 0, _likelihood(search, [])
    for leads in islice(search.solutions(), most + _MOST_NOISES):
        paths = [lead.path for lead in leads]
        now, prints = _likelihood(search, paths), search.prints(paths).sum(1)
        gains = [
            _gain(now, _likelihood(search, paths[:k] + paths[k + 1 :])) for k in range(len(paths))
        ]
        found = [
            Sighting(lead.path, lead.heard, *rest)
            for lead, *rest in zip(leads, prints, gains, strict=True)
        ]
        solutions.append(sorted(found, key=lambda sighting: -voicing(sighting.voiceprint)))
        if (
            min(_gain(now, before), *gains) > least
            and _independence(search, paths) > _LEAST_INDEPENDENCE
        ):
            n_real, before = len(found), now
            n_talkers = min(sum(voicing(each) > _LEAST_VOICING for each in prints), most)
        elif len(found) >= (voices or 0):
            break
        if n_talkers == most:
            break
    return [
        Survey(solutions[max(n_real, count)][:count], solutions[max(n_real, count)][count:])
        for count in range(n_talkers, (voices or n_talkers) + 1)
    ]


def _likelihood(search: LookAhead, paths: list[Path]) -> Floats:
    """Each step's log likelihood over that of diffuse sound."""
    densities = search.densities(paths)
    return (np.log(mixture(search.cues, densities) / densities[0]) * search.cues.weight).sum(1)


def _gain(more: Floats, fewer: Floats) -> float:
    growth = (more - fewer) / (np.maximum(np.maximum(more, fewer), 0) + _FAINT)
    return float((growth - np.clip(growth, -_SLIGHT, _SLIGHT)).sum())


def _independence(search: LookAhead, paths: list[Path]) -> float:
    """The least, over pairs of paths, of how far separate bands agree on which one has the lead.

    Two talkers gain and lose it in all bands together. Two paths on one talker each take the
    frequencies that suit them, whatever is said.
    """
    cues, densities = search.cues, np.stack(search.densities(paths))
    taken = (densities[1:] * (cues.weight / densities.sum(0))).reshape(len(paths), -1)
    bins, n_bands = cues.bin.ravel(), len(_BAND_EDGES) + 1
    cells = np.arange(len(cues.bin)).repeat(cues.bin.shape[1]) * n_bands
    cells += np.searchsorted(_BAND_EDGES, bins)

    def agreement(values: np.ndarray) -> float:
        sums = np.bincount(cells, values, len(cues.bin) * n_bands).reshape(-1, n_bands)
        return float((sums.sum(1) ** 2).sum() - (sums**2).sum())

    least = 1.0
    for first, second in combinations(taken, 2):
        both = first + second
        usual = (np.bincount(bins, first) / (np.bincount(bins, both) + 1e-6))[bins]
        most = agreement(both * np.sqrt(usual * (1 - usual)))
        least = min(least, agreement(first - usual * both) / (most + 1e-9))
    return least

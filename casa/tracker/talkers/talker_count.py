"""How many paths a block needs.

One more path always explains a little more, because the head is not exactly right. It is a source
only if it explains much more at some moments, and comes and goes apart from every other path.
A source is a talker if it has a pitch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.tracker.evidence.cues import Cues
from casa.tracker.evidence.densities import mixture
from casa.tracker.hermitian import Floats
from casa.tracker.talkers.lookahead import Lead, LookAhead, Path, best_models
from casa.tracker.talkers.turns import Turn, cut_turns, whole_turn
from casa.tracker.talkers.voiceprint import is_voiced

MOST_VOICES = 4

_SLIGHT = 0.1  # a step's likelihood must grow by more than this share to count
_FAINT = 10.0  # a log likelihood that is not worth explaining
_LEAST_GAIN, _LEAST_GAIN_A_STEP = 1.5, 0.012
_EXPECTED = 0.5  # the gain asked of a talker who is known to exist, against one who is not
_BAND_EDGES = (24, 48, 96, 160)
_MOMENT = 12  # steps
_APART, _BRIEFLY_APART, _IN_TURN = 0.015, 0.008, 0.5
_MOST_NOISES = 1


@dataclass(frozen=True, slots=True, eq=False)
class Survey:
    """What a block holds: talkers' turns, and sounds that have a direction but no voice."""

    time_s: NDArray[np.float64]
    turns: list[Turn]
    noises: list[Turn]


class _Found(NamedTuple):
    """A path, with each step's part in its voice print and its gain over the other paths."""

    lead: Lead
    prints: Floats
    gains: Floats


def survey(
    cues: Cues, timbres: Floats, models: Sequence[Floats], voices: int | None
) -> list[Survey]:
    """What the block seems to hold. With `voices`, surveys with uncut paths follow, one more in
    each, for when that is too few."""
    search, most = LookAhead(cues, timbres, best_models(cues, models)), voices or MOST_VOICES
    least = _LEAST_GAIN + _LEAST_GAIN_A_STEP * len(cues.bin)
    solutions: list[list[_Found]] = [[]]
    n_real, before = 0, _likelihood(search, [])
    for leads in islice(search.solutions(), most + _MOST_NOISES):
        paths = [lead.path for lead in leads]
        now = _likelihood(search, paths)
        gains = [
            _gains(now, _likelihood(search, paths[:k] + paths[k + 1 :])) for k in range(len(paths))
        ]
        expected = _EXPECTED if len(leads) <= (voices or 0) else 1
        found = list(map(_Found, leads, search.prints(paths), gains))
        solutions.append(sorted(found, key=lambda each: -whole_turn(*each).claim))
        if min(
            each.sum() for each in (_gains(now, before), *gains)
        ) > expected * least and _independent(search, paths):
            n_real, before = len(found), now
        elif len(found) >= (voices or 0):
            break
    voiced = [each for each in solutions[n_real] if is_voiced(each.prints.sum(0), len(cues.bin))]
    noises = [whole_turn(*each) for each in solutions[n_real] if not any(each is v for v in voiced)]
    turns = [
        turn
        for each in voiced
        for turn in cut_turns(
            *each, [other.lead for other in solutions[n_real] if other is not each]
        )
    ]
    result = [Survey(cues.time_s, turns, noises)]
    for count in range(min(len(voiced) + 1, most), (voices or 0) + 1):
        whole = [whole_turn(*each) for each in solutions[max(n_real, count)]]
        result.append(Survey(cues.time_s, whole[:count], whole[count:]))
    return result


def _likelihood(search: LookAhead, paths: list[Path]) -> Floats:
    return search.likelihood(mixture(search.cues, search.densities(paths)))


def _gains(more: Floats, fewer: Floats) -> Floats:
    growth = (more - fewer) / (np.maximum(np.maximum(more, fewer), 0) + _FAINT)
    return growth - np.clip(growth, -_SLIGHT, _SLIGHT)


def _independent(search: LookAhead, paths: list[Path]) -> bool:
    """Whether, for each pair of paths, separate bands agree on when one has the lead.

    Two talkers gain and lose it in all bands together, from moment to moment or in whole turns.
    Two paths on one talker each take the frequencies that suit them, whatever is said.
    """
    cues, densities = search.cues, np.stack(search.densities(paths))
    taken = (densities[1:] * (cues.weight / densities.sum(0))).reshape(len(paths), -1)
    bins, steps = cues.bin.ravel(), np.arange(len(cues.bin)).repeat(cues.bin.shape[1])
    n_bands = len(_BAND_EDGES) + 1
    cells = steps * n_bands + np.searchsorted(_BAND_EDGES, np.arange(bins.max() + 1))[bins]
    moments = bins // 4 + (bins.max() // 4 + 1) * (steps // _MOMENT)

    def across_bands(values: NDArray[np.floating]) -> float:
        sums = np.bincount(cells, values, len(cues.bin) * n_bands).reshape(-1, n_bands)
        return float((sums.sum(1) ** 2).sum() - (sums**2).sum())

    def agreement(first: Floats, both: Floats, groups: NDArray[np.integer]) -> float:
        usual = (np.bincount(groups, first) / (np.bincount(groups, both) + 1e-6))[groups]
        most = across_bands(both * np.sqrt(np.abs(usual * (1 - usual))))
        return across_bands(first - usual * both) / (most + 1e-9)

    for first, second in combinations(taken, 2):
        overall = agreement(first, first + second, bins)
        if overall < _APART or (
            overall < _IN_TURN and agreement(first, first + second, moments) < _BRIEFLY_APART
        ):
            return False
    return True

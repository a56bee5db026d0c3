"""A coarse look over a whole block for each talker's path in the lateral angle.

Paths are found one at a time, each on the evidence that the others leave unexplained.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from casa.tracker.evidence.cues import Cues
from casa.tracker.evidence.densities import density, evidence, mixture
from casa.tracker.hermitian import Floats
from casa.tracker.talkers.paths import WALKING, best_path
from casa.tracker.talkers.voiceprint import likeness

Path = NDArray[np.intp]
"""An index into `LATERAL_DEG` for each step."""

_NEARLY = 0.93
_CLEAR = 6.0  # evidence in a step that counts as half heard
_MASKING = 0.1  # plus this share of the step's best evidence
_GHOST = 0.06  # the share of a talker's evidence that a second path on that talker can add
_CLOSE_DEG = 15
_SWERVE = 0.7  # the cost of leaving a meeting at another speed, for a degree a step
_SAME_VOICE = 7.0  # the worth of sounding the same after a meeting as before
_LOW_BIN = 48  # voice prints are made below this


@dataclass(frozen=True, slots=True, eq=False)
class Lead:
    """A path and its evidence.

    Attributes
    ----------
    support : (n_steps, n_lateral)
        Near 1 where a talker is clearly heard beyond the other paths.
    """

    path: Path
    support: Floats

    @property
    def heard(self) -> Floats:
        return self.support[np.arange(len(self.path)), self.path]


def best_models(cues: Cues, models: Sequence[Floats]) -> Floats:
    """The wider ones if they explain nearly as much: under narrow ones a talker seems to be two."""
    some = Cues._make(np.ascontiguousarray(each[::5]) for each in cues)
    narrow, wide = (evidence(some, each, some.diffuse).max(1).sum() for each in models)
    return models[bool(wide > _NEARLY * narrow)]


class LookAhead:
    """The search for paths in one block's cues."""

    def __init__(self, cues: Cues, timbres: Floats, models: Floats) -> None:
        self.cues, self._models, self._diffuse = cues, models, cues.diffuse
        self._timbres = timbres
        self._scores: dict[tuple[bytes, ...], Floats] = {
            (): np.maximum(evidence(cues, models, self._diffuse), 0)
        }
        self._clear = _CLEAR + _MASKING * self._scores[()].max(1, keepdims=True)

    def solutions(self) -> Iterator[list[Lead]]:
        """The best paths for one talker, then for two, and so on."""
        still: list[Lead] = []
        best: list[Lead] = []
        while True:
            # Adding a path to the last solution fails when its paths hop between talkers, and
            # starting from still talkers fails when they move far. One of the two usually works.
            support = self._support(still)
            path = np.full(len(support), support.sum(0).argmax())
            still.append(Lead(path, support))
            options = [self._settle(start) for start in (still, [*best, self._follow(best)])]
            best = max((self._untangle(option) for option in options), key=_score)
            yield best

    def densities(self, paths: list[Path]) -> list[Floats]:
        """The cues' density in diffuse sound, then along each path."""
        return [self._diffuse, *(density(self.cues, self._models, path) for path in paths)]

    def likelihood(self, explained: Floats) -> Floats:
        """Each step's log likelihood under a density of the cues, over that of diffuse sound."""
        return (np.log(explained / self._diffuse) * self.cues.weight).sum(1)

    def prints(self, paths: list[Path]) -> Floats:
        """Each step's part in each path's voice print, (n_paths, n_steps, n_features)."""
        densities = np.stack(self.densities(paths))
        low = self.cues.weight * self.cues.power * (self.cues.bin < _LOW_BIN)
        taken = (densities[1:] * (low / densities.sum(0))).sum(2)
        share = taken / (taken.sum(0) + 0.02 * taken.sum(0).mean() + 1e-12)
        return share[..., None] ** 4 * self._timbres

    def _support(self, others: list[Lead]) -> Floats:
        key = tuple(sorted(other.path.tobytes() for other in others))
        if key not in self._scores:
            explained = mixture(self.cues, self.densities([other.path for other in others]))
            ghost = _GHOST * np.maximum(self.likelihood(explained), 0)[:, None]
            self._scores[key] = np.maximum(evidence(self.cues, self._models, explained) - ghost, 0)
        return self._scores[key] / (self._scores[key].max(1, keepdims=True) + self._clear)

    def _follow(self, others: list[Lead]) -> Lead:
        return _through(self._support(others), others)[0]

    def _settle(self, leads: list[Lead]) -> list[Lead]:
        leads = list(leads)
        for index in range(len(leads)):
            leads[index] = self._follow(leads[:index] + leads[index + 1 :])
        return leads

    def _untangle(self, leads: list[Lead]) -> list[Lead]:
        """Swap the tails of two paths where they meet, if that suits their motion and voices."""
        leads = list(leads)
        for a, b in combinations(range(len(leads)), 2):
            for step in _meetings(leads[a].path, leads[b].path):
                swapped: list[Lead] = []
                for head, tail in ((leads[a], leads[b]), (leads[b], leads[a])):
                    support = np.concatenate([head.support[:step], tail.support[step:]])
                    swapped.append(_through(support, swapped)[0])
                if self._merit(swapped, step) > self._merit([leads[a], leads[b]], step) + 0.1:
                    leads[a], leads[b] = swapped
        return self._settle(leads)

    def _merit(self, pair: list[Lead], step: int) -> float:
        merit = _score(pair)
        for lead, parts in zip(pair, self.prints([lead.path for lead in pair]), strict=True):
            merit += _SAME_VOICE * likeness(parts[:step].sum(0), parts[step:].sum(0))
            before, after = lead.path[max(step - 18, 0) : step - 3], lead.path[step + 4 : step + 19]
            if min(len(before), len(after)) > 4:
                merit -= _SWERVE * abs(np.diff(before).mean() - np.diff(after).mean())
        return merit


def _through(support: Floats, others: list[Lead]) -> tuple[Lead, float]:
    """The best path and its score. Where another talker is heard moving too fast to be walking,
    the listener is turning, and this one may move likewise for free."""
    turning = np.zeros(len(support), np.intp)
    for other in others:
        speed = np.diff(other.path, prepend=other.path[0])
        for run in _runs(np.abs(speed) > WALKING):
            if other.heard[run].mean() > 0.3:
                turning[run] = speed[run]
    path, score = best_path(support, turning)
    return Lead(path, support), score


def _score(leads: list[Lead]) -> float:
    return sum(_through(lead.support, leads[:index])[1] for index, lead in enumerate(leads))


def _meetings(first: Path, second: Path) -> list[int]:
    """Steps at which two paths could have been confused: they come close, or one is fast."""
    gap = np.abs(first - second)
    speed = np.abs(np.diff([first, second], prepend=[first[:1], second[:1]])).max(0)
    steps = []
    for run in _runs((gap < _CLOSE_DEG) | (speed > WALKING)):
        nearest = np.flatnonzero(gap[run] <= max(gap[run].min() + 2, 0))
        close = gap[run].min() < _CLOSE_DEG
        steps.append(run.start + int(nearest.mean()) if close else (run.start + run.stop) // 2)
    return [step for step in steps if 2 < step < len(gap) - 2 and speed.any()]


def _runs(flags: NDArray[np.bool_]) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]

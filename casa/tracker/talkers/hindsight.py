"""Regrouping a whole recording's stretches, now that every voice has been heard."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from casa.tracker.evidence.voice import log_evidence, log_odds_alike
from casa.tracker.hermitian import Angles
from casa.tracker.talkers.hypotheses import LATEST, NOBODY, WEARER, Particles, Priors
from casa.tracker.talkers.kalman import MOST_TALKERS, Motion
from casa.tracker.talkers.observations import Indices, Observations
from casa.tracker.talkers.ownership import advance, lineage

TALKER_COST = 6.0
"""In log probability, besides the filter's own for a newcomer."""

_JUDGES = 6  # particles that judge given owners; they differ in who is behind, or has moved
_ROUNDS, _MERGERS = 3, 3
_WORTH = 10.0  # the gain for which another round is made
_DRIFT = 0.15  # of the variance between talkers
_CHANGED, _CHANGED_SLOPE = -11.5, 0.15  # log odds that one voice changed much more than that
_AT_ONCE = 30.0  # against trying to join two who always speak together


@dataclass(frozen=True, slots=True, eq=False)
class Account:
    """One account of all observations, each (n_observations,).

    Attributes
    ----------
    evidence
        Its log probability, up to a constant.
    owner, behind, yaw_deg
    wearer
        The talker who turns with the head, or `NOBODY`.
    """

    evidence: float
    owner: Indices
    behind: NDArray[np.bool_]
    yaw_deg: Angles
    wearer: int

    @property
    def talkers(self) -> list[int]:
        return np.unique(self.owner[self.owner >= 0]).tolist()


@dataclass(frozen=True, slots=True, eq=False)
class Search:
    """The filter's settings, and the observations as `observe_whole` gives them."""

    seen: Observations
    motion: Motion
    priors: Priors
    particles: int
    key: np.uint64
    talker_cost: float = TALKER_COST

    def run(self, *, given: Indices | None = None, earlier: Indices | None = None) -> Account:
        """One pass. The owners may be `given`, or the voices known from `earlier` owners."""
        count = self.particles if given is None else min(_JUDGES, self.particles)
        start = Particles.start(count, self.motion, self.voices(earlier))
        state, record = advance(
            start, self.seen, self.motion, self.priors, self.key, given=given, earlier=earlier
        )
        path, best = (np.arange(len(record.best)), lineage(record)), state.log_weight.argmax()
        wearer = np.r_[np.flatnonzero(state.talkers[best, :, WEARER]), NOBODY][0]
        return Account(
            float(logsumexp(state.log_weight))
            - self.talker_cost * int((state.talkers[best, :, LATEST] >= 0).sum()),
            record.owner[path].astype(np.intp),
            record.behind[path],
            record.yaw_deg[path].astype(float),
            int(wearer),
        )

    def voices(self, owner: Indices | None) -> Angles:
        """Each talker's voice statistics under these owners, (MOST_TALKERS, 2, n_dimensions)."""
        totals = np.zeros((MOST_TALKERS, *self.seen.voices.shape[1:]))
        if owner is not None:
            owned = (owner >= 0) & (self.seen.voiced >= 0)
            np.add.at(totals, owner[owned], self.seen.voices[self.seen.voiced[owned]])
        return totals

    def judge(self, owner: Indices) -> Account:
        return self.run(given=in_order_heard(owner))


def in_order_heard(owner: Indices) -> Indices:
    """The same owners, numbered from 0 in the order in which they first speak."""
    talkers, first = np.unique(owner[owner >= 0], return_index=True)
    number = np.full(MOST_TALKERS + 1, NOBODY)
    number[talkers[np.argsort(first)]] = np.arange(len(talkers))
    return number[owner]


def regroup(search: Search, account: Account) -> Account:
    """In turn, filter again with the voices known, and join or drop talkers, while that pays."""
    best = search.judge(account.owner)
    for _ in range(_ROUNDS):
        before, again = best, search.judge(search.run(earlier=best.owner).owner)
        best = again if again.evidence > best.evidence else best
        while best.talkers and (simpler := fewer_talkers(search, best))[0] > 0:
            best = simpler[1]
        if len(best.talkers) == len(before.talkers) and best.evidence < before.evidence + _WORTH:
            break
        search = replace(search, priors=search.priors._replace(most_talkers=len(best.talkers)))
    return best


def fewer_talkers(search: Search, account: Account) -> tuple[float, Account]:
    """The best account with one talker less, and what it gains in log probability.

    The filter takes a voice to be constant, so that over a long time it would split a talker whose
    mood or seat changes. Here a voice may drift, and rarely change outright. So two who share a
    seat and never speak together are joined, however they sound.
    """
    owner, voices, step = account.owner, search.voices(account.owner), search.seen.step
    sizes, alone = np.bincount(owner[owner >= 0]), log_evidence(voices)
    least = min(account.talkers, key=lambda each: sizes[each])
    alike = {
        (a, b): log_odds_alike(voices[a], voices[b], _DRIFT)
        for a, b in combinations(account.talkers, 2)
    }

    def promise(pair: tuple[int, int]) -> float:
        together = np.intersect1d(step[owner == pair[0]], step[owner == pair[1]])
        return (
            search.priors.voice * alike[pair] - _AT_ONCE * len(together) / sizes[list(pair)].min()
        )

    options = [(0.0, np.where(owner == least, NOBODY, owner))]
    for a, b in sorted(alike, key=promise)[-_MERGERS:]:
        constant = log_evidence(voices[a] + voices[b]) - alone[a] - alone[b]
        drifting = max(alike[a, b], _CHANGED + _CHANGED_SLOPE * alike[a, b])
        options.append(
            (search.priors.voice * (drifting - constant), np.where(owner == b, a, owner))
        )
    judged = [(allowance, search.judge(owners)) for allowance, owners in options]
    gains = [(each.evidence + allowance - account.evidence, each) for allowance, each in judged]
    return max(gains, key=lambda each: each[0])

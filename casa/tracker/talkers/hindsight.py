"""Regrouping a whole recording's stretches, now that every voice has been heard."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.tracker.evidence.voice import log_evidence, log_odds_alike
from casa.tracker.hermitian import Angles
from casa.tracker.talkers.hypotheses import LATEST, NOBODY, WEARER, Particles, Priors
from casa.tracker.talkers.kalman import MOST_TALKERS, Motion
from casa.tracker.talkers.observations import Indices, Observations
from casa.tracker.talkers.ownership import advance, lineage

Mask = NDArray[np.bool_]

TALKER_COST = 3.0
"""In log probability, besides the filter's own for a newcomer."""

_JUDGES = 6  # particles that judge given owners; they differ in who is behind, or has moved
_ROUNDS, _MERGERS, _PARTINGS = 3, 3, 3
_WORTH = 10.0  # the gain for which another round is made
_DRIFT = 0.05  # of the variance between talkers
_CHANGED, _CHANGED_SLOPE = -11.5, 0.15  # log odds that one voice changed much more than that
_SEAT_DEG, _MOVED = 5.0, 12.0  # how far one talker's seats differ, and the cost of another seat
_AROUND = 200  # peaks
_BRIEF, _SELDOM = 20.0, 0.15  # peaks, and a share of them
_HOPELESS = -30.0  # a promise that only the very same seat makes good
_LITTLE = 0.4  # of the mean talker's speech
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
    behind: Mask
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
            float(np.logaddexp.reduce(state.log_weight))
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

    def again(self, owner: Indices) -> Account:
        """Give out every stretch anew, among the voices that these owners have."""
        owner = in_order_heard(owner)
        return self.judge(self.at_most(owner.max() + 1).run(earlier=owner).owner)

    def at_most(self, talkers: int) -> "Search":
        return replace(self, priors=self.priors._replace(most_talkers=int(talkers)))


def in_order_heard(owner: Indices) -> Indices:
    """The same owners, numbered from 0 in the order in which they first speak."""
    talkers, first = np.unique(owner[owner >= 0], return_index=True)
    number = np.full(MOST_TALKERS + 1, NOBODY)
    number[talkers[np.argsort(first)]] = np.arange(len(talkers))
    return number[owner]


def regroup(search: Search, account: Account) -> Account:
    """The best account that joining, dropping and parting talkers leads to."""
    best = _settled(search, account)
    for _ in range(_PARTINGS):
        if len(best.talkers) >= search.priors.most_talkers:
            break
        odds, owner = parted(search, best)
        if search.priors.voice * odds < search.talker_cost:
            break
        other = _fewest(search, search.again(owner))
        if other.evidence < best.evidence + _WORTH:
            break
        before, best = best, _settled(search, other)
        if len(best.talkers) <= len(before.talkers):
            break
    return best


def _settled(search: Search, account: Account) -> Account:
    """In turn, filter again with the voices known, and join or drop talkers, while that pays."""
    best = search.judge(account.owner)
    for _ in range(_ROUNDS):
        before, again = best, search.judge(search.run(earlier=best.owner).owner)
        best = _fewest(search, again if again.evidence > best.evidence else best)
        if len(best.talkers) == len(before.talkers) and best.evidence < before.evidence + _WORTH:
            break
        search = search.at_most(len(best.talkers))
    return best


def _fewest(search: Search, account: Account) -> Account:
    while account.talkers and (simpler := fewer_talkers(search, account))[0] > 0:
        account = simpler[1]
    return account


def fewer_talkers(search: Search, account: Account) -> tuple[float, Account]:
    """The best account with one talker less, and what it gains in log probability."""

    def gain(allowance: float, other: Account) -> tuple[float, Account]:
        return other.evidence + allowance - account.evidence, other

    owner, options = account.owner, []
    mergers = (_merger(search, account, *pair) for pair in combinations(account.talkers, 2))
    for rank, merger in enumerate(sorted(mergers, key=lambda each: -each.promise)[:_MERGERS]):
        if rank and merger.promise < _HOPELESS and not merger.in_one_seat:
            break
        options.append(gain(merger.allowance, search.judge(merger.owner)))
        if rank == 0 and merger.in_one_seat and options[0][0] < 0:
            # A stray stretch of either can stand in the way.
            options.append(gain(merger.allowance, search.again(merger.owner)))
    sizes = np.bincount(owner[owner >= 0])
    least = min(account.talkers, key=lambda each: sizes[each])
    without = np.where(owner == least, NOBODY, owner)
    # One who says little may be made of scraps of several others.
    scraps = sizes[least] < _LITTLE * sizes[account.talkers].mean()
    doubt = 2 * search.talker_cost * float(np.exp(-sizes[least] / _BRIEF))
    options.append(gain(doubt, search.again(without) if scraps else search.judge(without)))
    return max(options, key=lambda each: each[0])


class _Merger(NamedTuple):
    """`promise` guesses its gain, and `allowance` is what the filter overcharges for the voice."""

    owner: Indices
    promise: float
    allowance: float
    in_one_seat: bool


def _merger(search: Search, account: Account, a: int, b: int) -> _Merger:
    """Two talkers taken for one.

    The filter takes a voice to be constant, so that over a long time it would split a talker whose
    mood or seat changes. Here a voice may drift. Two who share a seat and never speak together are
    joined, however they sound.
    """
    owner, step, weight = account.owner, search.seen.step, search.priors.voice
    few, many = sorted((owner == a, owner == b), key=np.count_nonzero)
    distance = 0.5 * (_apart_deg(search.seen, account, many, few) / _SEAT_DEG) ** 2
    voices = search.voices(owner)
    constant, alike = (log_odds_alike(voices[a], voices[b], drift) for drift in (0, _DRIFT))
    alike = max(alike, _CHANGED + _CHANGED_SLOPE * alike - distance)
    together = np.isin(step[few], step[many]).mean()
    promise = weight * alike - min(distance, _MOVED) - _AT_ONCE * together
    return _Merger(
        np.where(owner == b, a, owner),
        promise,
        weight * (alike - constant) * (promise > _HOPELESS or distance < 1),
        distance < _MOVED and together < _SELDOM,
    )


def _apart_deg(seen: Observations, account: Account, first: Mask, second: Mask) -> float:
    """How far the second peaks typically lie from a usual seat of the first's talker."""
    yaw = account.yaw_deg * (account.owner[first][0] != account.wearer)
    seat = (np.where(account.behind, 180 - seen.lateral_deg, seen.lateral_deg) + yaw)[first]
    usual = seat[np.linspace(0, len(seat) - 1, 12).astype(int), None]
    # Somebody who has changed seats has no usual one, but one at each time.
    shifts = np.linspace(-_AROUND, _AROUND, 12).astype(int)[:, None]
    then = seat.take(np.searchsorted(seen.step[first], seen.step[second]) + shifts, mode="clip")

    def miss(tried: Angles) -> float:
        expected = np.rad2deg(np.arcsin(np.sin(np.deg2rad(tried - yaw[second]))))
        return np.quantile(np.median(np.abs(seen.lateral_deg[second] - expected), axis=1), 0.25)

    return float(min(miss(usual), miss(then)))


def parted(search: Search, account: Account) -> tuple[float, Indices]:
    """The owners after the talker who sounds most like two is cut in two, and those log odds."""
    seen, best = search.seen, (-np.inf, account.owner)
    for talker in account.talkers:
        rows = seen.voiced[(account.owner == talker) & (seen.voiced >= 0)]
        second, voices = _two_voices(seen.voices[rows]), seen.voices[rows]
        odds = -log_odds_alike(voices[~second].sum(0), voices[second].sum(0), _DRIFT)
        if odds > best[0]:
            moved = np.isin(seen.stretch, rows[second])
            best = odds, np.where(moved, max(account.talkers) + 1, account.owner)
    return best


def _two_voices(voices: Angles) -> Mask:
    """Two clusters of stretches, from a cut across their principal axis."""
    total = voices.sum(0)
    rest = voices[:, 1] - voices[:, 0] * total[1] / (1 + total[0])
    second: Mask = rest @ np.linalg.eigh(rest.T @ rest)[1][:, -1] > 0
    for _ in range(4):
        others = (voices[side].sum(0) - voices * side[:, None, None] for side in (~second, second))
        fits = [log_evidence(each + voices) - log_evidence(each) for each in others]
        second = fits[1] > fits[0]
    return second

"""The talker filter: a causal, Rao-Blackwellised particle filter over who owns each stretch.

A particle holds what is discrete: each stretch's owner, who is new, who is behind the ears, who has
changed seats and who is the wearer. Given that, yaw and directions are Kalman filters, and voices
are sums. When a stretch begins, every particle tries every owner, and the survivors are chosen as
by Fearnhead and Clifford (2003), so that no two are the same.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.compute import inlined, kernel
from casa.particles.random import uniform
from casa.tracker.hermitian import Angles
from casa.tracker.talkers import kalman
from casa.tracker.talkers.hypotheses import (
    ANYBODY,
    BEHIND,
    LAST_STEP,
    LATEST,
    NOBODY,
    UNUSED,
    WEARER,
    Particles,
    Priors,
    state_size,
)
from casa.tracker.talkers.kalman import (
    MOST_TALKERS,
    STATE_SIZE,
    STEPS_A_TICK,
    TURNING,
    WALKING,
    Motion,
)
from casa.tracker.talkers.observations import Indices, Observations
from casa.tracker.talkers.survivors import make_room, select

# How a talker comes to be where a stretch begins. One more is the same, but behind the ears.
_AS_PREDICTED, _TURNED, _WALKED, _SEATED_ANEW, _NEW_WEARER = range(0, 10, 2)
_N_MOVES = 9
_ANYWHERE = -np.log(180.0)
_MOUTH_VARIANCE = 9.0
_SEAT_WIDTH = 0.06  # in the sine of the angle


class Genealogy(NamedTuple):
    """Each particle after each observation, (n_observations, n_particles), and the best one then.

    Attributes
    ----------
    parent
        The particle that it was before.
    owner, behind, yaw_deg
    best : (n_observations,)
    """

    parent: NDArray[np.int32]
    owner: NDArray[np.int8]
    behind: NDArray[np.bool_]
    yaw_deg: NDArray[np.float32]
    best: Indices


def advance(
    state: Particles,
    seen: Observations,
    motion: Motion,
    priors: Priors,
    key: np.uint64,
    *,
    given: Indices | None = None,
    earlier: Indices | None = None,
) -> tuple[Particles, Genealogy]:
    """Take in more observations.

    `given` fixes each one's owner, unless it is `ANYBODY`. `earlier` names an owner whose voice
    statistics already hold the observation, from a pass before; it is taken out of them first.
    """
    state, shape = (
        Particles._make(each.copy() for each in state),
        (len(seen.step), len(state.log_weight)),
    )
    kinds = np.int32, np.int8, np.bool_, np.float32
    record = Genealogy._make(
        [*(np.zeros(shape, kind) for kind in kinds), np.zeros(shape[0], np.intp)]
    )
    given = np.full(shape[0], ANYBODY) if given is None else given
    earlier = np.full(shape[0], NOBODY) if earlier is None else earlier
    if not (
        given.shape == earlier.shape == seen.step.shape
        and max(earlier.max(initial=0), priors.most_talkers - 1) < MOST_TALKERS
        and state.voices.shape[2:] == seen.voices.shape[1:]
        and len(motion.keep) == state.chance.shape[1] > WALKING
    ):
        raise ValueError("The owners, the voices or the modes do not fit the filter's state.")
    _advance(state, seen, motion, priors, key, given, earlier, record)
    return state, record


def lineage(record: Genealogy) -> Indices:
    """The ancestor, at each observation, of the particle that is best at the end."""
    path = np.empty(len(record.best), np.intp)
    if len(path):
        _trace(record.parent, record.best[-1], path)
    return path


@kernel
def _trace(parent: NDArray[np.int32], particle: int, path: Indices) -> None:
    for n in range(len(path) - 1, -1, -1):
        path[n], particle = particle, parent[n, particle]


@kernel
def _advance(
    state: Particles,
    seen: Observations,
    motion: Motion,
    priors: Priors,
    key: np.uint64,
    given: Indices,
    earlier: Indices,
    record: Genealogy,
) -> None:
    count, weights = len(state.log_weight), state.log_weight
    scratch = np.empty((len(motion.keep), STATE_SIZE + 2, STATE_SIZE))
    most = (count + len(motion.habits)) * (1 + _N_MOVES * MOST_TALKERS)
    options, scores = np.empty((most, 5), np.intp), np.empty(most)
    chosen = np.empty(count, np.intp)
    for n in range(len(seen.step)):
        for i in range(count):
            record.parent[n, i] = i
            if weights[i] > UNUSED:
                size = state_size(state.talkers[i])
                for _ in range(seen.step[n] // STEPS_A_TICK - state.step[0] // STEPS_A_TICK):
                    parts = (
                        state.chance[i],
                        motion.habits[state.habit[i]],
                        state.mean[i],
                        state.covariance[i],
                    )
                    kalman.predict(motion, size, parts[0], parts[1], parts[2], parts[3], scratch)
                if earlier[n] >= 0 and seen.voiced[n] >= 0:
                    gain = _add_voice(state.voices[i, earlier[n]], seen, seen.voiced[n], -1.0, True)
                    weights[i] += priors.voice * gain
        state.step[0] = seen.step[n]
        if seen.begins[n]:
            found = _propose(state, seen, n, motion, priors, given[n], options, scores)
            found = select(options, scores, found, count, priors, uniform(key, seen.stretch[n]))
            make_room(state, options, found, chosen, record.parent[n])
        for i in range(count):
            owner, move = NOBODY, _AS_PREDICTED
            if seen.begins[n]:
                weights[i] = scores[chosen[i]] if chosen[i] >= 0 else UNUSED
                owner, move = options[chosen[i], 1], options[chosen[i], 2]
                state.habit[i] = options[chosen[i], 4] if chosen[i] >= 0 else 0
            else:
                for talker in range(MOST_TALKERS):
                    owner = talker if state.talkers[i, talker, LATEST] == seen.stretch[n] else owner
            if weights[i] <= UNUSED:
                continue
            if owner != NOBODY:
                gain = _hear(state, i, owner, move, seen, n, motion, priors, scratch[0, 0])
                weights[i] += 0 if seen.begins[n] else gain
                record.behind[n, i] = state.talkers[i, owner, BEHIND]
            record.owner[n, i] = owner
            for mode in range(len(motion.keep)):
                record.yaw_deg[n, i] += state.chance[i, mode] * state.mean[i, mode, 0]
        record.best[n] = weights.argmax()


@inlined
def _azimuth(lateral: float, behind: int) -> float:
    return 180 - lateral if behind else lateral


@inlined
def _add_voice(voice: Angles, seen: Observations, row: int, sign: float, keep: bool) -> float:
    """How much better one talker's (2, n) statistics explain a peak's voice than a stranger's."""
    gain, ratio = -sign * seen.alone[row], 1.0
    for d in range(voice.shape[1]):
        before, after = 1 + voice[0, d], 1 + voice[0, d] + sign * seen.voices[row, 0, d]
        total = voice[1, d] + sign * seen.voices[row, 1, d]
        gain += 0.5 * (total * total / after - voice[1, d] ** 2 / before)
        ratio *= before / after
        if keep:
            voice[0, d], voice[1, d] = after - 1, total
    return gain + 0.5 * np.log(ratio)


@inlined
def _propose(
    state: Particles,
    seen: Observations,
    n: int,
    motion: Motion,
    priors: Priors,
    given: int,
    options: Indices,
    scores: Angles,
) -> int:
    """Fill in each (particle, owner, move, signature, habit) and its log weight, and count them."""
    found, best, nearness = 0, state.log_weight.argmax(), np.empty(MOST_TALKERS)
    for i in range(len(state.log_weight)):
        if state.log_weight[i] <= UNUSED:
            continue
        talkers, first, signature, total, stranger = state.talkers[i], found, 0, 1.0, False
        for k in range(MOST_TALKERS):
            signature += _sign(k, talkers[k, LATEST], talkers[k, BEHIND] + 2 * talkers[k, WEARER])
        crowd = _fill_nearness(state, i, seen.lateral_deg[n], nearness)
        for k in range(priors.most_talkers):
            heard, pause = talkers[k, LATEST] >= 0, seen.step[n] - talkers[k, LAST_STEP]
            blank = not heard and state.voices[i, k, 0, 0] < 1e-9
            prior = (
                1 + priors.resuming * np.exp(-pause / priors.pause_steps)
                if heard
                else np.exp(priors.newcomer)
            )
            total += prior * (heard and pause > 0)
            if (heard and pause == 0 and not priors.handover) or (
                given != k if given != ANYBODY else blank and stranger
            ):
                continue
            stranger |= blank
            if heard and pause == 0:
                prior = priors.handover * motion.habits[state.habit[i], TURNING]
            base = np.log(prior) + seen.claim[n]
            if seen.voiced[n] >= 0:
                base += priors.voice * _add_voice(
                    state.voices[i, k], seen, seen.voiced[n], 1.0, False
                )
            others = signature - _sign(
                k, talkers[k, LATEST], talkers[k, BEHIND] + 2 * talkers[k, WEARER]
            )
            for move in range(_N_MOVES):
                score = _placed(state, i, k, move, seen, n, motion, priors)
                if score > UNUSED:
                    flags = 2 if _wears(talkers[k, WEARER], move) else move % 2
                    score -= 0 if flags == 2 else priors.crowding * (crowd - nearness[k])
                    options[found, 0], options[found, 1], options[found, 2] = i, k, move
                    options[found, 3], scores[found] = (
                        others + _sign(k, seen.stretch[n], flags),
                        base + score,
                    )
                    found += 1
        for option in range(first, found):
            scores[option] -= np.log(total)
        if given < 0 or found == first:
            options[found, 0], options[found, 1], options[found, 2] = i, NOBODY, 0
            options[found, 3], scores[found] = signature, priors.nobody
            found += 1
        last = found
        for option in range(first, last):
            scores[option] += state.log_weight[i]
            options[option, 4] = state.habit[i]
            # A change of habit is rare, so only the best particle can afford one.
            for habit in range(len(motion.habits) if i == best else 0):
                if habit != state.habit[i]:
                    for column in range(4):
                        options[found, column] = options[option, column]
                    options[found, 4], scores[found] = habit, scores[option] + priors.new_habit
                    found += 1
    return found


@inlined
def _wears(wearer: int, move: int) -> bool:
    return move == _NEW_WEARER or (wearer == 1 and move == _AS_PREDICTED)


@inlined
def _fill_nearness(state: Particles, i: int, lateral: float, nearness: Angles) -> float:
    """How far each talker of a particle already sits at this angle, from 0 to 1, and the sum."""
    for k in range(MOST_TALKERS):
        nearness[k] = 0
        if state.talkers[i, k, LATEST] >= 0 and not state.talkers[i, k, WEARER]:
            for mode in range(state.chance.shape[1]):
                azimuth = state.mean[i, mode, 2 + 2 * k] - state.mean[i, mode, 0]
                apart = np.sin(np.deg2rad(azimuth)) - np.sin(np.deg2rad(lateral))
                nearness[k] += state.chance[i, mode] * np.exp(-0.5 * (apart / _SEAT_WIDTH) ** 2)
    return nearness.sum()


@inlined
def _placed(
    state: Particles,
    i: int,
    k: int,
    move: int,
    seen: Observations,
    n: int,
    motion: Motion,
    priors: Priors,
) -> float:
    """The log odds of a move and of the angle that it implies, against any angle."""
    talker, kind, habit = state.talkers[i, k], move - move % 2, motion.habits[state.habit[i]]
    heard, wearer, pause = talker[LATEST] >= 0, talker[WEARER], seen.step[n] - talker[LAST_STEP]
    lateral, variance = seen.lateral_deg[n], seen.variance[n] + priors.bias_variance
    if move == _NEW_WEARER:
        if state.talkers[i, :, WEARER].any():
            return UNUSED
        ahead = kalman.log_density(motion, lateral, variance + _MOUTH_VARIANCE)
        return (
            ahead - _ANYWHERE + priors.wearer + heard * np.log(priors.reseating) + seen.own_claim[n]
        )
    if kind == _SEATED_ANEW:
        if move % 2:  # Only a turn of the head shows that somebody is behind it.
            return UNUSED
        return np.log(priors.reseating + pause / (pause + priors.staying_steps)) if heard else 0.0
    if not heard or (wearer and move != _AS_PREDICTED):
        return UNUSED
    prior, density = 1.0, 1e-300
    if kind != _AS_PREDICTED:
        prior = (
            priors.unseen_turn * habit[TURNING]
            if kind == _TURNED
            else priors.unseen_stride * habit[WALKING]
        )
        variance += motion.turn_variance if kind == _TURNED else motion.stride_variance
    for mode in range(len(motion.keep)):
        mean, covariance, azimuth = (
            state.mean[i, mode],
            state.covariance[i, mode],
            _azimuth(lateral, move % 2),
        )
        error, spread = kalman.surprise(
            mean, covariance, 2 + 2 * k, 1.0 - wearer, azimuth, variance
        )
        density += state.chance[i, mode] * np.exp(kalman.log_density(motion, error, spread))
    return np.log(prior * density + 1e-300) - _ANYWHERE + wearer * seen.own_claim[n]


@inlined
def _sign(talker: int, stretch: int, flags: int) -> int:
    """A hash, whose sum over the talkers tells particles apart."""
    value = ((stretch + 2) * 4 + flags) * MOST_TALKERS + talker
    value = (value * 2654435761) & 0xFFFFFFFFFFFF
    return ((value ^ (value >> 23)) * 30011) & 0xFFFFFFFFFFFFFF


@inlined
def _hear(
    state: Particles,
    i: int,
    owner: int,
    move: int,
    seen: Observations,
    n: int,
    motion: Motion,
    priors: Priors,
    scratch: Angles,
) -> float:
    """Give a peak to a talker of one particle. For a stretch's later peaks, return the log gain."""
    talker, chance, at, begins = (
        state.talkers[i, owner],
        state.chance[i],
        2 + 2 * owner,
        seen.begins[n],
    )
    if begins:
        talker[LATEST], talker[BEHIND] = seen.stretch[n], move % 2
        talker[WEARER] = _wears(talker[WEARER], move)
    talker[LAST_STEP] = seen.step[n]
    size, turns = state_size(state.talkers[i]), 1.0 - talker[WEARER]
    azimuth = _azimuth(seen.lateral_deg[n], talker[BEHIND])
    variance, temper = (
        seen.variance[n] + begins * priors.bias_variance,
        1.0 if begins else priors.temper,
    )
    total = 0.0
    for mode in range(len(chance)):
        mean, covariance = state.mean[i, mode], state.covariance[i, mode]
        if move - move % 2 == _TURNED:
            kalman.turn(size, covariance, motion)
        elif move - move % 2 == _WALKED:
            covariance[at, at] += motion.stride_variance
        if move >= _SEATED_ANEW:
            kalman.seat(size, mean, covariance, at, turns, azimuth, variance, motion.speed_variance)
        else:
            error, spread = kalman.surprise(mean, covariance, at, turns, azimuth, variance)
            chance[mode] *= np.exp(
                temper * (kalman.log_density(motion, error, spread) - seen.log_density[n])
            )
            spread = max(spread, error * error / motion.outlier)
            kalman.correct(size, mean, covariance, at, turns, error, spread, scratch)
        chance[mode] += 1e-200
        total += chance[mode]
    for mode in range(len(chance)):
        chance[mode] /= total
    gain = np.log(total) + seen.claim[n] + talker[WEARER] * seen.own_claim[n]
    if seen.voiced[n] >= 0:
        gain += priors.voice * _add_voice(state.voices[i, owner], seen, seen.voiced[n], 1.0, True)
    return gain

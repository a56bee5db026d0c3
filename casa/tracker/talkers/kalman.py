"""The continuous state of one particle: the head's yaw and every talker's direction in the room.

The state is (yaw, its speed, first talker's azimuth, its speed, ...), in degrees and ticks. The
ears hear azimuth minus yaw. All may rest, the head may turn, or the talkers may walk. Each of these
modes has a Kalman filter, and the filters exchange their states at every tick (interacting
multiple models; Blom and Bar-Shalom 1988).
"""

from typing import NamedTuple

import numpy as np

from casa.compute import inlined
from casa.tracker.hermitian import Angles

MOST_TALKERS = 8
STATE_SIZE = 2 + 2 * MOST_TALKERS
STEPS_A_TICK = 2
REST, TURNING, WALKING = range(3)


class Motion(NamedTuple):
    """How things move in each mode. The first mode is rest.

    Attributes
    ----------
    keep, noise : (n_modes, 4)
        The share that a tick keeps, and the variance that it adds, for the yaw, its speed, a
        talker's azimuth and its speed.
    duration : (n_modes,)
        The mean number of ticks before a movement ends in rest.
    habits : (n_habits, n_modes)
        How common each movement is against rest: where all sit still, where the listener
        looks about, and where people walk.
    yaw_variance, speed_variance
        Of the yaw at the start, and of a talker's speed when first heard.
    turn_variance, stride_variance
        Of a whole turn of the head, and of a talker's move, that nothing showed.
    outlier
        In squared standard deviations. Past this, an error costs only its logarithm.
    """

    keep: Angles = np.array([[1, 0.1, 1, 0.3], [0.99, 0.75, 1, 0.9], [1, 0.1, 1, 0.97]])
    noise: Angles = np.array([[0.15, 0, 0.005, 0], [15, 25, 1.5, 0], [0.1, 0, 0.3, 0.3]])
    duration: Angles = np.array([np.inf, 6.0, 200.0])
    habits: Angles = np.array([[1, 1e-3, 1e-4], [0.85, 0.15, 1e-4], [0.1, 0.003, 0.9]])
    yaw_variance: float = 20.0**2
    speed_variance: float = 2.0
    turn_variance: float = 35.0**2
    stride_variance: float = 25.0**2
    outlier: float = 9.0

    def with_fixed_head(self) -> "Motion":
        """The head never turns, so whatever moves is a talker."""
        habits = self.habits.copy()
        habits[:, TURNING] = 1e-12
        return self._replace(habits=habits)


@inlined
def predict(
    motion: Motion,
    size: int,
    chance: Angles,
    habit: Angles,
    mean: Angles,
    covariance: Angles,
    scratch: Angles,
) -> None:
    """One tick on the first `size` entries, in place.

    `chance` and `habit` are (n_modes,), `mean` (n_modes, n), `covariance` (n_modes, n, n), and
    `scratch` (n_modes, n + 2, n).
    """
    n_modes = len(chance)
    for after in range(n_modes):
        flows, mixed, total = scratch[after, -1], scratch[after, -2], 0.0
        for before in range(n_modes):
            flows[before] = chance[before] * _transition(motion, habit, before, after)
            total += flows[before]
        flows[n_modes] = total
        for i in range(size):
            mixed[i] = 0
            for before in range(n_modes):
                mixed[i] += flows[before] / total * mean[before, i]
            for j in range(i + 1):
                value = 0.0
                for before in range(n_modes):
                    apart = (mean[before, i] - mixed[i]) * (mean[before, j] - mixed[j])
                    value += flows[before] * (covariance[before, i, j] + apart)
                scratch[after, i, j] = scratch[after, j, i] = value / total
    for mode in range(n_modes):
        chance[mode] = scratch[mode, -1, n_modes]
        old, mixed, new, keep = (
            scratch[mode],
            scratch[mode, -2],
            covariance[mode],
            motion.keep[mode],
        )
        for i in range(0, size, 2):
            a, b = keep[min(i, 2)], keep[min(i, 2) + 1]
            mean[mode, i], mean[mode, i + 1] = a * mixed[i] + b * mixed[i + 1], b * mixed[i + 1]
            for j in range(0, size, 2):
                c, d = keep[min(j, 2)], keep[min(j, 2) + 1]
                speeds, one, other = (
                    b * d * old[i + 1, j + 1],
                    a * d * old[i, j + 1],
                    b * c * old[i + 1, j],
                )
                new[i, j] = a * c * old[i, j] + one + other + speeds
                new[i, j + 1], new[i + 1, j], new[i + 1, j + 1] = (
                    one + speeds,
                    other + speeds,
                    speeds,
                )
            new[i, i] += motion.noise[mode, min(i, 2)]
            new[i + 1, i + 1] += motion.noise[mode, min(i, 2) + 1]


@inlined
def _transition(motion: Motion, habit: Angles, before: int, after: int) -> float:
    """A movement ends in rest, and begins as often as its habit implies."""
    staying, going = 1.0, 0.0
    for mode in range(len(habit)):
        if mode != before:
            flow = (
                1 / motion.duration[before]
                if mode == REST
                else habit[mode] / habit[REST] / motion.duration[mode]
            )
            staying -= flow
            going += flow * (mode == after)
    return staying if before == after else going


@inlined
def surprise(
    mean: Angles, covariance: Angles, at: int, turns: float, azimuth: float, variance: float
) -> tuple[float, float]:
    """The error and its variance when entry `at`, less `turns` times the yaw, is heard."""
    error = azimuth - mean[at] + turns * mean[0]
    spread = covariance[at, at] + turns * (covariance[0, 0] - 2 * covariance[at, 0])
    return error - 360 * np.floor(error / 360 + 0.5), spread + variance


@inlined
def log_density(motion: Motion, error: float, variance: float) -> float:
    """A Gaussian's, with a heavy tail."""
    miss = error * error / variance
    if miss > motion.outlier:
        miss = motion.outlier * (1 + np.log(miss / motion.outlier))
    return -0.5 * (miss + np.log(2 * np.pi * variance))


@inlined
def correct(
    size: int,
    mean: Angles,
    covariance: Angles,
    at: int,
    turns: float,
    error: float,
    variance: float,
    gain: Angles,
) -> None:
    """The Kalman update of one mode by a `surprise`, in place. `gain` is scratch."""
    for i in range(size):
        gain[i] = covariance[at, i] - turns * covariance[0, i]
    for i in range(size):
        mean[i] += gain[i] * error / variance
        for j in range(size):
            covariance[i, j] -= gain[i] * gain[j] / variance


@inlined
def seat(
    size: int,
    mean: Angles,
    covariance: Angles,
    at: int,
    turns: float,
    azimuth: float,
    variance: float,
    speed_variance: float,
) -> None:
    """Forget entry `at` in one mode, and put it where it is heard now."""
    for i in range(size):
        covariance[at, i] = covariance[i, at] = turns * covariance[0, i]
        covariance[at + 1, i] = covariance[i, at + 1] = 0
    mean[at], mean[at + 1] = azimuth + turns * mean[0], 0
    covariance[at, at] = turns * covariance[0, 0] + variance
    covariance[at + 1, at + 1] = speed_variance


@inlined
def turn(size: int, covariance: Angles, motion: Motion) -> None:
    """Allow in one mode for a whole turn of the head."""
    covariance[0, 0] += motion.turn_variance
    for at in range(2, size, 2):  # With another head than the templates', angles are out of scale.
        covariance[at, at] += motion.turn_variance / 100

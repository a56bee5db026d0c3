"""Where the listener faces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.scenes.spaces import Route
from casa.scenes.toml_table import Number
from hrtf import wrap_deg
from hrtf.directions import Floats

STEP_S = 0.02
_STIFFNESS_PER_S = 10.0  # of a critically damped neck: a small turn takes about half a second
_SWAY_STEP_S = 1.5


@dataclass(frozen=True, slots=True)
class Turning:
    """A scripted yaw, or one that goes the share `follow` of the way to whoever has the turn."""

    yaw_deg: tuple[Number, ...] = ()
    time_s: tuple[Number, ...] = ()
    follow: Number = Number(((0.0, 0.0),))  # noqa: RUF009
    delay_s: Number = Number(((0.15, 0.9),))  # noqa: RUF009
    speed_deg_s: Number = Number(((160.0, 160.0),))  # noqa: RUF009
    sway_deg: Number = Number(((0.0, 0.0),))  # noqa: RUF009


def following_yaw(
    turning: Turning, turns: Sequence[tuple[float, Route]], time_s: Floats, rng: np.random.Generator
) -> Floats:
    """The yaw at moments `STEP_S` apart, given when each turn begins and its talker's route."""
    share, fastest = turning.follow.draw(rng), turning.speed_deg_s.draw(rng)
    noticed_s = np.maximum.accumulate([start_s + turning.delay_s.draw(rng) for start_s, _ in turns])
    edges = [*np.searchsorted(time_s, noticed_s), len(time_s)]
    aims = np.zeros(len(time_s))
    for (_, route), first, last in zip(turns, edges, edges[1:], strict=False):
        aims[first:last] = share * wrap_deg(route.pose(time_s[first:last])[0])
    yaw, speed, yaws = 0.0, 0.0, []
    for aim in aims.tolist():
        yaws.append(yaw)
        speed += STEP_S * _STIFFNESS_PER_S * (_STIFFNESS_PER_S * (aim - yaw) - 2 * speed)
        speed = min(max(speed, -fastest), fastest)
        yaw += STEP_S * speed
    return np.round(yaws, 2)  # so that the head comes to rest


def sway(turning: Turning, time_s: Floats, rng: np.random.Generator) -> Floats:
    """A slow random drift about zero, with a standard deviation near `sway_deg`."""
    from scipy.interpolate import CubicSpline

    knots_s = np.arange(0, time_s[-1] + 2 * _SWAY_STEP_S, _SWAY_STEP_S)
    return CubicSpline(knots_s, rng.normal(0, turning.sway_deg.draw(rng), len(knots_s)))(time_s)

"""The directional part of each voice's state, filtered around the look-ahead's path."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import hrtf
from casa.tracker.cues import (
    FRAMES,
    Cues,
    density,
    diffuse_density,
    direction_models,
    evidence,
    mixture,
)
from casa.tracker.filter import Chain, smooth
from casa.tracker.hermitian import Floats
from casa.tracker.steering import Angles, exact_steering

_REACH = 10  # lateral cells on each side of the path
ALL_POLAR_DEG = np.arange(-180, 180, 7.5)
_BLUR = 0.12  # radians at 4 kHz: what the size of a cell does to the phase
_DIFFUSE = 0.004
_TEMPER = 0.15  # cues overlap in time and frequency, so each counts for less than one
_MOST_EVIDENCE = 8.0  # a step, or loud passages would decide everything
_TRESPASS_DEG = 2.0  # how much nearer another's path a source may be
_OFFSET_STEP = 0.08
_POLAR_STEP = 0.01
_POLAR_JUMP = 1e-7


@dataclass(frozen=True, slots=True, eq=False)
class DirectionGrid:
    """Directions with their densities (see `direction_models`); the polar angle runs fastest."""

    lateral_deg: Angles
    polar_deg: Angles
    models: Floats

    @classmethod
    def of(cls, head: hrtf.Head) -> "DirectionGrid":
        """The whole sphere or the horizontal plane, in cells of about equal interaural delay."""
        even = np.linspace(-1, 1, 97)
        lateral = 89 * (0.62 * even + 0.38 * even**3)
        polar = np.array([-180.0, 0.0]) if head.horizontal_only else ALL_POLAR_DEG
        steering = exact_steering(
            head, lateral.repeat(len(polar)), np.tile(polar, len(lateral)), FRAMES.size
        )
        blur = 0.01 + _BLUR * FRAMES.frequencies_hz / 4000
        return cls(lateral, polar, direction_models(steering, blur, _DIFFUSE))


@dataclass(frozen=True, slots=True, eq=False)
class Course:
    """One voice's direction at each step of the cues.

    Attributes
    ----------
    lateral_deg, polar_deg : (n_steps,)
        The polar angle is unwrapped.
    polar_belief : (n_steps, n_polar)
        Over the grid's polar angles.
    """

    lateral_deg: Angles
    polar_deg: Angles
    polar_belief: Floats


def polar_prior(polar_deg: Angles, behind: float = 0.25) -> Angles:
    """Talkers are mostly near ear height, and `behind` times as often behind as ahead."""
    front, back = hrtf.wrap_deg(polar_deg), hrtf.wrap_deg(polar_deg - 180)
    prior = np.exp(-0.5 * (front / 18) ** 2) + behind * np.exp(-0.5 * (back / 18) ** 2) + 0.005
    return prior / prior.sum()


def follow_directions(
    cues: Cues,
    grid: DirectionGrid,
    paths_deg: Angles,
    densities: list[Floats],
    particles: int,
    keys: list[np.uint64],
) -> list[Course]:
    """Filter and smooth each source's direction around its path, (n_sources, n_steps).

    `densities` are the cues' along each path. Each source gets only what the others leave, so
    one that is silent is not drawn to one that speaks.
    """
    width, n_polar = 2 * _REACH + 1, len(grid.polar_deg)
    cells, diffuse, densities = (
        np.arange(len(grid.lateral_deg)),
        diffuse_density(cues),
        list(densities),
    )
    courses = []
    for source, key in enumerate(keys):
        guide = np.interp(paths_deg[source], grid.lateral_deg, cells).round().astype(np.intp)
        first = np.clip(guide - _REACH, 0, len(cells) - width)
        others = mixture(cues, [diffuse, *densities[:source], *densities[source + 1 :]])
        scores = evidence(cues, grid.models, others, first * n_polar, width * n_polar)
        distance = np.abs(
            grid.lateral_deg[first[:, None] + np.arange(width)] - paths_deg[..., None]
        )
        mine = distance[source] <= distance.min(0) + _TRESPASS_DEG
        scores = np.maximum(scores, 0).reshape(-1, width, n_polar) * mine[..., None]
        scores *= _TEMPER / (1 + _TEMPER * scores.max((1, 2), keepdims=True) / _MOST_EVIDENCE)
        belief = smooth(scores, _offset_chain(width), _polar_chain(grid.polar_deg), particles, key)
        likeliest = first * n_polar + belief.reshape(len(belief), -1).argmax(1)
        densities[source] = (densities[source] + density(cues, grid.models, likeliest)) / 2
        courses.append(_course(belief, grid, first))
    return courses


def _course(belief: Floats, grid: DirectionGrid, first: NDArray[np.intp]) -> Course:
    polar_belief = belief.sum(1)
    # A mean over front and back would point at neither: average only around the likeliest angle.
    peak = grid.polar_deg[polar_belief.argmax(1)]
    away = hrtf.wrap_deg(grid.polar_deg - peak[:, None])
    near = belief * (np.abs(away) < 35)[:, None]
    near /= near.sum((1, 2), keepdims=True)
    cell = first + near.sum(2) @ np.arange(belief.shape[1])
    lateral = np.interp(cell, np.arange(len(grid.lateral_deg)), grid.lateral_deg)
    return Course(lateral, np.unwrap(peak + (near.sum(1) * away).sum(1), period=360), polar_belief)


def _offset_chain(width: int) -> Chain:
    offsets = np.arange(width) - width // 2
    start = np.exp(-0.5 * (offsets / 4) ** 2)
    return Chain.of(start, _OFFSET_STEP ** np.abs(offsets[:, None] - offsets) * start**0.1)


def _polar_chain(polar_deg: Angles) -> Chain:
    prior, stay = polar_prior(polar_deg), np.eye(len(polar_deg))
    step = (np.roll(stay, 1, 1) + np.roll(stay, -1, 1)) * np.minimum(prior / prior[:, None], 1)
    step *= len(polar_deg) > 2  # front and back are no neighbours
    return Chain.of(prior, stay + _POLAR_STEP * step + _POLAR_JUMP * prior)

"""What the tracker knows of the listener's HRTF."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

import hrtf
from casa.tracker.evidence.cues import FRAMES
from casa.tracker.evidence.densities import direction_models
from casa.tracker.hermitian import Angles, Floats
from casa.tracker.spatial.steering import WIDEST_LATERAL_DEG, SmoothedHrtf, measured_steering

LATERAL_DEG = np.arange(-WIDEST_LATERAL_DEG, WIDEST_LATERAL_DEG + 1.0)
ALL_POLAR_DEG = np.arange(-180, 180, 7.5)

# How far a smoothed HRTF's phase is off, in radians: anywhere, and more at 4 kHz to the side.
_BLUR, _SIDE_BLUR = 0.03, 0.3
_HIGH_BLUR, _DIFFUSE = 0.2, 0.02  # more at 4 kHz, and the share of diffuse sound
_CELL_BLUR = 0.12  # radians at 4 kHz: what the size of a grid's cell does to the phase
_GRID_DIFFUSE = 0.004


@dataclass(frozen=True, slots=True, eq=False)
class DirectionGrid:
    """Directions with their densities (see `direction_models`); the polar angle runs fastest."""

    lateral_deg: Angles
    polar_deg: Angles
    models: Floats

    @classmethod
    def of(cls, head: hrtf.Head, phase: bool) -> "DirectionGrid":
        """The whole sphere or the horizontal plane, in cells of about equal interaural delay."""
        even = np.linspace(-1, 1, 97)
        lateral = 89 * (0.62 * even + 0.38 * even**3)
        polar = np.array([-180.0, 0.0]) if head.horizontal_only else ALL_POLAR_DEG
        steering = measured_steering(
            head, lateral.repeat(len(polar)), np.tile(polar, len(lateral)), FRAMES.size
        )
        blur = 0.01 + _CELL_BLUR * FRAMES.frequencies_hz / 4000
        return cls(lateral, polar, direction_models(steering, blur, _GRID_DIFFUSE, phase=phase))

    @classmethod
    def lateral(cls, models: Floats) -> "DirectionGrid":
        """Only `LATERAL_DEG`, in front and at ear height."""
        return cls(LATERAL_DEG, np.zeros(1), models)


@dataclass(frozen=True, slots=True, eq=False)
class HrtfModel:
    """
    Attributes
    ----------
    own
        The head that the recording was made with, if the user has it.
    smoothed
        Its outline, or the built-in head's.
    lateral_models : (n_bins, 4, n_lateral)
        The cues' densities at `LATERAL_DEG`.
    grid
        The directions that the filter tells apart. Another head says nothing of the polar angle.
    phase
        Whether the interaural phase is used, or only the level difference.
    """

    own: hrtf.Head | None
    smoothed: SmoothedHrtf
    lateral_models: Floats
    grid: DirectionGrid
    phase: bool

    @classmethod
    def of(cls, own: hrtf.Head | None, *, phase: bool = True) -> "HrtfModel":
        smoothed = SmoothedHrtf.of(own)
        side = _SIDE_BLUR * np.abs(np.sin(np.deg2rad(np.clip(LATERAL_DEG, -90, 90))))[:, None]
        steering, height = smoothed.steering(LATERAL_DEG, FRAMES.size), FRAMES.frequencies_hz / 4000
        blur = _BLUR + (_HIGH_BLUR + side) * height
        models = direction_models(steering, blur, _DIFFUSE, phase=phase)
        grid = DirectionGrid.of(own, phase) if own else DirectionGrid.lateral(models)
        return cls(own, smoothed, models, grid, phase)

    def outline_only(self) -> "HrtfModel":
        """For a head that turns out not to be the listener's."""
        return replace(self, own=None, grid=DirectionGrid.lateral(self.lateral_models))


def lateral_cells(lateral_deg: Angles) -> NDArray[np.intp]:
    """The index of the nearest of `LATERAL_DEG` to each angle."""
    return np.interp(lateral_deg, LATERAL_DEG, np.arange(len(LATERAL_DEG))).round().astype(np.intp)

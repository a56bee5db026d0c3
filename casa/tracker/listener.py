"""What the tracker knows of the listener's head."""

from dataclasses import dataclass

import numpy as np

import hrtf
from casa.tracker.directions import DirectionGrid
from casa.tracker.hermitian import Floats
from casa.tracker.lookahead import LATERAL_DEG, rough_models
from casa.tracker.steering import RoughHead


@dataclass(frozen=True, slots=True, eq=False)
class Listener:
    """
    Attributes
    ----------
    own
        The head that the recording was made with, if the user has it.
    rough, models
        Its outline, or the built-in head's, and the look-ahead's densities.
    grid
        The directions that the filter tells apart. Another head says nothing of the polar angle.
    """

    own: hrtf.Head | None
    rough: RoughHead
    models: list[Floats]
    grid: DirectionGrid

    @classmethod
    def of(cls, own: hrtf.Head | None) -> "Listener":
        rough = RoughHead.of(own or hrtf.builtin())
        models = rough_models(rough)
        grid = DirectionGrid.of(own) if own else DirectionGrid(LATERAL_DEG, np.zeros(1), models[0])
        return cls(own, rough, models, grid)

"""Responses as a file holds them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hrtf.directions import Floats


@dataclass(frozen=True, slots=True, eq=False)
class Measurement:
    """Impulse responses at the file's own rate and length.

    Attributes
    ----------
    responses : (n_measured, n_receivers, n_taps)
    delay : (n_measured, n_receivers)
        Samples to add before each response.
    position : (n_measured, 3)
        Of the source, in metres: ahead of, to the left of and above the listener.
    notes
        What was corrected or left out.
    listed_side : (n_receivers,)
        How far to the left the file says that each receiver is, if it says so.
    """

    responses: NDArray[np.float32]
    rate: float
    delay: Floats
    position: Floats
    notes: tuple[str, ...] = ()
    listed_side: Floats | None = None

    @property
    def vectors(self) -> Floats:
        """Unit vectors towards the sources, (n_measured, 3)."""
        return self.position / np.linalg.norm(self.position, axis=1, keepdims=True)

    @property
    def energy(self) -> Floats:
        """Of each response, (n_measured, n_receivers)."""
        return np.einsum("mrt,mrt->mr", self.responses, self.responses, dtype=float)

    def noted(self, note: str, **changes: Any) -> "Measurement":
        """With these fields changed, and a note that says so."""
        return replace(self, notes=(*self.notes, note), **changes)

    def keep(self, rows: NDArray[np.intp], note: str) -> "Measurement":
        """Only these rows, with the note if that leaves any out."""
        if len(rows) == len(self.position):
            return self
        return self.noted(
            note,
            responses=self.responses[rows],
            delay=self.delay[rows],
            position=self.position[rows],
        )

    def ears(self, left: int, right: int, note: str) -> "Measurement":
        """Only these two receivers."""
        pair = [left, right]
        return self.noted(
            note,
            responses=self.responses[:, pair],
            delay=self.delay[:, pair],
            listed_side=None if self.listed_side is None else self.listed_side[pair],
        )

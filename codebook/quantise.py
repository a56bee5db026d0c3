"""Finding the entry nearest to each frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codebook.search import Index, cell_centres, make_index, nearest

_CELL_SIZE = 256
_PROBES = 16


@dataclass(frozen=True, slots=True, eq=False)
class Quantiser:
    """Searches the cells around each frame, or everything if the codebook is small."""

    index: Index

    @classmethod
    def of(cls, spectra_db: NDArray[np.float32], *, exhaustive: bool = False) -> "Quantiser":
        n_cells = len(spectra_db) // _CELL_SIZE
        if exhaustive or n_cells < 2 * _PROBES:
            return cls(make_index(spectra_db))
        centres = cell_centres(spectra_db, n_cells)
        return cls(
            make_index(spectra_db, centres=centres, cells=nearest(centres, spectra_db)[:, 0])
        )

    def __call__(self, frames_db: NDArray[np.floating]) -> NDArray[np.int32]:
        """Euclidean in dB: (n_frames, n_bands) -> (n_frames,)."""
        centres = self.index.centres
        cells = (
            None
            if centres is None
            else nearest(centres, frames_db, min(_PROBES, self.index.n_cells))
        )
        return nearest(self.index, frames_db, cells=cells)[:, 0]

"""Finding the entry nearest to each frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from codebook.search import Index, index_in_cells, make_index, nearest

_PROBES = 6


@dataclass(frozen=True, slots=True, eq=False)
class Quantiser:
    """Searches the cells around each frame, or everything if the codebook is small."""

    index: Index

    @classmethod
    def of(cls, spectra_db: NDArray[np.float32], *, exhaustive: bool = False) -> "Quantiser":
        return cls(make_index(spectra_db) if exhaustive else index_in_cells(spectra_db, _PROBES))

    def __call__(self, frames_db: NDArray[np.floating]) -> NDArray[np.int32]:
        """Euclidean in dB: (n_frames, n_bands) -> (n_frames,)."""
        return nearest(self.index, frames_db)[:, 0]

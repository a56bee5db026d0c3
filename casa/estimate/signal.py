"""What a method reads."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Signal(Protocol):
    """A recording as methods see it: at the analysis rate, without DC, at unit mean power."""

    @property
    def n_channels(self) -> int: ...

    @property
    def n_samples(self) -> int: ...

    @property
    def bandwidth_hz(self) -> float:
        """Half the rate of the original, or of the analysis if that is lower."""

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """(n_channels, stop - start). The whole may not fit in memory."""


def overlapping_blocks(n_samples: int, longest: int, overlap: int) -> list[tuple[int, int]]:
    """Cut `0:n_samples` into the fewest equal (start, stop) blocks that share `overlap` samples."""
    count = max(1, -(-(n_samples - overlap) // (longest - overlap)))
    starts = [index * (n_samples - overlap) // count for index in range(count)]
    return list(zip(starts, [*(start + overlap for start in starts[1:]), n_samples], strict=True))

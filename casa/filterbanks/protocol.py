"""What the remix stage needs of a filterbank."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

RATE = 16000
"""Every method analyses at this rate, in Hz."""


class Filterbank(Protocol):
    """Frame `t` is centred on sample `t * hop`."""

    @property
    def hop(self) -> int: ...

    @property
    def frequencies_hz(self) -> NDArray[np.float64]:
        """Centre of each bin, (n_bins,)."""

    def analyse(self, samples: NDArray[np.float32]) -> NDArray[np.complex64]:
        """(..., n_samples) -> (..., n_frames, n_bins)."""

    def apply(self, samples: NDArray[np.float32], gain: NDArray[np.float32]) -> NDArray[np.float32]:
        """Filter (n_channels, n_samples) by a real gain, (n_frames, n_bins), without delay."""

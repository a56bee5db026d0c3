"""Resampling any span of a long sound, in step with every other span."""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd

import numpy as np
import soxr
from numpy.typing import NDArray

from casa.audio.samples import padded_slice

_FILTER_REACH = 160  # Samples at the lower rate, beyond which soxr's filter has died away.


@dataclass(frozen=True, slots=True)
class Resampler:
    """Sample 0 is at the same instant at both rates."""

    source_rate: int
    target_rate: int

    def count(self, n_samples: int) -> int:
        """How many target samples cover this many source samples."""
        return -(-n_samples * self.target_rate // self.source_rate)

    @property
    def reach(self) -> int:
        """How many source samples `read` may ask for on either side of its span."""
        return self._margin + self._period

    def read(
        self, source: Callable[[int, int], NDArray[np.float32]], start: int, stop: int
    ) -> NDArray[np.float32]:
        """Target samples `start:stop` of `source(start, stop) -> (n_channels, stop - start)`."""
        if self.source_rate == self.target_rate:
            return source(start, stop)
        first = start * self.source_rate // self.target_rate - self._margin
        first -= first % self._period
        last = stop * self.source_rate // self.target_rate + self._margin
        result = soxr.resample(source(first, last).T, self.source_rate, self.target_rate).T
        offset = self.count(first)
        return padded_slice(result, start - offset, stop - offset)

    @property
    def _period(self) -> int:
        """Source samples between the instants that both rates share."""
        return self.source_rate // gcd(self.source_rate, self.target_rate)

    @property
    def _margin(self) -> int:
        return _FILTER_REACH * -(-self.source_rate // self.target_rate)

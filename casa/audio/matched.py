"""A recording as matched recorders would have made it, and the way back."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from casa.audio.mismatch import Mismatch
from casa.audio.recording import Recording
from casa.audio.samples import spans


class MatchedEars:
    """A `Signal` with the recording's length and mean power, and without its `mismatch`."""

    def __init__(self, recording: Recording, mismatch: Mismatch) -> None:
        self._recording, self._mismatch = recording, mismatch
        self.n_channels, self.n_samples = recording.n_channels, recording.n_samples
        self.bandwidth_hz = recording.bandwidth_hz
        before = after = 0.0
        for span in spans(0, self.n_samples):
            before += np.square(recording.read(*span)).sum(dtype=np.float64)
            after += np.square(mismatch.undo(recording.read, *span)).sum(dtype=np.float64)
        self._scale = np.float32(np.sqrt(after / before))

    @property
    def reach(self) -> int:
        """How far beyond its span `as_recorded` reads."""
        return self._mismatch.inverse().reach(self.n_samples)

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """(2, stop - start)."""
        return self._mismatch.undo(self._recording.read, start, stop) / self._scale

    def as_recorded(
        self, read: Callable[[int, int], NDArray[np.float32]], start: int, stop: int
    ) -> NDArray[np.float32]:
        """Parts of this signal, (..., 2, stop - start), with the recording's timing and levels."""
        return self._mismatch.inverse().undo(read, start, stop) * self._scale

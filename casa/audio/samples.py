"""Stores of samples that are read a span at a time."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Protocol
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

BLOCK = 1 << 17
"""Samples handled at once when walking through a recording."""

_MAX_SPOOL_MEMORY = 32 << 20


class Samples(Protocol):
    """Sound that need not fit in memory."""

    @property
    def n_channels(self) -> int: ...

    @property
    def n_samples(self) -> int: ...

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """A new array, (n_channels, stop - start), with zeros outside the sound."""


def spans(start: int, stop: int, size: int = BLOCK) -> Iterator[tuple[int, int]]:
    """Cut `start:stop` into consecutive (start, stop) pairs of at most `size` samples."""
    return ((first, min(first + size, stop)) for first in range(start, stop, size))


def padded_slice(samples: NDArray[np.generic], start: int, stop: int) -> NDArray[np.float32]:
    """A copy of `samples[..., start:stop]`, with zeros for indices before 0 or past the end."""
    result = np.zeros((*samples.shape[:-1], stop - start), np.float32)
    inside = samples[..., max(start, 0) : max(stop, 0)]
    lead = max(-start, 0)
    result[..., lead : lead + inside.shape[-1]] = inside
    return result


class ArraySamples:
    """A caller's array, (n_channels, n_samples), which is neither copied nor changed."""

    def __init__(self, samples: NDArray[np.generic]) -> None:
        self._samples = samples
        self.n_channels, self.n_samples = samples.shape

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        return padded_slice(self._samples, start, stop)


class Spool:
    """Samples kept in memory while they are few, then in a nameless file in the folder `scratch`.

    The file is read rather than mapped, since mapped pages count as resident memory.
    """

    def __init__(self, n_channels: int, scratch: Path | None = None) -> None:
        self.n_channels, self.n_samples = n_channels, 0
        folder = None if scratch is None else str(scratch)
        self._file = SpooledTemporaryFile(_MAX_SPOOL_MEMORY, dir=folder)  # noqa: SIM115
        self._lock = Lock()
        finalize(self, self._file.close)

    def append(self, samples: NDArray[np.float32]) -> None:
        """Add (n_channels, n_samples) at the end. All appending comes before any reading."""
        self._file.write(np.ascontiguousarray(samples.T, np.float32).data)
        self.n_samples += samples.shape[1]

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        frames = np.zeros((stop - start, self.n_channels), np.float32)
        with self._lock:
            self._file.seek(max(start, 0) * self.n_channels * frames.itemsize)
            self._file.readinto(frames[max(-start, 0) :].data)
        return np.ascontiguousarray(frames.T)

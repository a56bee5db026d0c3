"""A file on which no write appears to fail, for HDF5, which crashes when one does."""

import io
import os
from typing import Any


class DeferringFile(io.FileIO):
    """Keeps the first error in `failure`, for the owner to raise once HDF5 has closed the file.

    From then on writes go to memory. HDF5 reads some of them back, and must find them unchanged.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path, "r+")
        self.failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        start = self.tell()
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)  # Its frames would hold on to HDF5's buffer.
        if rest:
            self._unwritten.append((start, bytes(whole)))
            self.seek(start + len(whole))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        n_read, stop = super().readinto(view) or 0, start + len(view)
        view[n_read:] = bytes(len(view) - n_read)
        for at, data in self._unwritten:
            if (first := max(at, start)) < (last := min(at + len(data), stop)):
                view[first - start : last - start] = data[first - at : last - at]
        self.seek(stop)
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0

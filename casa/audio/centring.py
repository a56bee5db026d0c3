"""Taking out DC and digital silence, which say nothing about the sources."""

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import BLOCK, Samples, spans

_SILENCE_SECONDS = 0.02  # A value held this long on every channel is digital silence.


class Centred:
    """Samples `start:stop` of a sound, without DC, and with zeros wherever it is digitally silent.

    With `trim`, that span leaves out silence at both ends. `n_sounding` samples are not silent.
    """

    def __init__(self, samples: Samples, rate: int, *, trim: bool) -> None:
        self._samples, self._cell = samples, round(_SILENCE_SECONDS * rate)
        self.start, self.stop = (
            _sounding_span(samples, self._cell) if trim else (0, samples.n_samples)
        )
        self.n_channels, self.n_samples = samples.n_channels, self.stop - self.start

        total, self.n_sounding = np.zeros(self.n_channels), 0
        sounding: list[NDArray[np.bool_]] = [np.zeros(0, bool)]
        for span in spans(self.start, self.stop, BLOCK - BLOCK % self._cell):
            block = samples.read(*span)
            edges = np.arange(0, block.shape[1], self._cell)
            varies = np.maximum.reduceat(block, edges, 1) > np.minimum.reduceat(block, edges, 1)
            sounding.append(np.logical_or.reduce(varies))
            total += np.add.reduceat(block, edges, 1, np.float64)[:, sounding[-1]].sum(axis=1)
            self.n_sounding += int(np.diff(edges, append=block.shape[1])[sounding[-1]].sum())
        self._offset = (total[:, None] / max(self.n_sounding, 1)).astype(np.float32)
        self._silent_cells = np.flatnonzero(~np.concatenate(sounding))

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        block = self._samples.read(self.start + start, self.start + stop)
        block -= self._offset
        block[:, : max(-start, 0)] = 0
        block[:, max(self.n_samples - start, 0) :] = 0
        within = np.searchsorted(self._silent_cells, [start // self._cell, stop // self._cell + 1])
        for begin in self._silent_cells[slice(*within)] * self._cell - start:
            block[:, max(begin, 0) : begin + self._cell] = 0
        return block


def _sounding_span(samples: Samples, shortest: int) -> tuple[int, int]:
    """What is left once a value held for at least `shortest` samples is cut from each end."""
    length = samples.n_samples
    first, last = samples.read(0, 1), samples.read(length - 1, length)
    start, stop = length, 0
    for begin, end in spans(0, length):
        if (differs := (samples.read(begin, end) != first).any(axis=0)).any():
            start = begin + int(differs.argmax())
            break
    for begin, end in reversed(list(spans(0, length))):
        if (differs := (samples.read(begin, end) != last).any(axis=0)).any():
            stop = end - int(differs[::-1].argmax())
            break
    start = start if start >= shortest else 0
    return start, max(start, stop if length - stop >= shortest else length)

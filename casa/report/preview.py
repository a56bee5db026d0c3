"""The stems in pieces that a page can play.

A page opened from disk may not read the samples of a WAV file, but it may load scripts. So the
stems are copied as 16-bit text, piece by piece: into the page, or into scripts beside it.
"""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray
from soundfile import SoundFile

from casa.audio.resampling import Resampler
from casa.audio.samples import spans

PIECE_S = 10
MAX_EMBEDDED_BYTES = 24_000_000
_LONG_RATE = 24_000  # for what is too long to embed at its own rate
_PLAYABLE_RATES = (8000, 96_000)  # those that every browser must accept
_OUTLINE_CELLS = 4000


@dataclass(eq=False)
class Preview:
    """Open stems of one shape. `outline` and `mix_peak` fill as `pieces` is consumed.

    Attributes
    ----------
    outline : list of (n_stems, cells_per_piece)
        Each piece's peak amplitudes over time.
    """

    stems: Sequence[SoundFile]
    outline: list[NDArray[np.float32]] = field(default_factory=list)
    mix_peak: float = 0.0

    @property
    def rate(self) -> int:
        own = int(np.clip(self.stems[0].samplerate, *_PLAYABLE_RATES))
        return own if self._fits(own) else min(own, _LONG_RATE)

    @property
    def embedded(self) -> bool:
        return self._fits(self.rate)

    @property
    def n_samples(self) -> int:
        return self._resampler.count(self.stems[0].frames)

    @property
    def cells_per_piece(self) -> int:
        return int(np.clip(_OUTLINE_CELLS * PIECE_S * self.rate // self.n_samples, 1, 100))

    def pieces(self) -> Iterator[list[bytes]]:
        """The parts of one JSON object a piece: each stem's scale and interleaved samples."""
        size = PIECE_S * self.rate
        edges = np.arange(self.cells_per_piece) * size // self.cells_per_piece
        for start, stop in spans(0, self.n_samples, size):
            blocks = [
                self._resampler.read(partial(_read, stem), start, stop).T.ravel()
                for stem in self.stems
            ]
            cells = edges[edges < stop - start] * self.stems[0].channels
            peaks = np.array([np.maximum.reduceat(np.abs(block), cells) for block in blocks])
            self.outline.append(peaks)
            self.mix_peak = max(self.mix_peak, float(np.abs(sum(blocks)).max()))
            scales = np.maximum(peaks.max(axis=1), 1e-30) / 32767
            parts = [b'{"scales":', json.dumps(scales.tolist()).encode(), b',"stems":[']
            for block, scale in zip(blocks, scales, strict=True):
                parts += [b'"', b64encode(np.rint(block / scale).astype("<i2").data), b'"', b","]
            yield [*parts[:-1], b"]}"]

    @property
    def _resampler(self) -> Resampler:
        return Resampler(self.stems[0].samplerate, self.rate)

    def _fits(self, rate: int) -> bool:
        first = self.stems[0]
        n_values = len(self.stems) * first.channels * first.frames * rate / first.samplerate
        return bool(2 * n_values <= MAX_EMBEDDED_BYTES)


def _read(file: SoundFile, start: int, stop: int) -> NDArray[np.float32]:
    """(n_channels, stop - start), with zeros outside the file."""
    frames = np.zeros((stop - start, file.channels), np.float32)
    file.seek(max(start, 0))
    file.read(out=frames[max(-start, 0) :])
    return frames.T

"""How the right channel's recorder differs from the left's, and a filter that does the same."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from casa.filterbanks.protocol import RATE

_HOP = 256
_WINDOW = np.sin(np.pi * np.arange(2 * _HOP) / (2 * _HOP)).astype(np.float32)
_HZ = np.linspace(0, RATE / 2, _HOP + 1)


@dataclass(frozen=True, slots=True)
class Mismatch:
    """What was done to the right channel and not to the left. The default is nothing.

    Attributes
    ----------
    delay_ms
        How late it is at the first sample.
    drift_ppm
        How fast that delay grows, in microseconds a second.
    gain_db
        How much louder it is at 1 kHz.
    tilt_db
        How much that gain rises with each octave.
    """

    inverted: bool = False
    delay_ms: float = 0.0
    drift_ppm: float = 0.0
    gain_db: float = 0.0
    tilt_db: float = 0.0

    def lag(self, sample: NDArray[np.integer]) -> NDArray[np.float64]:
        """How many samples later the right channel has what the left has at each `sample`."""
        return self.delay_ms * RATE / 1000 + self.drift_ppm * 1e-6 * sample

    def level_db(self, hz: NDArray[np.float64]) -> NDArray[np.float64]:
        """The right channel's gain at each frequency. The tilt levels off below 100 Hz."""
        return self.gain_db + self.tilt_db * np.log2((hz + 100) / 1100)

    def inverse(self) -> "Mismatch":
        """The mismatch that undoes this one."""
        pace = 1 + self.drift_ppm * 1e-6
        timing = -self.delay_ms / pace, -self.drift_ppm / pace
        return Mismatch(self.inverted, *timing, -self.gain_db, -self.tilt_db)

    def reach(self, n_samples: int) -> int:
        """How far beyond its span `undo` reads, in a recording of this length."""
        return 3 * _HOP + ceil(np.abs(self.lag(np.array([0, n_samples]))).max())

    def undo(
        self, read: Callable[[int, int], NDArray[np.float32]], start: int, stop: int
    ) -> NDArray[np.float32]:
        """Samples `start:stop` of `read(start, stop) -> (..., 2, stop - start)`, with ears matched.

        The left channel keeps its timing, and each channel makes up half of the level difference.
        Frames lie on one grid, so the result does not depend on how a sound is cut into spans.
        """
        begins = np.arange(start // _HOP - 1, -(-stop // _HOP)) * _HOP
        lag = self.lag(begins + _HOP)
        shift = np.rint(lag).astype(np.intp)
        cuts = np.stack([begins, begins + shift])
        first = int(cuts.min())
        windows = sliding_window_view(read(first, int(cuts.max()) + 2 * _HOP), 2 * _HOP, axis=-1)
        spectra = np.fft.rfft(windows[..., [[0], [1]], cuts - first, :] * _WINDOW, norm="ortho")

        half = 10 ** (self.level_db(_HZ) / 40)
        advance = np.exp(2j * np.pi * np.outer(lag - shift, _HZ / RATE))
        spectra[..., 0, :, :] *= half
        spectra[..., 1, :, :] *= advance / (-half if self.inverted else half)

        frames = np.fft.irfft(spectra, norm="ortho").astype(np.float32, copy=False) * _WINDOW
        hops = frames[..., 1:, :_HOP] + frames[..., :-1, _HOP:]
        lead = start % _HOP
        return hops.reshape(*hops.shape[:-2], -1)[..., lead : lead + stop - start]

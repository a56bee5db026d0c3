"""The short-time Fourier transform."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from casa.filterbanks.protocol import RATE


@dataclass(frozen=True, slots=True)
class Stft:
    """Frames of `size` samples under a Hann window raised to `taper` (0.5 is root-Hann).

    Frame `t` is centred on sample `t * hop`. White noise of unit power has unit power in each bin.
    """

    size: int
    hop: int
    taper: float = 0.5

    @property
    def frequencies_hz(self) -> NDArray[np.float64]:
        return np.linspace(0, RATE / 2, self.size // 2 + 1)

    @property
    def window(self) -> NDArray[np.float32]:
        window = np.sin(np.pi * np.arange(self.size) / self.size) ** (2 * self.taper)
        return (window / np.linalg.norm(window)).astype(np.float32)

    def count_frames(self, n_samples: int) -> int:
        return -(-n_samples // self.hop) + 1

    def analyse(self, samples: NDArray[np.float32]) -> NDArray[np.complex64]:
        """(..., n_samples) -> (..., n_frames, n_bins)."""
        n_samples, lead = samples.shape[-1], self.size // 2
        length = (self.count_frames(n_samples) - 1) * self.hop + self.size
        padded = np.zeros((*samples.shape[:-1], length), np.float32)
        padded[..., lead : lead + n_samples] = samples
        frames = sliding_window_view(padded, self.size, axis=-1)[..., :: self.hop, :]
        # With a norm, NumPy stays in single precision.
        spectra = np.fft.rfft(frames * (self.window * self.size), norm="forward")
        return spectra.astype(np.complex64, copy=False)

    def synthesise(self, spectra: NDArray[np.complex64], n_samples: int) -> NDArray[np.float32]:
        """The least-squares inverse of `analyse`."""
        window = self.window
        frames = np.fft.irfft(spectra, self.size).astype(np.float32, copy=False)
        frames *= window
        weight = self._overlap_add(np.broadcast_to(window**2, frames.shape[-2:]), n_samples)
        return self._overlap_add(frames, n_samples) / weight

    def apply(self, samples: NDArray[np.float32], gain: NDArray[np.float32]) -> NDArray[np.float32]:
        """Filter (n_channels, n_samples) by a real gain, (n_frames, n_bins)."""
        return self.synthesise(self.analyse(samples) * gain, samples.shape[-1])

    def _overlap_add(self, frames: NDArray[np.float32], n_samples: int) -> NDArray[np.float32]:
        *outer, n_frames, _ = frames.shape
        n_parts = -(-self.size // self.hop)
        total = np.zeros((*outer, n_frames + n_parts, self.hop), np.float32)
        for part in range(n_parts):
            piece = frames[..., part * self.hop : (part + 1) * self.hop]
            total[..., part : part + n_frames, : piece.shape[-1]] += piece
        return total.reshape(*outer, -1)[..., self.size // 2 : self.size // 2 + n_samples]

"""The short-time Fourier transform, in steps over a stream or of a whole signal."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from casa.filterbanks.protocol import RATE


@dataclass(frozen=True, slots=True, eq=False)
class AnalysisState:
    """The samples from the start of the next frame on, (..., n_held), and the counts so far."""

    held: NDArray[np.float32]
    n_samples: int
    n_frames: int


@dataclass(frozen=True, slots=True, eq=False)
class SynthesisState:
    """Sums that later frames will add to: of frames, (..., n_held), and of squared windows."""

    total: NDArray[np.float32]
    weight: NDArray[np.float32]
    n_frames: int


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

    def time_s(self, n_frames: int) -> NDArray[np.float64]:
        """The centres of the first frames."""
        return np.arange(n_frames) * self.hop / RATE

    def analyse(self, samples: NDArray[np.float32]) -> NDArray[np.complex64]:
        """(..., n_samples) -> (..., n_frames, n_bins)."""
        return self.analysis_step(self.start_analysis(samples.shape[:-1]), samples, last=True)[1]

    def synthesise(self, spectra: NDArray[np.complex64], n_samples: int) -> NDArray[np.float32]:
        """The least-squares inverse of `analyse`."""
        state = self.start_synthesis(spectra.shape[:-2])
        return self.synthesis_step(state, spectra, end=n_samples)[1]

    def apply(self, samples: NDArray[np.float32], gain: NDArray[np.float32]) -> NDArray[np.float32]:
        """Filter (n_channels, n_samples) by a real gain, (n_frames, n_bins)."""
        return self.synthesise(self.analyse(samples) * gain, samples.shape[-1])

    def start_analysis(self, channels: tuple[int, ...]) -> AnalysisState:
        """Silence before the first sample. `channels` is the shape before the time axis."""
        return AnalysisState(np.zeros((*channels, self.size // 2), np.float32), 0, 0)

    def analysis_step(
        self, state: AnalysisState, samples: NDArray[np.float32], *, last: bool = False
    ) -> tuple[AnalysisState, NDArray[np.complex64]]:
        """Take in (..., n) more samples, and give the frames that they complete, perhaps none.

        With `last`, silence follows, and all the remaining frames are given.
        """
        n_held, n_samples = state.held.shape[-1], state.n_samples + samples.shape[-1]
        filled = n_held + samples.shape[-1]
        n_frames = max((filled - self.size) // self.hop + 1, 0)
        if last:
            n_frames = self.count_frames(n_samples) - state.n_frames
        length = max(filled, max(n_frames - 1, 0) * self.hop + self.size)
        padded = np.zeros((*samples.shape[:-1], length), np.float32)
        padded[..., :n_held], padded[..., n_held:filled] = state.held, samples
        frames = sliding_window_view(padded, self.size, axis=-1)
        frames = frames[..., : n_frames * self.hop : self.hop, :]
        # With a norm, NumPy stays in single precision.
        spectra = np.fft.rfft(frames * (self.window * self.size), norm="forward")
        held = padded[..., n_frames * self.hop : filled].copy()
        after = AnalysisState(held, n_samples, state.n_frames + n_frames)
        return after, spectra.astype(np.complex64, copy=False)

    def start_synthesis(self, channels: tuple[int, ...]) -> SynthesisState:
        return SynthesisState(np.zeros((*channels, 0), np.float32), np.zeros(0, np.float32), 0)

    def synthesis_step(
        self, state: SynthesisState, spectra: NDArray[np.complex64], *, end: int | None = None
    ) -> tuple[SynthesisState, NDArray[np.float32]]:
        """Take in (..., n, n_bins) more frames, and give the samples that no later frame reaches.

        With the frames of the last analysis step, pass the whole signal's length as `end`.
        """
        window, n_frames = self.window, spectra.shape[-2]
        frames = np.fft.irfft(spectra, self.size).astype(np.float32, copy=False)
        frames *= window
        total = self._overlap_add(state.total, frames)
        weight = self._overlap_add(state.weight, np.broadcast_to(window**2, frames.shape[-2:]))
        first, done = state.n_frames * self.hop - self.size // 2, n_frames * self.hop
        ready = slice(max(-first, 0), done if end is None else max(end - first, 0))
        after = SynthesisState(total[..., done:].copy(), weight[done:], state.n_frames + n_frames)
        return after, total[..., ready] / weight[ready]

    def _overlap_add(
        self, held: NDArray[np.float32], frames: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        *outer, n_frames, _ = frames.shape
        n_parts = -(-self.size // self.hop)
        total = np.zeros((*outer, (n_frames + n_parts) * self.hop), np.float32)
        total[..., : held.shape[-1]] = held
        hops = total.reshape(*outer, n_frames + n_parts, self.hop)
        # Adding the oldest frame first rounds in the same way however the stream is cut.
        for part in reversed(range(n_parts)):
            piece = frames[..., part * self.hop : (part + 1) * self.hop]
            hops[..., part : part + n_frames, : piece.shape[-1]] += piece
        return total

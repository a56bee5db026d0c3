"""Short-time spectra in bands of half an ERB (Nix, Kleinschmidt and Hohmann 2003, section 4.1)."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_PAUSE_RATIO = 1e-3


@dataclass(frozen=True, slots=True)
class Analysis:
    """How samples become band levels. The defaults are the paper's.

    A band's value is the mean power of its FFT bins under a Hann window, so white noise of unit
    power gives 0 dB in every band. Bands narrower than a bin are merged, and DC is left out.

    Attributes
    ----------
    rate, top_hz
        In Hz.
    window, fft_size, hop
        In samples.
    floor_db
        Power added to every band, so that all kinds of near silence look alike.
    """

    rate: int = 16000
    window: int = 400
    fft_size: int = 512
    hop: int = 200
    band_erb: float = 0.5
    top_hz: float = 7000.0
    floor_db: float = -50.0

    @property
    def edge_bins(self) -> NDArray[np.intp]:
        """Band `b` holds the FFT bins `edge_bins[b]:edge_bins[b + 1]`, (n_bands + 1,)."""
        bins = np.arange(1, int(self.top_hz * self.fft_size / self.rate) + 1)
        erb_number = 21.4 * np.log10(1 + 0.00437 * bins * self.rate / self.fft_size)
        below_top = (erb_number[-1] - erb_number) // self.band_erb
        return np.append(bins[np.diff(below_top, prepend=np.inf) != 0], bins[-1] + 1)

    @property
    def edges_hz(self) -> NDArray[np.float64]:
        """(n_bands + 1,)."""
        return (self.edge_bins - 0.5) * (self.rate / self.fft_size)

    @property
    def centres_hz(self) -> NDArray[np.float64]:
        """(n_bands,)."""
        return (self.edges_hz[:-1] + self.edges_hz[1:]) / 2

    @property
    def n_bands(self) -> int:
        return len(self.edge_bins) - 1

    @property
    def band_shares(self) -> NDArray[np.float32]:
        """`band_power @ band_shares` is the power of the samples inside the bands, (n_bands,)."""
        return (np.diff(self.edge_bins) * 2 / self.fft_size).astype(np.float32)

    def pool(self, bin_power: NDArray[np.floating]) -> NDArray[np.float32]:
        """Average in bands: (..., fft_size // 2 + 1) -> (..., n_bands)."""
        edges = self.edge_bins
        total = np.add.reduceat(bin_power[..., : edges[-1]], edges[:-1], axis=-1, dtype=np.float32)
        return np.divide(total, np.diff(edges), dtype=np.float32)

    def band_power(self, samples: NDArray[np.floating]) -> NDArray[np.float32]:
        """(..., n_samples) -> (..., n_frames, n_bands). Frame `t` starts at sample `t * hop`."""
        if samples.shape[-1] < self.window:
            return np.zeros((*samples.shape[:-1], 0, self.n_bands), np.float32)
        taper = np.sin(np.pi * np.arange(self.window) / self.window) ** 2
        taper = (taper / np.linalg.norm(taper) * np.sqrt(self.fft_size)).astype(np.float32)
        frames = sliding_window_view(samples, self.window, axis=-1)[..., :: self.hop, :]
        spectra = np.fft.rfft(frames * taper, self.fft_size, norm="ortho")
        return self.pool(spectra.real**2 + spectra.imag**2)

    def frame_power(self, band_power: NDArray[np.floating]) -> NDArray[np.float64]:
        """The power of the samples inside the bands: (..., n_bands) -> (...)."""
        return (band_power * self.band_shares).sum(-1, dtype=np.float64)

    def speech_power(self, band_power: NDArray[np.floating]) -> float:
        """Mean power of (n_frames, n_bands) outside pauses, which are 30 dB or more below it."""
        return active_mean(self.frame_power(band_power))

    def to_db(self, band_power: NDArray[np.floating]) -> NDArray[np.float32]:
        """Levels with the floor added. A codebook expects power divided by `speech_power`."""
        return 10 * np.log10(band_power + 10 ** (self.floor_db / 10), dtype=np.float32)

    def from_db(self, levels_db: NDArray[np.floating]) -> NDArray[np.float32]:
        """The inverse of `to_db`."""
        return np.maximum(10 ** (levels_db / 10) - 10 ** (self.floor_db / 10), 0, dtype=np.float32)

    def band_of(self, frequencies_hz: NDArray[np.floating]) -> NDArray[np.intp]:
        """The band that holds each frequency, or else the nearest."""
        return np.searchsorted(self.edges_hz[1:-1], frequencies_hz)


def active_mean(frame_power: NDArray[np.floating]) -> float:
    """The mean of those powers that are less than 30 dB below that mean; 0 for silence."""
    active = frame_power[frame_power > 0]
    while len(active):
        louder = active[active > _PAUSE_RATIO * active.mean()]
        if len(louder) == len(active):
            return float(active.mean())
        active = louder
    return 0.0

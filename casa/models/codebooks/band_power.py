"""A signal in a codebook's bands, frame by frame."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from casa.audio.samples import padded_slice, spans
from casa.estimate.signal import Signal
from casa.filterbanks.stft import Stft
from codebook import Analysis
from codebook.analysis import active_mean

_FRAMES_AT_ONCE = 512


def stft_of(analysis: Analysis) -> Stft:
    """The invertible transform whose frames are those of `band_power`."""
    return Stft(analysis.window, analysis.hop, taper=1.0)


def count_frames(signal: Signal, analysis: Analysis) -> int:
    return stft_of(analysis).count_frames(signal.n_samples)


def band_power(signal: Signal, analysis: Analysis, first: int, stop: int) -> NDArray[np.float32]:
    """Frames `first:stop`, (n_channels, n_frames, n_bands), frame `t` centred on `t * hop`."""
    start = first * analysis.hop - analysis.window // 2
    end = start + (stop - first - 1) * analysis.hop + analysis.window
    low, high = (min(max(edge, 0), signal.n_samples) for edge in (start, end))
    return analysis.band_power(padded_slice(signal.read(low, high), start - low, end - low))


def band_power_blocks(signal: Signal, analysis: Analysis) -> Iterator[NDArray[np.float32]]:
    """`band_power` of the whole signal, a few seconds at a time."""
    for span in spans(0, count_frames(signal, analysis), _FRAMES_AT_ONCE):
        yield band_power(signal, analysis, *span)


def frame_power(signal: Signal, analysis: Analysis) -> NDArray[np.float64]:
    """Power inside the bands, (n_channels, n_frames)."""
    blocks = band_power_blocks(signal, analysis)
    return np.concatenate([analysis.frame_power(block) for block in blocks], axis=1)


def speech_power(signal: Signal, analysis: Analysis) -> NDArray[np.float64]:
    """Each channel's mean power outside pauses, (n_channels,)."""
    return np.array([active_mean(channel) for channel in frame_power(signal, analysis)])

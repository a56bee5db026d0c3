"""The power that the monaural methods see, on either filterbank."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError
from casa.estimate.signal import Signal
from casa.filterbanks.protocol import RATE, Filterbank
from casa.filterbanks.stft import Stft
from casa.filterbanks.warped import Warped
from vmp_backend.adaptive import bands
from vmp_backend.arrays import Floats

STFT = Stft(bands.FRAME_SIZE, bands.HOP)
WARPED = Warped()
MIN_CLIP_SECONDS = 0.5
MAX_CLIP_SECONDS = 600

_EXCERPT_SECONDS = 10
_PASS_BAND = 0.95  # Resampling fades out the top of a narrower band.
_SILENT = 1e-9


def frame_power(filterbank: Filterbank, samples: NDArray[np.float32]) -> Floats:
    """The mean over the channels: (n_channels, n_samples) -> (n_frames, n_bins)."""
    spectra = filterbank.analyse(samples)
    return (np.square(spectra.real) + np.square(spectra.imag)).mean(axis=0)


def band_power(samples: NDArray[np.float32], bandwidth_hz: float) -> Floats:
    """(n_channels, n_samples) -> (n_frames, n_bands), on the bands that the original held."""
    power = bands.to_bands(frame_power(STFT, samples))
    narrow = bandwidth_hz < RATE / 2
    return power[:, : bands.count_below(_PASS_BAND * bandwidth_hz)] if narrow else power


def clip_bands(clips: Sequence[Signal], name: str) -> list[Floats]:
    """Runs of (n_frames, N_BANDS) to fit a model to. Refuses clips with too little sound."""
    edge = STFT.size // (2 * STFT.hop) + 1
    runs = [
        bands.extended(sounding(band_power(samples, bandwidth_hz))[edge:-edge])
        for samples, bandwidth_hz in excerpts(clips)
    ]
    runs = [run for run in runs if len(run)]
    if not runs:
        raise InputError(f"The clip of {name} is silent.")
    seconds = sum(len(run) + 2 * edge for run in runs) * STFT.hop / RATE
    if seconds < MIN_CLIP_SECONDS:
        raise InputError(
            f"The clip of {name} is too short: it has {seconds:.2f} s of sound, and at least "
            f"{MIN_CLIP_SECONDS} s are needed. Record about 3 s."
        )
    return runs


def excerpts(clips: Sequence[Signal]) -> list[tuple[NDArray[np.float32], float]]:
    """The clips' samples and bandwidths: all, or evenly spread parts up to `MAX_CLIP_SECONDS`."""
    step = _EXCERPT_SECONDS * RATE
    starts = [(clip, start) for clip in clips for start in range(0, clip.n_samples, step)]
    stride = -(-sum(clip.n_samples for clip in clips) // (MAX_CLIP_SECONDS * RATE))
    return [
        (clip.read(start, min(start + step, clip.n_samples)), clip.bandwidth_hz)
        for clip, start in starts[:: max(stride, 1)]
    ]


def sounding(power: Floats) -> Floats:
    """Frames of a signal at unit power, without those of digital silence."""
    return power[power.mean(axis=1) > _SILENT]

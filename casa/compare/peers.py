"""Blind separators from pyroomacoustics, and the oracle Wiener filter.

Each maps a mixture, (n_channels, n_samples), to stems, (n_talkers, n_channels, n_samples). Frames
are given in seconds, so that a method is the same at any rate.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from casa.errors import InputError
from casa.filterbanks.stft import Stft

Floats = NDArray[np.float32]

ITERATIONS = 50
_BLOCK_S = 1.0
_ORACLE_FRAME_S = 0.032
_VALUES_IN_PIECE = 8_000_000


def longest_piece(n_channels: int, voices: int) -> int:
    """How many samples a blind separator is given at once, so that it stays near 1 GB."""
    return _VALUES_IN_PIECE // (n_channels * (n_channels + max(voices, 2)))


def separate_blindly(
    algorithm: str, frame_s: float, mixture: Floats, rate: int, voices: int
) -> Floats:
    """Run "auxiva", "ilrma" or "fastmnmf2", and give each output back its place at every ear."""
    from pyroomacoustics import bss

    stft, level = _stft(frame_s, rate), mixture.std(dtype=np.float64)
    if level == 0:
        raise InputError("The mixture is silent.")
    if algorithm != "fastmnmf2":
        level *= np.sqrt(stft.size)  # Unit power a frame: the library's floors are absolute.
    spectra = np.ascontiguousarray(stft.analyse(mixture).transpose(1, 2, 0), complex) / level
    if algorithm == "fastmnmf2":
        images = bss.fastmnmf2(spectra, voices, ITERATIONS, n_components=8, mic_index="all")
        images = np.moveaxis(images, -1, 0)
    else:
        model = {"model": "gauss"} if algorithm == "auxiva" else {}
        _, demixing = getattr(bss, algorithm)(
            spectra, n_iter=ITERATIONS, proj_back=False, return_filters=True, **model
        )
        outputs = np.einsum("fsc,tfc->stf", demixing, spectra)
        images = np.linalg.inv(demixing).T[:, :, None] * outputs[:, None]
    return stft.synthesise((images * level).astype(np.complex64), mixture.shape[1])


def separate_in_blocks(frame_s: float, mixture: Floats, rate: int, voices: int) -> Floats:
    """AuxIVA afresh on each second, for moving talkers. Stems go from left to right."""
    half, n_samples = round(_BLOCK_S * rate / 2), mixture.shape[1]
    padded = np.pad(mixture, [(0, 0), (half, half + -n_samples % half)], "reflect")
    fade = np.sin(np.pi * np.arange(2 * half) / (2 * half)) ** 2
    stems = np.zeros((voices, *padded.shape), np.float32)
    for start in range(0, padded.shape[1] - half, half):
        span = np.s_[..., start : start + 2 * half]
        if padded[span].any():
            parts = separate_blindly("auxiva", frame_s, padded[span], rate, voices)
            # Differencing stresses high frequencies, where the head's shadow tells the side.
            left, right = np.square(np.diff(parts), dtype=np.float64).sum(-1).T[:2]
            stems[span] += fade * parts[np.argsort(np.arctan2(right, left))]
    return stems[..., half : half + n_samples]


def oracle_wiener(mixture: Floats, rate: int, images: Floats) -> Floats:
    """The Wiener gain of each ear from the true powers: a yardstick for masking."""
    stft = _stft(_ORACLE_FRAME_S, rate)
    sources = np.concatenate([images, [mixture - images.sum(0)]])
    power = np.square(np.abs(stft.analyse(sources)), dtype=np.float64)
    gain = power[:-1] / np.maximum(power.sum(0), np.finfo(float).tiny)
    return stft.apply(mixture, gain.astype(np.float32))


def oracle_frame(rate: int) -> int:
    """The samples in a frame of `oracle_wiener`."""
    return _stft(_ORACLE_FRAME_S, rate).size


def _stft(frame_s: float, rate: int) -> Stft:
    hop = next_fast_len(round(frame_s * rate / 4), real=True)
    return Stft(4 * hop, hop, taper=1.0)

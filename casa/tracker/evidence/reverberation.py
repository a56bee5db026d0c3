"""The marks of a room: ripple in the interaural cues, and the tail after each sound."""

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.filterbanks.protocol import RATE
from casa.filterbanks.stft import Stft
from casa.tracker.hermitian import Floats, outer_products

RIPPLE_FRAMES = Stft(1024, 512)

_BINS = slice(30, 330)  # about 500 to 5,000 Hz of a 1,024-point frame
_TURN = 8  # frames
_DECAY_S = 0.06  # in which a tail's power falls by e


def ripple(spectra: NDArray[np.complex64]) -> float:
    """The variance from bin to bin of the mean interaural cues, in spectra of `RIPPLE_FRAMES`.

    Reflections cause it, and a head alone does not. Only ripple that two interleaved halves of the
    recording have in common counts, so noise and short recordings do not pass for a room.
    """
    products = outer_products(spectra[..., _BINS])
    power = products[:, 0] + products[:, 1]
    weight = 1 / (power + np.float32(0.3) * power.mean(0) + np.float32(1e-4))
    stokes = np.stack([products[:, 0] - products[:, 1], 2 * products[:, 2], 2 * products[:, 3]])
    half = np.arange(len(power)) // _TURN % 2
    halves = np.stack([half, 1 - half]).astype(np.float32)
    means = halves @ (stokes * weight) / (halves @ (power * weight) + np.float32(1e-3))
    bends = means[..., 2:-2] - (means[..., :-4] + means[..., 4:]) / 2
    return float((bends[:, 0] * bends[:, 1]).sum(0).mean())


def tail(power: Floats, frames: Stft) -> Floats:
    """A delayed, decaying copy of (n_frames, n_bins): where its late reverberation would be."""
    result = np.zeros_like(power)
    kept = np.float32(np.exp(-frames.hop / RATE / _DECAY_S))
    _decay(power, -(-frames.size // (2 * frames.hop)), kept, result)
    return result


@kernel
def _decay(power: Floats, delay: int, kept: np.float32, out: Floats) -> None:
    for t in range(delay, len(power)):
        now, before, source = out[t], out[t - 1], power[t - delay]
        for f in range(len(now)):
            now[f] = source[f] + kept * (before[f] - source[f])

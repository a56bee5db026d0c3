"""Whether a block was recorded in a room."""

import numpy as np
from numpy.typing import NDArray

from casa.tracker.hermitian import outer_products

_BINS = slice(30, 330)  # about 500 to 5,000 Hz of a 1,024-point frame
_TURN = 8  # frames
_ROUGH = 0.015


def is_reverberant(spectra: NDArray[np.complex64]) -> bool:
    """Whether the mean interaural cues of (2, n_frames, 513) ripple from bin to bin.

    Reflections do that, and a head alone does not. Only ripple that two interleaved halves of the
    recording have in common counts, so noise and short recordings do not pass for a room.
    """
    products = outer_products(spectra[..., _BINS])
    power = products[:, 0] + products[:, 1]
    weight = 1 / (power + np.float32(0.3) * power.mean(0) + np.float32(1e-4))
    stokes = np.stack([products[:, 0] - products[:, 1], 2 * products[:, 2], 2 * products[:, 3]])
    half = np.arange(len(power)) // _TURN % 2
    halves = np.stack([half, 1 - half]).astype(np.float32)
    means = halves @ (stokes * weight) / (halves @ (power * weight) + np.float32(1e-3))
    ripple = means[..., 2:-2] - (means[..., :-4] + means[..., 4:]) / 2
    return bool((ripple[:, 0] * ripple[:, 1]).sum(0).mean() > _ROUGH)

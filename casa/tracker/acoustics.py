"""Whether a block was recorded in a room, and the settings that follow from that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.filterbanks.stft import Stft
from casa.tracker.hermitian import outer_products


@dataclass(frozen=True, slots=True)
class Acoustics:
    """
    Attributes
    ----------
    stray
        The masks' prior for the background, against 1 for a voice.
    over_noise
        How far over the noise floor a bin has half the full weight. In a room that floor is
        mostly reverberation, which belongs to the talkers.
    widths_hz
        For each pass over the masks, how far it smooths what it learns.
    still_deg
        A path that spans less than this starts as a point.
    passes, neighbour
        How many passes of the Gaussian model learn, and the weight in them of an adjacent bin.
    """

    name: str
    frames: Stft
    stray: float
    over_noise: float
    widths_hz: tuple[int, ...]
    still_deg: float
    passes: int
    neighbour: float


DRY = Acoustics(
    "dry",
    Stft(1024, 512),
    0.2,
    4.0,
    (400, 300, 200, 200, 200, 150, 150, 100, 80, 80, 60, 60),
    3.0,
    14,
    0.25,
)
ROOM = Acoustics("room", Stft(3072, 768), 0.01, 0.5, (0,) * 10, 8.0, 10, 0.45)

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

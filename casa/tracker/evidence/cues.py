"""The bins that say most about direction.

A bin's two values, scaled to unit length, are a point on a sphere: their Stokes vector.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.filterbanks.stft import Stft
from casa.tracker.evidence.noise_floor import noise_floor
from casa.tracker.hermitian import Floats, diffuse_field, outer_products

FRAMES = Stft(512, 256, taper=1)
FRAMES_A_STEP = 6
STEP_S = FRAMES_A_STEP * FRAMES.hop / 16000
"""Evidence is pooled over steps of this length."""

_CUES_A_STEP = 384
_OVER_NOISE = 8.0  # a bin this far over the noise floor has half the full weight
_OVER_PAST = 1.5  # likewise over the fading mean of earlier frames, which reverberation follows
_DECAY = 0.7


class Cues(NamedTuple):
    """The same number of bins from each step of time.

    Attributes
    ----------
    bin : (n_steps, n_cues)
    stokes : (n_steps, 3, n_cues)
    weight : (n_steps, n_cues)
        From 0 for noise or reverberation to 1 for a clear onset.
    power : (n_steps, n_cues)
    diffuse : (n_steps, n_cues)
        Each cue's density in sound from all round.
    """

    bin: NDArray[np.int32]
    stokes: Floats
    weight: Floats
    power: Floats
    diffuse: Floats


@dataclass(frozen=True, slots=True, eq=False)
class CueState:
    """What one call of `cue_step` leaves to the next.

    Attributes
    ----------
    past : (n_bins,)
        The fading mean of the frames' power.
    products : (n_held, 4, n_bins)
    weight : (n_held, n_bins)
        Of the frames that do not yet fill a step.
    """

    past: Floats
    products: Floats
    weight: Floats

    @classmethod
    def start(cls) -> "CueState":
        empty = np.zeros((0, 4, len(FRAMES.frequencies_hz)), np.float32)
        return cls(np.zeros(empty.shape[2], np.float32), empty, empty[:, 0])


def cue_time_s(n_samples: int) -> NDArray[np.float64]:
    """The middle of each step."""
    n_steps = -(-FRAMES.count_frames(n_samples) // FRAMES_A_STEP)
    return (np.arange(n_steps) + 0.5 - 0.5 / FRAMES_A_STEP) * STEP_S


def find_cues(samples: Floats, speech: Floats, bandwidth_hz: float) -> Cues:
    """The cues of all of (2, n_samples), given the speech's share of each bin.

    Hindsight gives the noise floor.
    """
    products = outer_products(FRAMES.analyse(samples))
    floor = noise_floor(_power(products))
    return cue_step(
        CueState.start(), products * speech[:, None] ** 2, floor, bandwidth_hz, last=True
    )[1]


def cue_step(
    state: CueState, products: Floats, floor: Floats, bandwidth_hz: float, *, last: bool = False
) -> tuple[CueState, Cues]:
    """Take in more frames, and give the cues of each step that they complete.

    `products` are the `outer_products` of any number of `FRAMES`, and `floor` is the noise's power
    summed over the ears, (n_bins,). With `last`, a step that is not full is given too.
    """
    if not products.shape[2:] == floor.shape == state.past.shape:
        raise ValueError(f"Shapes {products.shape} and {floor.shape} do not fit the cues' frames.")
    power, past, hz = _power(products), state.past.copy(), FRAMES.frequencies_hz
    weight = np.empty_like(power)
    _weigh(power, floor * np.float32(_OVER_NOISE) + np.float32(1e-5), past, weight)
    weight *= (hz > 100) & (hz < 0.92 * bandwidth_hz)
    if len(state.weight):
        products = np.concatenate([state.products, products])
        weight = np.concatenate([state.weight, weight])
    used = len(weight) - (0 if last else len(weight) % FRAMES_A_STEP)
    held = CueState(past, products[used:].copy(), weight[used:].copy())
    return held, _strongest(products[:used], weight[:used])


def _power(products: Floats) -> Floats:
    return products[:, 0] + products[:, 1] + np.float32(1e-12)


def _strongest(products: Floats, weight: Floats) -> Cues:
    """Pick each step's bins that stand highest over the noise and the recent past."""
    n_frames, n_bins = weight.shape
    weight = np.pad(weight, ((0, -n_frames % FRAMES_A_STEP), (0, 0)))
    weight = weight.reshape(-1, FRAMES_A_STEP * n_bins)
    chosen = np.argpartition(weight, -_CUES_A_STEP, axis=1)[:, -_CUES_A_STEP:]
    frame, bins = np.divmod(chosen.astype(np.int32), np.int32(n_bins))
    frame += FRAMES_A_STEP * np.arange(len(frame), dtype=np.int32)[:, None]
    left, right, real, imag = products[np.minimum(frame, n_frames - 1), :, bins].transpose(2, 0, 1)
    power = left + right
    stokes = np.stack([left - right, 2 * real, 2 * imag], axis=1)
    stokes /= power[:, None] + np.float32(1e-12)
    coherence = diffuse_field(FRAMES.frequencies_hz)[2][bins]
    diffuse = (1 - coherence**2) / (1 - coherence * stokes[:, 1]) ** 2
    return Cues(bins, stokes, np.take_along_axis(weight, chosen, axis=1), power, diffuse)


@kernel
def _weigh(power: Floats, floor: Floats, past: Floats, weight: Floats) -> None:
    for t in range(len(power)):
        for f in range(power.shape[1]):
            now = power[t, f]
            weight[t, f] = now / (now + floor[f] + np.float32(_OVER_PAST) * past[f])
            past[f] = now + np.float32(_DECAY) * (past[f] - now)

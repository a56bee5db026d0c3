"""What the speech in each step of time says for each lateral angle, band by band."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.filterbanks.protocol import RATE
from casa.tracker.evidence.densities import direction_models
from casa.tracker.evidence.speech import FRAMES, SpeechMasks
from casa.tracker.hermitian import Angles, Floats, outer_products

FRAMES_A_STEP = 3
STEP_S = FRAMES_A_STEP * FRAMES.hop / RATE
_EVEN = np.linspace(-1, 1, 72)
ANGLES_DEG = 100 * (0.7 * _EVEN + 0.3 * _EVEN**3)
"""Cells of about equal interaural delay. Past 90 degrees they stand for a larger head."""

_EDGES = np.array([3, 12, 22, 35, 52, 76, 110, 160, 240])  # bins
_N_BANDS = len(_EDGES) - 1
INPUTS = (
    *(f"{name}_{band}" for name in ("votes", "loud_votes", "phase") for band in range(_N_BANDS)),
    *(f"{name}_{band}" for name in ("level", "directness") for band in range(_N_BANDS // 2)),
)
_SLIGHT = 0.01
_USUAL_STEPS = 150


@dataclass(frozen=True, slots=True, eq=False)
class Templates:
    """A head at `ANGLES_DEG`.

    Attributes
    ----------
    sharp, wide : (n_bins, 4, n_angles)
        See `direction_models`.
    phase : (n_bins, 2, n_angles)
        The cosine and sine of the interaural phase.
    """

    sharp: Floats
    wide: Floats
    phase: Floats

    @classmethod
    def of(cls, steer: Callable[[Angles, int], Floats]) -> "Templates":
        """`steer` gives steering matrices from lateral angles and a frame's size."""
        steering, height = steer(ANGLES_DEG, FRAMES.size), FRAMES.frequencies_hz / 4000
        phase = steering[:, 2:] / np.linalg.norm(steering[:, 2:], axis=1, keepdims=True)
        return cls(
            direction_models(steering, 0.02 + 0.15 * height, 0.004),
            direction_models(steering, 0.1 + 0.5 * height, 0.06),
            np.ascontiguousarray(phase.transpose(2, 1, 0)),
        )


def step_time_s(steps: NDArray[np.integer]) -> NDArray[np.float64]:
    """The middle of these steps."""
    return (steps + 0.5 - 0.5 / FRAMES_A_STEP) * STEP_S


def unit_stokes(spectra: NDArray[np.complex64]) -> tuple[Floats, Floats]:
    """The power of (2, n_frames, n_bins), and its unit Stokes vectors, (n_frames, 3, n_bins)."""
    products = outer_products(spectra)
    power = products[:, 0] + products[:, 1] + np.float32(1e-20)
    products[:, 1] = (products[:, 0] - products[:, 1]) / 2
    return power, np.divide(products[:, 1:], power[:, None] / 2, dtype=np.float32)


def direction_maps(
    usual: tuple[float, int], power: Floats, stokes: Floats, masks: SpeechMasks, head: Templates
) -> tuple[tuple[float, int], Floats]:
    """The `INPUTS` of whole steps, (n_steps, n_angles, n_inputs), from their `unit_stokes`.

    `usual` is carried along: the running mean of the speech's amplitude, and the steps in it.
    """
    n_steps, n_angles = len(power) // FRAMES_A_STEP, len(ANGLES_DEG)
    used = slice(_EDGES[0], _EDGES[-1])
    spoken = (power * masks.speech).reshape(n_steps, FRAMES_A_STEP, -1)[..., used]
    direct = (power * masks.direct).reshape(n_steps, FRAMES_A_STEP, -1)[..., used]
    totals, directs = (
        np.add.reduceat(each.sum(1), _EDGES[:-1] - _EDGES[0], axis=1) + np.float32(1e-20)
        for each in (spoken, direct)
    )
    maps = np.zeros((n_steps, len(INPUTS), n_angles), np.float32)
    _vote(power, stokes, masks.direct, directs, head.sharp, head.wide, head.phase, maps)
    maps[:, : 2 * _N_BANDS] = np.sqrt(maps[:, : 2 * _N_BANDS])

    (mean, count), means = usual, np.empty((n_steps, 1), np.float32)
    for step, amplitude in enumerate(np.sqrt(totals.sum(1)).tolist()):
        count += 1
        means[step] = mean = mean + (amplitude - mean) / min(count, _USUAL_STEPS)
    totals, directs = (each[:, ::2] + each[:, 1::2] for each in (totals, directs))
    level = 0.5 * np.log(np.sqrt(totals) / means + 0.003) + 1
    directness = 0.5 * np.log(directs / (totals + directs) + 0.01) + 1
    maps[:, 3 * _N_BANDS :] = np.hstack([level, directness])[..., None]
    return (mean, count), np.ascontiguousarray(maps.transpose(0, 2, 1))


@kernel
def _vote(
    power: Floats,
    stokes: Floats,
    direct: Floats,
    totals: Floats,
    sharp: Floats,
    wide: Floats,
    phase: Floats,
    maps: Floats,
) -> None:
    """Each bin votes with its posterior over the angles: once as a bin, and once by its power."""
    n_angles, one = maps.shape[2], np.float32(1)
    density = np.empty(n_angles, np.float32)
    for t in range(len(power)):
        step = t // FRAMES_A_STEP
        for band in range(_N_BANDS):
            each = np.float32(1 / (FRAMES_A_STEP * (_EDGES[band + 1] - _EDGES[band])))
            for f in range(_EDGES[band], _EDGES[band + 1]):
                weight, loud = direct[t, f] ** 2, direct[t, f] * power[t, f] / totals[step, band]
                if weight < _SLIGHT and loud < each:
                    continue
                x, y, z = stokes[t, 0, f], stokes[t, 1, f], stokes[t, 2, f]
                for kind in range(2):
                    model, total = wide[f] if kind else sharp[f], np.float32(0.3 * n_angles)
                    for d in range(n_angles):
                        miss = one - model[0, d] * x - model[1, d] * y - model[2, d] * z
                        density[d] = model[3, d] / (miss * miss)
                        total += density[d]
                    share = loud * direct[t, f] if kind else weight * each
                    row, share = (
                        maps[step, kind * _N_BANDS + band],
                        share * np.float32(n_angles) / total,
                    )
                    for d in range(n_angles):
                        row[d] += share * density[d]
                scale = (np.float32(3) * weight * each + loud) / np.sqrt(
                    y * y + z * z + np.float32(0.05)
                )
                row, turn = maps[step, 2 * _N_BANDS + band], phase[f]
                for d in range(n_angles):
                    row[d] += scale * (turn[0, d] * y + turn[1, d] * z)

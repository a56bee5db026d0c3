"""How likely each cue is under a direction.

A cue is a point s on a sphere, and a spatial covariance with a trace of 2 is a point m inside it.
The complex angular central Gaussian density 1 / (det R (z^H R^-1 z)^2) is then
(1 - |m|^2) / (1 - m.s)^2.
"""

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.particles.fastmath import COARSE, fast_log
from casa.tracker.evidence.cues import FRAMES, Cues
from casa.tracker.hermitian import Floats, diffuse_field

_DIFFUSE_SHARE = 0.1
_SHARE = 0.25  # of a step's cues, that a new talker is expected to take


def direction_models(
    steering: Floats, blur: NDArray[np.floating], diffuse: float, *, phase: bool = True
) -> Floats:
    """Densities for (n_directions, 4, n_bins) steering, as (n_bins, 4, n_directions).

    `blur` is the expected error of the interaural phase, in radians, and `diffuse` the share of
    sound from all round. The four rows are m and 1 - |m|^2. Without `phase`, only the level
    difference counts.
    """
    coherence = ((1 - diffuse) * np.exp(-0.5 * blur**2)).astype(np.float32)
    ambient = diffuse * diffuse_field(FRAMES.frequencies_hz)[2]
    level = np.float32((1 - diffuse) / 2) * (steering[:, 0] - steering[:, 1])
    real, imag = coherence * steering[:, 2] + ambient, coherence * steering[:, 3]
    if not phase:
        real = imag = np.zeros_like(level)
    rest = np.maximum(1 - level**2 - real**2 - imag**2, 1e-5)
    return np.ascontiguousarray(np.stack([level, real, imag, rest]).transpose(2, 0, 1))


def density(cues: Cues, models: Floats, chosen: NDArray[np.intp]) -> Floats:
    """The density of each cue under its step's direction, `chosen` (n_steps,)."""
    result = np.empty_like(cues.weight)
    _fill_density(cues.bin, cues.stokes, models, chosen, result)
    return result


def mixture(cues: Cues, densities: list[Floats]) -> Floats:
    """The cues' density under all these, the diffuse one first, with each step's shares fitted."""
    stack = np.stack(densities, axis=1)
    shares = np.full(stack.shape[:2], 1 / len(densities), np.float32)
    for _ in range(3 if len(densities) > 1 else 0):
        total = shares[:, None] @ stack
        shares = shares * (stack @ (cues.weight[:, None] / total).mT)[..., 0] + 1
        shares[:, 0] += _DIFFUSE_SHARE * shares.sum(1)
        shares /= shares.sum(1, keepdims=True)
    return (shares[:, None] @ stack)[:, 0]


def evidence(
    cues: Cues,
    models: Floats,
    others: Floats,
    first: NDArray[np.intp] | None = None,
    count: int = 0,
) -> Floats:
    """How much a talker in each direction adds to the log likelihood, (n_steps, n_directions).

    `others` is the density of each cue without that talker. With `first`, step `t` tries only the
    directions `first[t]:first[t] + count`.
    """
    if first is None:
        first, count = np.zeros(len(others), np.intp), models.shape[2]
    scores = np.zeros((len(others), count), np.float32)
    _add_evidence(cues.bin, cues.stokes, cues.weight, others, models, first, _SHARE, scores)
    return scores


@kernel
def _fill_density(
    bins: NDArray[np.int32], stokes: Floats, models: Floats, chosen: NDArray[np.intp], out: Floats
) -> None:
    for t in range(len(bins)):
        d = chosen[t]
        for cue in range(bins.shape[1]):
            f, miss = bins[t, cue], np.float32(1)
            for axis in range(3):
                miss -= models[f, axis, d] * stokes[t, axis, cue]
            out[t, cue] = models[f, 3, d] / (miss * miss)


@kernel
def _add_evidence(
    bins: NDArray[np.int32],
    stokes: Floats,
    weight: Floats,
    others: Floats,
    models: Floats,
    first: NDArray[np.intp],
    share: float,
    scores: Floats,
) -> None:
    rest = np.float32(1 - share)
    for t in range(len(bins)):
        row, start = scores[t], np.uint64(first[t])
        for cue in range(bins.shape[1]):
            strength, model = weight[t, cue], models[bins[t, cue]]
            if strength < 0.05:
                continue
            x, y, z = stokes[t, 0, cue], stokes[t, 1, cue], stokes[t, 2, cue]
            gain = np.float32(share) / others[t, cue]
            for index in range(np.uint64(len(row))):
                d = start + index
                miss = np.float32(1) - model[0, d] * x - model[1, d] * y - model[2, d] * z
                row[index] += strength * fast_log(rest + gain * model[3, d] / (miss * miss), COARSE)

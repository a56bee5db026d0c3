"""The two compiled loops. Their wrappers own the types and shapes."""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from vmp_backend.arrays import Floats

_kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

LARGEST_TERM = 2e9
"""Four such terms and a mantissa multiply to less than the largest float32."""

_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_UNLIKELY = 1e-3


def sum_of_logs(offset: Floats, scale: Floats, spectra: Floats) -> Floats:
    """sum(ln(offset + scale * spectrum)) over the bands, for every frame and spectrum.

    (n_frames, n_bands) twice, (n_spectra, n_bands) -> (n_frames, n_spectra). `n_bands` is a
    multiple of four, and each term lies between 1 and `LARGEST_TERM`.
    """
    n_frames, n_bands = scale.shape
    if n_bands % 4 or offset.shape != scale.shape or spectra.shape[1] != n_bands:
        raise ValueError(f"Shapes {offset.shape}, {scale.shape} and {spectra.shape} do not fit.")
    mantissa = np.ones((n_frames, len(spectra)), np.float32)
    exponent = np.full(mantissa.shape, -_EXPONENT_BIAS * (n_bands // 4), np.int32)
    _multiply(_plain(offset), _plain(scale), _plain(spectra.T), mantissa, exponent)
    return np.log(mantissa) + math.log(2) * exponent.astype(np.float32)


def predict_states(likelihood: Floats, transition: Floats, weights: Floats) -> Floats:
    """The forward pass of a Markov chain: each frame's state probabilities, given earlier frames.

    (n_frames, n_states), (n_states, n_states) from row to column, (n_states,) -> like the first.
    The chain starts from `weights`, and so does whatever follows a very unlikely state.
    """
    n_states = len(weights)
    if likelihood.shape[1] != n_states or transition.shape != (n_states, n_states):
        raise ValueError(f"Shapes {likelihood.shape} and {transition.shape} do not fit.")
    predicted = np.zeros((len(likelihood) + 1, n_states), np.float32)
    predicted[0] = weights
    _predict(_plain(likelihood), _plain(transition), predicted)
    return predicted[:-1]


def _plain(values: Floats) -> Floats:
    return np.require(values, np.float32, ["C", "W"])


@_kernel
def _multiply(
    offset: Floats, scale: Floats, table: Floats, mantissa: Floats, exponent: NDArray[np.int32]
) -> None:
    # A running product whose exponent is moved out every four bands needs no logarithm.
    for frame in range(len(scale)):
        fraction, twos = mantissa[frame], exponent[frame]
        add, times = offset[frame], scale[frame]
        for band in range(0, len(table), 4):
            add_0, add_1, add_2, add_3 = add[band], add[band + 1], add[band + 2], add[band + 3]
            by_0, by_1, by_2, by_3 = times[band], times[band + 1], times[band + 2], times[band + 3]
            row_0, row_1 = table[band], table[band + 1]
            row_2, row_3 = table[band + 2], table[band + 3]
            for entry in range(len(fraction)):
                low = (add_0 + by_0 * row_0[entry]) * (add_1 + by_1 * row_1[entry])
                high = (add_2 + by_2 * row_2[entry]) * (add_3 + by_3 * row_3[entry])
                bits = np.float32(fraction[entry] * low * high).view(np.int32)
                twos[entry] += np.int32(bits >> _MANTISSA_BITS)
                fraction[entry] = np.int32(bits & 0x007FFFFF | 0x3F800000).view(np.float32)


@_kernel
def _predict(likelihood: Floats, transition: Floats, predicted: Floats) -> None:
    n_states = len(transition)
    for frame in range(len(likelihood)):
        before, after, seen = predicted[frame], predicted[frame + 1], likelihood[frame]
        total = skipped = np.float32(0)
        for state in range(n_states):
            total += before[state] * seen[state]
        for state in range(n_states):
            chance = before[state] * seen[state] / total
            if chance < _UNLIKELY:
                skipped += chance
                continue
            row = transition[state]
            for following in range(n_states):
                after[following] += chance * row[following]
        for following in range(n_states):
            after[following] += skipped * predicted[0, following]

"""How much to believe each cue to a source's power in a bin.

The cues are the Gaussian model's posterior in and around the bin, the filter's spectrum, the
harmonics of the likeliest pitch, the same for the other sources, and what the first pass heard. A
small perceptron weighs them. `scripts/models/train_perceptrons.py` fits it, for the least error
after the Wiener filter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.models.weights import load_weights, save_weights
from casa.tracker.hermitian import Floats

WEIGHTS_PATH = Path(__file__).with_name("perceptrons.npz")

PLANES = (
    "average", "expected", "wiener", "residual", "variance", "envelope", "band", "harmonics",
    "wide", "usual", "tail", "rest", "rest_average", "rest_envelope", "rest_tail", "background",
    "floor", "noise", "speech", "direct",
    "deviation", "frequency", "exact", "heard", "present", "others_present", "share",
)  # fmt: skip
"""Natural logarithms of powers, which count against the mixture's, then plain numbers."""

CONDITIONS = ("one", "room", "frame_length", "noisiness", "is_background")
"""What stays the same over a source's block. The weights are linear in these."""

_N_POWERS = PLANES.index("deviation")
_AROUND = [(t, f) for t in (-1, 0, 1) for f in (-1, 0, 1) if t or f]
_TAPS = np.array(
    [(plane, 0, 0) for plane in range(len(PLANES))]
    + [(PLANES.index("expected"), *at) for at in (*_AROUND, (-2, 0), (2, 0), (0, -2), (0, 2))]
    + [(PLANES.index("average"), *at) for at in ((-4, 0), (4, 0))]
    + [(PLANES.index("rest"), *at) for at in ((-1, 0), (1, 0), (0, -1), (0, 1))]
    + [(PLANES.index("envelope"), *at) for at in ((-1, 0), (1, 0))]
    + [(PLANES.index("band"), *at) for at in ((-1, 0), (1, 0))]
    + [(PLANES.index("share"), *at) for at in ((-3, 0), (3, 0))]
    + [(PLANES.index("speech"), *at) for at in ((-2, 0), (2, 0))]
)
"""Each input's plane, and its offset in frames and bins."""

INPUTS = (*(f"{PLANES[plane]}[t{t:+},f{f:+}]" for plane, t, f in _TAPS), "one")
"""The names that the weights are saved with."""

N_INPUTS = len(INPUTS)
MOST_CHANGE = 8.0
_BINS_AT_ONCE = 3000  # their inputs stay in the cache
_TILE = 256  # BLAS multiplies matrices this small without copying them first
_ZEROS = np.zeros(64 * _BINS_AT_ONCE, np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class Perceptron:
    """Layers of (n_out, n_in) weights with rectifiers between them. The last input is always 1."""

    layers: tuple[Floats, ...]

    def output(self, values: Floats) -> Floats:
        """From (n_inputs, n) to (n,)."""
        whole = values.shape[1] // _TILE * _TILE
        tiles = values[:, :whole].reshape(len(values), -1, _TILE).swapaxes(0, 1)
        return np.concatenate([self._through(each).ravel() for each in (tiles, values[:, whole:])])

    def _through(self, values: Floats) -> Floats:
        for layer in self.layers[:-1]:
            values = layer @ values
            # Against an array of zeros, NumPy is four times as fast as against the number.
            np.maximum(values, _ZEROS[: values.size].reshape(values.shape), out=values)
        return self.layers[-1][0] @ values

    def variance(self, planes: Floats, mixture: Floats) -> Floats:
        """A source's variance from its (n_planes, n_frames, n_bins) and the mixture's log power."""
        n_frames, n_bins = mixture.shape
        change, step = np.empty_like(mixture), max(1, _BINS_AT_ONCE // n_bins)
        for start in range(0, n_frames, step):
            frames = slice(start, min(start + step, n_frames))
            change[frames] = self.output(inputs(planes, mixture, frames)).reshape(-1, n_bins)
        return np.exp(planes[0] + np.clip(change, -MOST_CHANGE, MOST_CHANGE))


@dataclass(frozen=True, slots=True, eq=False)
class PerceptronFamily:
    """A perceptron for any `CONDITIONS`. Its layers are (n_conditions, n_out, n_in)."""

    layers: tuple[Floats, ...]

    def under(self, conditions: Floats) -> Perceptron:
        return Perceptron(tuple(np.tensordot(conditions, layer, 1) for layer in self.layers))


@cache
def load_perceptrons(path: Path = WEIGHTS_PATH) -> Sequence[PerceptronFamily]:
    """One for each pass."""
    weights = load_weights(path, INPUTS + CONDITIONS)
    return [
        PerceptronFamily(tuple(weights[name] for name in names))
        for _, names in groupby(sorted(weights), lambda name: name.split("_")[0])
    ]


def save_perceptrons(path: Path, passes: Sequence[PerceptronFamily]) -> None:
    arrays = {
        f"{turn}_{depth}": layer
        for turn, family in enumerate(passes)
        for depth, layer in enumerate(family.layers)
    }
    save_weights(path, INPUTS + CONDITIONS, arrays)


def inputs(planes: Floats, mixture: Floats, frames: slice) -> Floats:
    """(N_INPUTS, n) for all bins of these frames."""
    out = np.empty((N_INPUTS, frames.stop - frames.start, mixture.shape[1]), np.float32)
    out[-1] = 1
    _fill_inputs(planes, mixture, _TAPS, frames.start, out)
    return out.reshape(N_INPUTS, -1)


@kernel
def _fill_inputs(
    planes: Floats, mixture: Floats, taps: NDArray[np.intp], start: int, out: Floats
) -> None:
    n_frames, n_bins = mixture.shape
    for row in range(out.shape[1]):
        level = mixture[start + row]
        for tap in range(len(taps)):
            plane, later, higher = taps[tap, 0], taps[tap, 1], taps[tap, 2]
            values = planes[plane, min(max(start + row + later, 0), n_frames - 1)]
            low, high = max(-higher, 0), n_bins - max(higher, 0)
            result = out[tap, row]
            result[0] = result[1] = result[n_bins - 2] = result[n_bins - 1] = 0
            source, target, base = values[low + higher :], result[low:], level[low:]
            if plane >= _N_POWERS:
                for f in range(high - low):
                    target[f] = source[f]
            else:
                for f in range(high - low):
                    relative = min(max(source[f] - base[f], np.float32(-12)), np.float32(8))
                    target[f] = np.float32(0.3) * relative + np.float32(0.6)

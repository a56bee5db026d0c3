"""The probability that a talker is speaking, short pauses included.

A small perceptron reads the level of the separated talker and what the localiser heard, over the
half second on each side. `scripts/models/train_perceptrons.py` fits it.
"""

from functools import cache
from pathlib import Path

import numpy as np

from casa.filterbanks.protocol import RATE
from casa.models.networks import dense, rectified, sigmoid
from casa.models.weights import Weights, load_weights
from casa.tracker.block_fit import BlockFit
from casa.tracker.hermitian import Floats

MODEL_PATH = Path(__file__).with_name("activity.npz")
_OFFSETS_S = np.array([-0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5])
INPUTS = (
    *(f"{name}[{at:+}]" for name in ("level", "share", "heard") for at in _OFFSETS_S),
    "present",
)


@cache
def built_in() -> Weights:
    return load_weights(MODEL_PATH, INPUTS)


def activity_inputs(block: BlockFit, row: int) -> Floats:
    """The `INPUTS` for the block's talker `row`, (n_frames, n_inputs)."""
    frames, guide = block.mixture.acoustics.frames, block.mixture.guide
    power = np.array([block.gaussian.posterior.wiener[row].mean(1), block.mixture.power.mean(1)])
    own, whole = (np.convolve(each, [0.3, 0.4, 0.3])[1:-1] + 1e-9 for each in power)
    loud = (own**2 * guide.heard[row]).sum() / (own * guide.heard[row] + 1e-9).sum() + 1e-6
    series = [
        np.log10(own / loud + 1e-5) / 1.5 + 1.5,
        np.log10(own / whole + 1e-3) + 1,
        2 * guide.heard[row],
    ]
    index = np.arange(len(own))
    taps = [
        np.interp(index[:, None] + _OFFSETS_S * RATE / frames.hop, index, each) for each in series
    ]
    return np.column_stack([*taps, guide.present[row]]).astype(np.float32)


def activity(block: BlockFit, row: int) -> Floats:
    """(n_frames,)."""
    weights = built_in()
    hidden = rectified(dense(weights, "hidden", activity_inputs(block, row)))
    return sigmoid(dense(weights, "out", hidden))[:, 0]

"""When a talker speaks, judged from its clean image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from casa.metrics.sdr import Audio

SPEAKING = 0.03
"""A talker speaks where its power is above this share of its mean power."""


def speaking_at(
    image: Audio, rate: float, time_s: NDArray[np.floating], window_s: float
) -> NDArray[np.bool_]:
    """Whether the talker speaks in a window centred on each moment: (n_moments,)."""
    energy = np.concatenate([[0.0], np.cumsum(np.square(image, dtype=np.float64).sum(0))])
    edges = np.rint((time_s + np.array([[-0.5], [0.5]]) * window_s) * rate).astype(np.intp)
    before, after = energy[np.clip(edges, 0, image.shape[1])]
    return (after - before) / (window_s * rate) > SPEAKING * energy[-1] / image.shape[1]


def windows(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Sums over consecutive windows of the first axis; the last window may be short."""
    return np.add.reduceat(values, np.arange(0, len(values), size))

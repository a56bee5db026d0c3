"""Noticing sound that exceeds full scale, which float files keep and playback clips."""

import logging
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_FULL_SCALE = 1 + 1e-5  # Rounding alone can lift a full-scale input a little.

_log = logging.getLogger(__name__)


class PeakMeter:
    """The highest sample of each named sound, over all of its blocks."""

    def __init__(self) -> None:
        self._highest: dict[str, float] = {}

    def add(self, blocks: Mapping[str, NDArray[np.float32]]) -> None:
        for name, block in blocks.items():
            peak = float(max(block.max(), -block.min()))
            self._highest[name] = max(self._highest.get(name, 0.0), peak)

    def warn(self, label: str, cure: str) -> None:
        """Say which sounds made from `label` are too high, and by how much `cure` is needed."""
        if over := {name: peak for name, peak in self._highest.items() if peak > _FULL_SCALE}:
            _log.warning(
                "%s of %s: the peak is %.1f dB above full scale. The float samples are intact, "
                "but playback will clip: %s by that much.",
                ", ".join(over),
                label,
                math.ceil(200 * math.log10(max(over.values()))) / 10,
                cure,
            )

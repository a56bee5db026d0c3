"""A remix: the sum of the stems, each at its own gain."""

import logging
import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from casa.errors import InputError
from casa.synthesis.names import canonical

MAX_GAIN_DB = 120

_log = logging.getLogger(__name__)


def check_gains(gains_db: Mapping[str, float], stems: Collection[str] | None) -> dict[str, float]:
    """The gains under their canonical names. `stems` is None if any name may turn up."""
    checked = {canonical(name): float(gain) for name, gain in gains_db.items()}
    for name, gain in checked.items():
        if stems is not None and name not in stems:
            raise InputError(f"There is no stem {name!r} to set a gain for: {', '.join(stems)}.")
        if not gain <= MAX_GAIN_DB:
            raise InputError(
                f"The gain of {name} is {gain:g} dB. Give at most {MAX_GAIN_DB}, or -inf to mute."
            )
    return checked


class Mixer:
    """Mixes block after block, and remembers the highest sample. Other stems stay at 0 dB."""

    def __init__(self, gains_db: Mapping[str, float]) -> None:
        self._weights = {name: np.float32(10 ** (gain / 20)) for name, gain in gains_db.items()}
        self._peak = 0.0

    def audible(self, names: Iterable[str]) -> list[str]:
        """The stems that are not muted."""
        return [name for name in names if self._weights.get(name, 1)]

    def mix(self, stems: Mapping[str, NDArray[np.float32]]) -> NDArray[np.float32]:
        """Arrays of one shape -> their weighted sum."""
        total = np.zeros_like(next(iter(stems.values())))
        for name, stem in stems.items():
            total += self._weights.get(name, 1) * stem
        self._peak = max(self._peak, float(np.abs(total).max()))
        return total

    def warn_of_clipping(self, label: str) -> None:
        """Say so if playback would clip what has been mixed."""
        if self._peak > 1 + 1e-5:  # Rounding alone can lift a full-scale input a little.
            excess = math.ceil(200 * math.log10(self._peak)) / 10
            _log.warning(
                "The remix of %s peaks %.1f dB above full scale. Its float samples are intact, "
                "but playback will clip: lower every gain by that much.",
                label,
                excess,
            )

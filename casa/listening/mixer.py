"""Adding up stems, each at the gain of its name or else of its role."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FADE_S = 0.15


@dataclass(frozen=True, slots=True)
class _Fade:
    """A straight line between two factors, which begins at sample `start` of the stream."""

    first: float
    last: float
    start: int


class Mixer:
    """A stem starts at its gain. Whenever that changes, it fades to the new one over `FADE_S`."""

    def __init__(self, rate: int) -> None:
        self._length = round(FADE_S * rate)
        self._fades: dict[str, _Fade] = {}
        self._position = 0

    def process(
        self,
        stems: Mapping[str, NDArray[np.float32]],
        gains_db: Mapping[str, float],
        roles: Mapping[str, str],
    ) -> NDArray[np.float32]:
        """One or more blocks of one shape, (n_channels, n_samples) -> their weighted sum."""
        total = np.zeros_like(next(iter(stems.values())), np.float32)
        now, n_samples = self._position, total.shape[1]
        for name, stem in stems.items() if n_samples else ():
            role = roles.get(name, name)  # If a stem is called that, the gain is the stem's.
            otherwise = 0.0 if role in stems else gains_db.get(role, 0.0)
            wanted = 10 ** (gains_db.get(name, otherwise) / 20)
            fade = self._fades.get(name) or _Fade(wanted, wanted, now - self._length)
            if fade.last != wanted:
                fade = _Fade(float(self._factors(fade, now, 1)[0]), wanted, now)
            self._fades[name] = fade
            fading = min(max(fade.start + self._length - now, 0), n_samples)
            if fading:
                total[:, :fading] += self._factors(fade, now, fading) * stem[:, :fading]
            if wanted:
                total[:, fading:] += np.float32(wanted) * stem[:, fading:]
        self._position += n_samples
        return total

    def _factors(self, fade: _Fade, start: int, count: int) -> NDArray[np.float32]:
        done = np.minimum((start - fade.start + np.arange(count)) / self._length, 1)
        return (fade.first + done * (fade.last - fade.first)).astype(np.float32)

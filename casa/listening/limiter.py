"""A limiter that looks half a millisecond ahead, and gives both ears one gain."""

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel

_AHEAD_S, _RELEASE_S = 0.0005, 0.05


class Limiter:
    """No sample leaves above `ceiling`. Sound that stays below it is only delayed.

    Attributes
    ----------
    lowest_gain
        The least factor that it has applied so far.
    """

    def __init__(self, ceiling: float, rate: int, n_channels: int) -> None:
        self.delay_samples = max(round(_AHEAD_S * rate), 1)
        self.lowest_gain = 1.0
        self._ceiling, self._recovery = ceiling, float(np.exp(-1 / (_RELEASE_S * rate)))
        self._sound = np.zeros((n_channels, self.delay_samples))
        self._held = np.ones(self.delay_samples)

    def process(self, block: NDArray[np.float64]) -> NDArray[np.float64]:
        """(n_channels, n_samples) of finite sound -> the same shape, `delay_samples` later."""
        n_samples = block.shape[1]
        sound = np.concatenate([self._sound, block], axis=1)
        allowed = self._ceiling / np.maximum(np.abs(sound).max(axis=0), self._ceiling)
        held, gain = np.concatenate([self._held, np.empty(n_samples)]), np.empty(n_samples)
        _fill_gain(allowed, self._recovery, held, gain)
        self._sound, self._held = sound[:, n_samples:], held[n_samples:]
        self.lowest_gain = float(gain.min(initial=self.lowest_gain))
        return sound[:, :n_samples] * gain


@kernel
def _fill_gain(
    allowed: NDArray[np.float64],
    recovery: float,
    held: NDArray[np.float64],
    gain: NDArray[np.float64],
) -> None:
    """The least allowed gain in a window, recovering slowly, and then its mean over a window.

    Every term of a sample's mean had that sample in its window, so the mean is low enough.
    """
    ahead = len(allowed) - len(gain)
    for n in range(len(gain)):
        least = 1 - recovery * (1 - held[n + ahead - 1])
        total = 0.0
        for k in range(ahead):
            least = min(least, allowed[n + k])
            total += held[n + k]
        held[n + ahead] = least = min(least, allowed[n + ahead])
        gain[n] = (total + least) / (ahead + 1)

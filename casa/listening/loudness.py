"""Integrated loudness, after ITU-R BS.1770."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import signal

_STEP_S, _STEPS_A_WINDOW = 0.1, 4
_SILENCE, _PAUSE = 1e-7, 0.1


def loudness_lufs(blocks: Iterable[NDArray[np.floating]], rate: int) -> float:
    """Of a sound that comes as (n_channels, n_samples) blocks; -inf for silence.

    The first gate is 70 dB below the loudest moment instead of below full scale, so that a gain
    changes the loudness by exactly that much, at any level.
    """
    weighting, step = _k_weighting(rate), round(_STEP_S * rate)
    state, rest, steps = None, np.zeros(0), []
    for block in (block for block in blocks if block.size):
        state = np.zeros((len(weighting), len(block), 2)) if state is None else state
        weighted, state = signal.sosfilt(weighting, block, zi=state)
        power = np.concatenate([rest, np.square(weighted).sum(axis=0)])
        whole, rest = np.split(power, [len(power) - len(power) % step])
        steps += whole.reshape(-1, step).mean(axis=1).tolist()
    if not any(steps):
        return -np.inf
    count = min(_STEPS_A_WINDOW, len(steps))
    windows = np.convolve(steps, np.full(count, 1 / count), "valid")
    windows = windows[windows > _SILENCE * windows.max()]
    return float(10 * np.log10(windows[windows > _PAUSE * windows.mean()].mean()) - 0.691)


def _k_weighting(rate: int) -> NDArray[np.float64]:
    """A shelf of +4 dB and a high pass, which at 48 kHz are the standard's own filters."""
    shelf, sections = 10 ** (3.99984 / 20), []
    for frequency_hz, quality, numerator in (
        (1681.974, 0.707175, [shelf, shelf**0.499667 / 0.707175, 1]),
        (38.1355, 0.500327, [1.004995, 0, 0]),
    ):
        warped_rate = 0.5 / np.tan(np.pi * frequency_hz / rate)
        sections.append(
            np.concatenate(signal.bilinear(numerator, [1, 1 / quality, 1], warped_rate))
        )
    return np.array(sections)

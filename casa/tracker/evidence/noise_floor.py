"""The steady noise under a recording."""

import numpy as np

from casa.tracker.hermitian import Floats


def noise_floor(power: Floats) -> Floats:
    """The steady power under (n_frames, n_bins), from its quiet frames, (n_bins,)."""
    heard = power[power.sum(1) > 1e-7 * power.shape[1]]
    if len(heard) == 0:
        return np.full(power.shape[1], 1e-9, np.float32)
    heard = heard[:: max(1, len(heard) // 200)]
    # A tenth of the two-ear powers of steady noise lie under a quarter of their mean.
    return 4 * np.partition(heard, len(heard) // 10, axis=0)[len(heard) // 10] + np.float32(1e-9)

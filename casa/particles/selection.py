"""From log weights to the next generation. Both kernels can be called from other kernels."""

import numpy as np
from numpy.typing import NDArray

from casa.compute import kernel
from casa.particles.fastmath import fast_exp


@kernel
def to_weights(log_weights: NDArray[np.float32]) -> float:
    """Turn log weights into weights that sum to 1, in place. Returns the log of their old sum."""
    top, total = log_weights[0], 0.0
    for particle in range(len(log_weights)):
        top = max(top, log_weights[particle])
    for particle in range(len(log_weights)):
        # Negligible weights are held above the subnormal numbers, which are slow.
        log_weights[particle] = fast_exp(max(log_weights[particle] - top, np.float32(-60)))
        total += log_weights[particle]
    scale = np.float32(1 / total)
    for particle in range(len(log_weights)):
        log_weights[particle] *= scale
    return top + np.log(total)


@kernel
def systematic(weights: NDArray[np.float32], offset: float, ancestors: NDArray[np.int32]) -> None:
    """Fill `ancestors`, of any length, in increasing order. `offset` is uniform between 0 and 1.

    Each particle is drawn its expected number of times, rounded up or down.
    """
    total = 0.0
    for particle in range(len(weights)):
        total += weights[particle]
    count = len(ancestors)
    for slot in range(count):
        ancestors[slot] = 0
    # Each particle marks where its run begins, and the next overwrites the mark of an empty run.
    scale, reached, slot = count / total, offset, 0
    for particle in range(len(weights)):
        if slot < count:
            ancestors[slot] = particle
        reached += weights[particle] * scale
        slot = int(reached)
    latest = ancestors[0]
    for slot in range(count):
        latest = max(latest, ancestors[slot])
        ancestors[slot] = latest

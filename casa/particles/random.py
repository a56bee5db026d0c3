"""Random numbers that are a function of a key and a counter, and so of no thread's history.

The mixing function is SplitMix64 (Steele, Lea and Flood 2014). Use each counter once for a key.
"""

import numpy as np

from casa.compute import inlined
from casa.particles.fastmath import fast_log

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)
_SINE = tuple(np.float32(c) for c in (1, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880))


def make_key(seed: int, *purpose: int) -> np.uint64:
    """A key of its own for each seed and purpose, such as (frame, voice). None may be negative."""
    return np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)[0]


@inlined
def random_bits(key: np.uint64, counter: int) -> np.uint64:
    bits = np.uint64(key) + np.uint64(counter) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return bits ^ (bits >> np.uint64(31))


@inlined
def _fraction(bits: np.uint64) -> np.float32:
    """Strictly between 0 and 1, from the lowest 23 bits."""
    return np.float32(np.int32(bits & np.uint64(2**23 - 1)) * 2 + 1) * np.float32(2**-24)


@inlined
def uniform(key: np.uint64, counter: int) -> np.float32:
    """Strictly between 0 and 1."""
    return _fraction(random_bits(key, counter))


@inlined
def normal(key: np.uint64, counter: int) -> np.float32:
    """A standard Gaussian, by Box and Muller's transform on half a circle."""
    bits = random_bits(key, counter)
    radius = np.sqrt(np.float32(-2) * fast_log(_fraction(bits >> np.uint64(32))))
    angle = (_fraction(bits) - np.float32(0.5)) * np.float32(np.pi)
    x = angle * angle
    return (
        radius
        * angle
        * (_SINE[0] + x * (_SINE[1] + x * (_SINE[2] + x * (_SINE[3] + x * _SINE[4]))))
    )

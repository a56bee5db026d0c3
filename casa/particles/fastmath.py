"""Logarithm and exponential in plain arithmetic, so that loops that call them vectorise."""

import numpy as np

from casa.compute import inlined

# A logarithm's series is a number m, then log(1 + x) / x from m - 1 to 2 m - 1 as a polynomial
# with its highest power first. The fine one is a Chebyshev interpolant, as is 2**x on +-1/2.
_FINE_TERMS = (-0.14021623, 0.21965708, -0.25433356, 0.33265906, -0.49989480, 1.00000374)
FINE = tuple(np.float32(c) for c in (np.sqrt(0.5), *_FINE_TERMS))
COARSE = tuple(np.float32(c) for c in (1, -0.24, np.log(2) + 0.24))
_EXP = tuple(np.float32(c) for c in (1.00000000, 0.69312105, 0.24022349, 0.05592198, 0.00966637))
_LN_2 = np.float32(np.log(2))
_MANTISSA_BITS = 23


@inlined
def fast_log(value: np.float32, series: tuple[np.float32, ...] = FINE) -> np.float32:
    """The natural logarithm of a positive float32. Zero gives about -88.

    The `FINE` series is within 2e-5. The `COARSE` one is faster, and within 0.006.
    """
    bits, lowest = np.float32(value).view(np.int32), np.float32(series[0]).view(np.int32)
    exponent = np.int32(np.int32(bits - lowest) >> _MANTISSA_BITS)
    x = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32) - np.float32(1)
    total = series[1]
    for term in series[2:]:
        total = term + x * total
    return x * total + np.float32(exponent) * _LN_2


@inlined
def fast_exp(value: np.float32) -> np.float32:
    """The exponential, within 2e-5 of itself. The argument is held to -87..87."""
    power = min(max(np.float32(value), np.float32(-87)), np.float32(87)) / _LN_2
    whole = np.floor(power + np.float32(0.5))
    x = power - whole
    series = _EXP[0] + x * (_EXP[1] + x * (_EXP[2] + x * (_EXP[3] + x * _EXP[4])))
    return series * np.int32((np.int32(whole) + 127) << _MANTISSA_BITS).view(np.float32)

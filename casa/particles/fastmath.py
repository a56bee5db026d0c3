"""Logarithm and exponential in plain arithmetic, so that loops that call them vectorise."""

import numpy as np

from casa.compute import inlined

# Chebyshev interpolants: of log(1 + x) / x from sqrt(1/2) - 1 to sqrt(2) - 1, and of 2**x on +-1/2.
_LOG = tuple(
    np.float32(c)
    for c in (1.00000374, -0.49989480, 0.33265906, -0.25433356, 0.21965708, -0.14021623)
)
_EXP = tuple(np.float32(c) for c in (1.00000000, 0.69312105, 0.24022349, 0.05592198, 0.00966637))
_ROOT_HALF_BITS = np.float32(np.sqrt(0.5)).view(np.int32)
_LN_2 = np.float32(np.log(2))
_MANTISSA_BITS = 23


@inlined
def fast_log(value: np.float32) -> np.float32:
    """The natural logarithm of a positive float32, within 2e-5. Zero gives about -88."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS)
    x = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32) - np.float32(1)
    series = _LOG[0] + x * (_LOG[1] + x * (_LOG[2] + x * (_LOG[3] + x * (_LOG[4] + x * _LOG[5]))))
    return x * series + np.float32(exponent) * _LN_2


@inlined
def fast_exp(value: np.float32) -> np.float32:
    """The exponential, within 2e-5 of itself. The argument is held to -87..87."""
    power = min(max(np.float32(value), np.float32(-87)), np.float32(87)) / _LN_2
    whole = np.floor(power + np.float32(0.5))
    x = power - whole
    series = _EXP[0] + x * (_EXP[1] + x * (_EXP[2] + x * (_EXP[3] + x * _EXP[4])))
    return series * np.int32((np.int32(whole) + 127) << _MANTISSA_BITS).view(np.float32)

"""exp and log1p as plain arithmetic, so that a kernel's loop over rows is vectorised.

The C library's take one number at a time, and Numba has vector forms only with Intel's SVML.
These are good to 1e-11, relative to the result.
"""

import math

import numpy as np

from senden._support.jit import kernel

_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2.0**52
"""Added to a small number, it leaves the nearest integer in the last bits of the sum."""
_ROUNDER_BITS, _ROOT_HALF_BITS = np.array([_ROUNDER, 0.5**0.5]).view(np.int64)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in reversed(range(11)))
_ATANH_SERIES = tuple(1 / power for power in range(13, 0, -2))


@kernel
def exp(x: float) -> float:
    """For |x| up to 700, as 2ᵏ · exp(x − k·log 2)."""
    rounded = np.float64(x * (1 / _LOG_2) + _ROUNDER)
    rest, total = x - (rounded - _ROUNDER) * _LOG_2, _EXP_SERIES[0]
    for coefficient in _EXP_SERIES[1:]:
        total = total * rest + coefficient
    power: float = np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
    return total * power


@kernel
def log1p(x: float) -> float:
    """For finite x above −1. With 1 + x = 2ᵏ·m, it is k·log 2 + 2·atanh((m − 1) / (m + 1))."""
    bits = np.float64(1 + x).view(np.int64)
    k = (bits - _ROOT_HALF_BITS) >> 52
    less_one = np.int64(bits - (k << 52)).view(np.float64) - 1 if k else x
    ratio, total = less_one / (less_one + 2), _ATANH_SERIES[0]
    for coefficient in _ATANH_SERIES[1:]:
        total = total * (ratio * ratio) + coefficient
    power: float = np.int64(k + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    return power * _LOG_2 + 2 * ratio * total

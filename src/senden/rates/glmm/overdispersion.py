"""For a block of a pass's overdispersed counts: outliers, and the residuals' moments."""

import math

from senden._support.arrays import Array
from senden._support.jit import kernel

_OUTLIER_DEVIANCE = 12.0
"""Chance reaches it in about one row of 2,000. Less would downweight sound rows."""


@kernel
def find_outliers(
    conversions: Array, expected: Array, phi: float, alpha: float, outliers: Array
) -> None:
    """Beyond a limit c, a row's negative binomial deviance d counts as c·(1 + log(d/c)).

    Into `outliers`: each row's weight c/d, the part of its residual that this leaves out of the
    gradient, and what it adds to the log likelihood.
    """
    shape = phi / max(alpha, 1e-9)
    for row in range(len(conversions)):
        count, mean = conversions[row], expected[row]
        observed, excess = mean, 1.0
        if (count - mean) ** 2 > mean * (phi + alpha * mean) > 0:
            # The first φ conversions are one event, and never an outlier however low the rate.
            observed = min(count, max(count - phi, mean))
            half = observed * math.log(observed / mean + 1e-300)
            half -= (observed + shape) * math.log1p((observed - mean) / (mean + shape))
            excess = max(2 * half / phi / _OUTLIER_DEVIANCE, 1.0)
        outliers[0, row], outliers[1, row] = 1 / excess, (1 - 1 / excess) * (observed - mean)
        outliers[2, row] = _OUTLIER_DEVIANCE / 2 * (excess - 1 - math.log(excess))


@kernel
def add_residuals(
    conversions: Array,
    expected: Array,
    weight: Array,
    leverage: Array,
    outliers: Array,
    phi: float,
    alpha: float,
    sums: Array,
) -> None:
    """To the fields of a `ResidualSums`. A row that expects nothing adds nothing."""
    for row in range(len(conversions)):
        mean = expected[row]
        if mean == 0:
            continue
        # Rows of high leverage, and nearly empty ones, say little about the variance.
        row_weight = max(1 - 2 * leverage[row], 0.0) / (mean + 0.5) / (phi + alpha * mean) ** 2
        square = (outliers[0, row] * (conversions[row] - mean)) ** 2 / max(1 - leverage[row], 0.5)
        sums[0] += row_weight * mean
        sums[1] += row_weight * mean * mean
        sums[2] += row_weight * mean * mean * mean
        sums[3] += row_weight * square
        sums[4] += row_weight * square * mean
        sums[5] += weight[row] * mean
        sums[6] += weight[row] * mean * mean
        sums[7] += weight[row] * outliers[1, row]

"""Quantiles of the negative binomial distribution, without SciPy's slow import."""

import numpy as np

from senden._support.arrays import Floats

_MOST_SUMMED = 10_000


def quantiles(probability: float, mean: Floats, ratio: Floats) -> Floats:
    """The least counts whose distribution function reaches `probability`.

    `mean` is above 0, and `ratio` is the variance over it. Probabilities are summed from 0. A mean
    above 10,000 is scaled down to that first, and the quantile keeps its z-score.
    """
    unit, least = np.maximum(mean / _MOST_SUMMED, 1), 1 + 1e-6
    ratio, scaled = np.maximum(ratio, least), np.maximum(ratio / unit, least)
    shape = mean / unit / (scaled - 1)
    count, total, log_mass = np.zeros(len(mean)), np.zeros(len(mean)), -shape * np.log(scaled)
    rows, first = np.arange(len(mean)), 0
    while len(rows):
        k = np.arange(first, first := 3 * first + 8)
        steps = np.log((shape[rows, None] + k) / (k + 1) * (1 - 1 / scaled[rows, None]))
        after = log_mass[rows, None] + steps.cumsum(axis=1)
        sums = total[rows, None] + np.exp(after - steps).cumsum(axis=1)
        count[rows] += (sums < probability).sum(axis=1)
        total[rows], log_mass[rows] = sums[:, -1], after[:, -1]
        rows = rows[sums[:, -1] < probability]
    found: Floats = np.rint(mean + (count - mean / unit) * np.sqrt(unit * ratio / scaled))
    return np.maximum(found, 0)

"""Regression beside a random walk, for many short series at once.

    y_t = level_t + x_t · β + weekday_t + noise_t,    level_t = level_(t−1) + drift_t

The Kalman filter's gains depend on the variances alone, so one pass turns y and every regressor
into independent innovations, and β follows by least squares. Each series takes the variances of a
grid by their posterior, whose prior is estimated from all the series together.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from senden._support.arrays import Floats, Ints

_FIRST_LEVEL_VARIANCE = 1.0
_WEEKDAY_SD = 0.1
_OUTLIER_Z = 3.0
"""Huber's limit: a larger innovation counts as one of this size with more noise."""


@dataclass(frozen=True)
class LocalLevelFit:
    information: Floats
    score: Floats
    """The slope's log likelihood is `score · β − information · β² / 2`."""
    level: Floats
    level_slope: Floats
    """The latest level is `level − β · level_slope`, with what the noise adds to a log mean."""
    week_variance: Floats
    """Of the next seven days' mean about the latest level, without sampling error."""


def fit_local_level(
    y: Floats,
    x: Floats,
    sampling: Floats,
    days: Ints,
    drifts: tuple[float, ...],
    noises: tuple[float, ...],
    slope_sd: float,
) -> LocalLevelFit:
    """`y` lies about 0 and has the `sampling` variance, which is infinite where it is unknown.

    `drifts` and `noises` are standard deviations for a day. `slope_sd` serves only to weigh them.
    """
    drift, noise = (
        np.array(grid)[:, None] ** 2 for grid in zip(*product(drifts, noises), strict=True)
    )
    step = int(np.diff(days).min(initial=1 if len(days) < 2 else days[-1] - days[0]))
    weekdays = _WEEKDAY_SD * np.eye(7, 7 * (step == 1))[days % 7]
    count, periods = y.shape
    columns = np.empty((periods, count, 2 + weekdays.shape[1]), np.float32)
    columns[..., 0], columns[..., 1], columns[..., 2:] = y.T, slope_sd * x.T, weekdays[:, None]

    level = np.zeros((len(drift), *columns.shape[1:]), np.float32)
    level[..., 1] = columns[..., 1].mean(axis=0)
    variance = np.full(level.shape[:2], _FIRST_LEVEL_VARIANCE)
    innovations = np.empty((periods, *level.shape), np.float32)
    misfit: Floats = np.zeros(variance.shape)
    for period, gap in enumerate(np.diff(days, prepend=days[0])):
        variance += drift * gap
        total = variance + noise / step + sampling[:, period]
        error = columns[period] - level
        excess = np.maximum(np.abs(error[..., 0]) / np.sqrt(total) / _OUTLIER_Z, 1)
        misfit += np.log(total, where=np.isfinite(total), out=np.zeros(total.shape))
        misfit += _OUTLIER_Z**2 * (excess - 1)
        total *= excess
        innovations[period] = error / np.sqrt(total, dtype=np.float32)[..., None]
        level += (variance / total).astype(np.float32)[..., None] * error
        variance *= 1 - variance / total

    whitened = innovations.transpose(1, 2, 3, 0)
    gram: Floats = (whitened @ whitened.swapaxes(-1, -2)).astype(np.float64)
    for last in range(gram.shape[-1] - 1, 1, -1):  # integrates out the weekdays
        level = level[..., :last] - level[..., last:] * gram[..., :last, last] / (
            gram[..., last, last:] + 1
        )
        gram, misfit = _swept(gram, misfit, last)
    information, score = gram[..., 1, 1] / slope_sd**2, gram[..., 0, 1] / slope_sd
    gram, misfit = _swept(gram, misfit, 1)
    weights = pooled_posterior(-(misfit + gram[..., 0, 0]) / 2)
    latest = level[..., 0] + noise / step / 2, level[..., 1] / slope_sd
    week = variance + 3 * drift + noise / 7
    return LocalLevelFit(
        *((weights * one).sum(axis=0) for one in (information, score, *latest, week))
    )


def _swept(gram: Floats, misfit: Floats, last: int) -> tuple[Floats, Floats]:
    """Without the last column, whose coefficient is standard normal."""
    pivot, cross = gram[..., last, last] + 1, gram[..., :last, last]
    outer = cross[..., :, None] * cross[..., None, :] / pivot[..., None, None]
    return gram[..., :last, :last] - outer, misfit + np.log(pivot)


def pooled_posterior(log_likelihood: Floats, prior_count: Floats | float = 0.5) -> Floats:
    """Over the first axis, for each series of the second, under a prior that is fitted by EM."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0))
    prior = np.ones((len(likelihood), 1)) * prior_count
    for _ in range(5):
        posterior: Floats = prior * likelihood / (prior * likelihood).sum(axis=0)
        prior = posterior.sum(axis=1, keepdims=True) + prior_count
    return posterior

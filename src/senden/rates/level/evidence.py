"""The marginal likelihood of each choice of variances, lag curve and one further event.

The working responses z have the covariance C = drift · min(t, t') + diag(noise) + U·U', and P is
its inverse. An event with the indicator x and the prior variance v has the gradient g = x'·P·z and
the posterior variance s = 1 / (1/v + x'·P·x). It adds (g² · s + log(s / v)) / 2 to the log density.
"""

import numpy as np

from senden._support.arrays import Floats, Ints
from senden._support.jit import kernel
from senden.rates.elementary import exp

Terms = tuple[Floats, Ints, Ints, Floats, Floats]
"""By variances and lag curves, the cumulative sums of P·z from 0; the events' starts
and ends; and by variances and events, s and the part of the log odds that does not depend on z."""


@kernel
def precisions(
    time: Floats, drift: Floats, noise: Floats, effects: Floats
) -> tuple[Floats, Floats]:
    """P and log det C for each drift, with its row of `noise`. `effects` is U', and `time` starts
    at 0. The work grows with the square of the dates, where a general inverse has the cube."""
    grids, dates = noise.shape
    precision, log_det = np.zeros((grids, dates, dates)), np.zeros(grids)
    gain, spread, work = np.empty(dates), np.empty(dates), np.empty(dates)
    for grid in range(grids):
        own, variance = precision[grid], 0.0
        # The Kalman filter of the walk, run on each unit vector, and then the disturbance smoother.
        work.fill(0)
        for t in range(dates):
            variance += drift[grid] * (time[t] - time[max(t - 1, 0)])
            spread[t] = variance + noise[grid, t]
            gain[t] = variance / spread[t]
            variance = gain[t] * noise[grid, t]
            log_det[grid] += np.log(spread[t])
            row, step = own[t], gain[t]
            for j in range(t):
                row[j] = -work[j]
                work[j] -= step * work[j]
            row[t], work[t] = 1, step
        work.fill(0)
        for t in range(dates - 1, -1, -1):
            row, step, weight = own[t], gain[t], 1 / spread[t]
            for j in range(dates):
                row[j] = row[j] * weight - step * work[j]
                work[j] += row[j]
        # Sherman and Morrison's update for each effect.
        for effect in effects:
            work.fill(0)
            for t in range(dates):
                row, step = own[t], effect[t]
                if step:
                    for j in range(dates):
                        work[j] += step * row[j]
            divisor = 1.0
            for t in range(dates):
                divisor += effect[t] * work[t]
            log_det[grid] += np.log(divisor)
            for t in range(dates):
                row, step = own[t], work[t] / divisor
                for j in range(dates):
                    row[j] -= step * work[j]
    return precision, log_det


@kernel
def size_variances(precision: Floats, start: Ints, end: Ints, variance: Floats) -> Floats:
    """s, by variances and events. An event covers the dates from `start` to before `end`."""
    grids, dates, _ = precision.shape
    found, blocks = np.empty((grids, len(start))), np.zeros((dates + 1, dates + 1))
    for grid in range(grids):
        for t in range(dates):
            total = 0.0
            for j in range(dates):
                total += precision[grid, t, j]
                blocks[t + 1, j + 1] = blocks[t, j + 1] + total
        for event in range(len(start)):
            a, b = start[event], end[event]
            information = blocks[b, b] - 2 * blocks[a, b] + blocks[a, a]
            found[grid, event] = variance[event] / (1 + variance[event] * information)
    return found


@kernel
def best_events(terms: Terms) -> Floats:
    """By variances and lag curves, the log odds of the likeliest event but the first, empty one."""
    sums, start, _, _, _ = terms
    best, odds, size = (
        np.empty((len(sums), sums.shape[1])),
        np.empty(len(start)),
        np.empty(len(start)),
    )
    for grid in range(len(sums)):
        for lag in range(sums.shape[1]):
            _log_odds(terms, grid, lag, odds, size)
            most = -np.inf
            for event in range(1, len(start)):
                if odds[event] > most:
                    most = odds[event]
            best[grid, lag] = most
    return best


@kernel
def weight_sums(terms: Terms, least: Floats) -> tuple[Floats, Floats]:
    """An event's weight is its odds over exp(`least`) of its variances and lag curve, or 0 if that
    is below 1. Gives their sums by variances and lag curves; and by variances and events, the sums
    of the weights, of the weighted sizes, and of the weights of rises."""
    grids, lags, events = len(least), least.shape[1], len(terms[1])
    by_lag, by_event = np.zeros((grids, lags)), np.zeros((3, grids, events))
    weight, size = np.empty(events), np.empty(events)
    for grid in range(grids):
        weights, moves, rises = by_event[0, grid], by_event[1, grid], by_event[2, grid]
        for lag in range(lags):
            if _weigh(terms, least, grid, lag, weight, size):
                total = 0.0
                for event in range(events):
                    weights[event] += weight[event]
                    moves[event] += weight[event] * size[event]
                    rises[event] += weight[event] * (size[event] > 0)
                for event in range(events):
                    total += weight[event]
                by_lag[grid, lag] = total
    return by_lag, by_event


@kernel
def next_level_sums(
    terms: Terms, least: Floats, plain: Floats, lever: Floats, variance: Floats, most: float
) -> Floats:
    """By events, the weighted sums of m² + v and of exp(min(m + v / 2, `most`)). The level's mean m
    is `plain`, by variances and lag curves, plus the event's size times its `lever`."""
    grids, lags, events = len(least), least.shape[1], len(terms[1])
    sums, weight, size = np.zeros((2, events)), np.empty(events), np.empty(events)
    squares, rates = sums[0], sums[1]
    for grid in range(grids):
        levers, variances = lever[grid], variance[grid]
        for lag in range(lags):
            if _weigh(terms, least, grid, lag, weight, size):
                base = plain[grid, lag]
                for event in range(events):
                    mean = base + size[event] * levers[event]
                    squares[event] += weight[event] * (mean * mean + variances[event])
                    size[event] = mean + variances[event] / 2
                for event in range(events):
                    log_rate = most if size[event] > most else size[event]
                    size[event] = exp(-100.0 if log_rate < -100 else log_rate)
                for event in range(events):
                    rates[event] += weight[event] * size[event]
    return sums


@kernel
def _log_odds(terms: Terms, grid: int, lag: int, odds: Floats, size: Floats) -> None:
    """Fills in each event's log odds and mean size."""
    sums, start, end, size_variance, occam = terms
    own, variances, occams = sums[grid, lag], size_variance[grid], occam[grid]
    for event in range(len(start)):
        # Unsigned, so that Numba need not allow for negative indices.
        size[event] = own[np.uint64(end[event])] - own[np.uint64(start[event])]
    for event in range(len(start)):
        gradient = size[event]
        size[event] = gradient * variances[event]
        odds[event] = occams[event] + gradient * size[event] / 2


@kernel
def _weigh(terms: Terms, least: Floats, grid: int, lag: int, weight: Floats, size: Floats) -> bool:
    """Fills in each event's weight and mean size, unless `least` is infinite."""
    floor = least[grid, lag]
    if floor == np.inf:
        return False
    _log_odds(terms, grid, lag, weight, size)
    for event in range(len(weight)):
        excess = weight[event] - floor
        weight[event] = exp(excess if excess > 0 else 0.0) * (excess > 0)
    return True

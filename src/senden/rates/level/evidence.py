"""The marginal likelihood of each choice of variances, lag curve and one further event.

The working responses z have the covariance C = drift · min(t, t') + diag(noise) + U·U', and P is
its inverse. An event with the indicator x and the prior variance v has the gradient g = x'·P·z and
the posterior variance s = 1 / (1/v + x'·P·x). It adds (g² · s + log(s / v)) / 2 to the log density.
"""

import numpy as np

from senden._support.arrays import Floats, Ints
from senden._support.jit import kernel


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
def best_events(
    sums: Floats, start: Ints, end: Ints, size_variance: Floats, occam: Floats
) -> Floats:
    """By variances and lag curves, the log odds of the likeliest event but the first, empty one.

    `sums` are those of the first 0, 1, 2, ... entries of P·z, and `occam` is the part of an event's
    log odds that does not depend on z.
    """
    best = np.empty((len(sums), sums.shape[1]))
    for grid in range(len(sums)):
        for lag in range(sums.shape[1]):
            own, most = sums[grid, lag], -np.inf
            for event in range(1, len(start)):
                gradient = own[end[event]] - own[start[event]]
                odds = occam[grid, event] + gradient * gradient * size_variance[grid, event] / 2
                if odds > most:
                    most = odds
            best[grid, lag] = most
    return best


@kernel
def events_above(
    least: Floats,
    grids: Ints,
    lags: Ints,
    sums: Floats,
    start: Ints,
    end: Ints,
    size_variance: Floats,
    occam: Floats,
) -> tuple[Ints, Floats]:
    """For these pairs of variances and lag curve, the events whose log odds exceed the pair's
    `least`: rows of their variances, lag curve and event; and of that excess and their size."""
    room, count = len(grids) * len(start), 0
    which, figures = np.empty((3, room), np.intp), np.empty((2, room))
    for pair in range(len(grids)):
        grid, lag = grids[pair], lags[pair]
        own, floor = sums[grid, lag], least[grid, lag]
        for event in range(len(start)):
            gradient = own[end[event]] - own[start[event]]
            size = gradient * size_variance[grid, event]
            excess = occam[grid, event] + gradient * size / 2 - floor
            if excess > 0:
                which[0, count], which[1, count], which[2, count] = grid, lag, event
                figures[0, count], figures[1, count] = excess, size
                count += 1
    return which[:, :count], figures[:, :count]

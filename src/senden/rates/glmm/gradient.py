"""The one pass over the data: a pure function of a partition and the parameters.

It gives the exact log likelihood and gradient, and a sketch of the Hessian: rows drawn in
proportion to their leverage, so that its size follows the number of parameters, not of rows.
"""

import math
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np

from senden._support.arrays import Array, Floats, Ints
from senden._support.jit import kernel
from senden._support.threads import in_threads
from senden.data.events.clicks import RELATIVE_PRECISION, Clicks
from senden.data.link import SCORE_LIMIT, Link
from senden.data.partitions import Summable
from senden.rates.censored_likelihood import Target
from senden.rates.derivatives import differentiate, log_likelihoods, to_odds
from senden.rates.glmm.index import Index
from senden.rates.glmm.overdispersion import add_residuals, find_outliers
from senden.rates.glmm.variance_function import ResidualSums, VarianceFunction

BLOCK_ROWS = 512
"""Rows whose scores are summed term by term, within the processor's nearest cache."""


@dataclass(frozen=True)
class Point:
    """Where a pass is taken."""

    link: Link
    intercept: float
    nodes: Floats
    """Nodes by two: each one's part in the score of the mean rate, and its posterior variance."""
    variance_function: VarianceFunction
    leverage_limit: float
    """Rows with this much leverage are all in the sketch; others by their share of it."""
    share_of_failures: float = 1.0
    """Below 1, the rows are a `case_control` sample."""
    overdispersed: bool = False
    """Whether the pass also gives the sums from which the variance function is estimated."""


@dataclass(frozen=True)
class Sketch:
    """The rows that stand for the Hessian."""

    index: Ints
    """Rows by terms."""
    weight: Floats
    """Each row's Fisher information, over its probability of being drawn."""
    seed: Ints
    rows: Ints


@dataclass(frozen=True)
class Sums(Summable):
    nodes: Floats
    """Nodes by two: the log likelihood's gradient, and its Fisher information."""
    log_likelihood: float
    """Up to terms that do not depend on the scores. For counts, a robust quasi-likelihood."""
    residual_sums: Floats
    """The fields of a `ResidualSums`."""
    sketches: tuple[Sketch, ...]


def take_pass(
    clicks: Clicks, index: Index, target: Target, point: Point, gradients: Floats | None = None
) -> Sums:
    """Each row's gradient is left in `gradients`, if that is given."""
    rows = np.empty(len(clicks), np.uint32)
    weight = np.empty(len(clicks), np.float32)
    row_gradients = np.empty(len(clicks), np.float32) if gradients is None else gradients
    if RELATIVE_PRECISION in clicks.numbers:
        target = replace(target, weight=target.weight * clicks.numbers[RELATIVE_PRECISION])
    columns = target.conversions, target.trials, target.arrived, target.weight
    variance_function = (
        point.variance_function.phi,
        point.variance_function.alpha,
        point.variance_function.downweights_outliers,
        point.overdispersed,
    )
    sampling = point.leverage_limit, float(point.share_of_failures)
    settings = point.link is Link.LOGIT, point.intercept, *variance_function, *sampling

    def over(bounds: tuple[int, int]) -> Sums:
        nodes, residual_sums = np.zeros(point.nodes.shape), np.zeros(len(ResidualSums._fields))
        inputs: tuple[Any, ...] = (
            index.run,
            index.by_run,
            index.by_row,
            *map(_strided, columns),
            clicks.seed,
            point.nodes,
            *settings,
        )
        outputs: tuple[Any, ...] = nodes, residual_sums, row_gradients, rows, weight
        end, log_likelihood = _sum_rows(*bounds, *inputs, *outputs)
        kept = rows[bounds[0] : end].copy()
        sketch = Sketch(index.at(kept), weight[bounds[0] : end].copy(), clicks.seed[kept], kept)
        return Sums(nodes, log_likelihood, residual_sums, (sketch,))

    # Each slice has sums for all nodes, which few rows are not worth.
    slices = 2 if len(clicks) > max(50_000, 2 * len(point.nodes)) else 1
    edges = [len(clicks) * at // slices for at in range(slices + 1)]
    return reduce(add, in_threads(over, list(pairwise(edges))))


def _strided(column: Array) -> Array:
    """Whole and constant columns alike as one type, so that the kernel is compiled once."""
    return np.broadcast_to(column[:, None], (len(column), 2))


@kernel
def _sum_rows(
    first: int,
    last: int,
    run: Array,
    by_run: Array,
    by_row: Array,
    conversions: Array,
    trials: Array,
    arrived: Array,
    weight: Array,
    seed: Array,
    nodes: Array,
    logit: bool,
    intercept: float,
    phi: float,
    alpha: float,
    downweights_outliers: bool,
    overdispersed: bool,
    leverage_limit: float,
    share_of_failures: float,
    sums: Array,
    residual_sums: Array,
    gradients: Array,
    kept: Array,
    kept_weight: Array,
) -> tuple[int, float]:
    end, total, per_phi = first, 0.0, 1 / phi
    # As complex numbers, a node's two figures are read and added by one instruction.
    given, taken = nodes.ravel().view(np.complex128), sums.ravel().view(np.complex128)
    scores, derivatives = np.empty(BLOCK_ROWS, np.complex128), np.empty(BLOCK_ROWS, np.complex128)
    scratch = np.empty((8, BLOCK_ROWS))
    y, n, r, w = scratch[0], scratch[1], scratch[2], scratch[3]
    unlimited, odds, values, leverage = scratch[4], scratch[5], scratch[6], scratch[7]
    found, outliers = np.empty((3, BLOCK_ROWS)), np.zeros((3, BLOCK_ROWS))
    slope, curvature, expected = found[0], found[1], found[2]
    outliers[0] = 1
    run_scores = np.full(by_run.shape[1], complex(intercept))
    run_sums = np.zeros(by_run.shape[1], np.complex128)
    runs = (np.int64(run[first]), np.int64(run[last - 1]) + 1) if last > first else (0, 0)
    for block in range(runs[0], runs[1], BLOCK_ROWS):
        _add_nodes(by_run, block, given, run_scores[block : min(block + BLOCK_ROWS, runs[1])])

    for block in range(first, last, BLOCK_ROWS):
        # Unsigned, so that Numba need not allow for negative indices.
        start, size = np.uint64(block), np.uint64(min(BLOCK_ROWS, last - block))
        for at in range(size):
            scores[at] = run_scores[run[start + at]]
        _add_nodes(by_row, block, given, scores[:size])
        for at in range(size):
            row = start + at
            unlimited[at], y[at] = scores[at].real, conversions[row, 0]
            n[at], r[at], w[at] = trials[row, 0], arrived[row, 0], weight[row, 0]

        to_odds(unlimited[:size], odds)
        if share_of_failures < 1:  # the same likelihood, with other odds and another r
            for at in range(size):
                lift = 1 + (1 / share_of_failures - 1) * r[at]
                odds[at], r[at] = odds[at] * lift, r[at] / (share_of_failures * lift)
        differentiate(logit, odds[:size], y, n, r, found)
        log_likelihoods(logit, odds[:size], y, n, expected, alpha / phi, values)
        if downweights_outliers:
            find_outliers(y[:size], expected, phi, alpha, outliers)
        for at in range(size):
            scale = w[at] / (phi + alpha * expected[at])
            slope[at] = (slope[at] - outliers[1, at]) * scale
            curvature[at] *= outliers[0, at] * scale

        for at in range(size):
            row, gradient, information = start + at, 0.0, 0.0
            if n[at]:
                gradient, information = slope[at], curvature[at]
                total += w[at] * (values[at] * per_phi + outliers[2, at])
            if abs(unlimited[at]) > SCORE_LIMIT:
                beyond, left = _past_the_limit(unlimited[at], gradient)
                total, gradient, information = total + beyond, gradient * left, information * left
            gradients[row], derivatives[at] = gradient, complex(gradient, information)
            run_sums[run[row]] += complex(gradient, information)
            leverage[at] = information * scores[at].imag
            if leverage[at] > leverage_limit * ((seed[row] >> 16) + 0.5) / 65536:
                # Inverting a sampled matrix overstates the inverse; the divisor undoes that.
                share = min(leverage[at] / leverage_limit, 1.0)
                kept[end] = row
                kept_weight[end] = information / share / (1 - (1 - share) * leverage_limit)
                end += 1

        if overdispersed:
            add_residuals(y[:size], expected, w, leverage, outliers, phi, alpha, residual_sums)
        add_by_index(by_row, block, derivatives[:size], taken)
    for block in range(runs[0], runs[1], BLOCK_ROWS):
        add_by_index(by_run, block, run_sums[block : min(block + BLOCK_ROWS, runs[1])], taken)
    return end, total


@kernel
def _past_the_limit(score: float, gradient: float) -> tuple[float, float]:
    """What a row adds to the log likelihood, and the share of its derivatives that is left.

    The likelihood goes on linearly, so a runaway score is penalised. But it levels off where the
    row agrees, or a score could gain for ever by falling.
    """
    excess = abs(score) - SCORE_LIMIT
    if gradient * score <= 0:
        return -abs(gradient) * excess, 1.0
    return abs(gradient) * (1 - math.exp(-excess)), math.exp(-excess)


@kernel
def _add_nodes(index: Array, start: int, nodes: Array, scores: Array) -> None:
    """To each row from `start`, add the nodes that it touches."""
    stop, whole = start + len(scores), len(index) // 4 * 4
    for term in range(0, whole, 4):
        a, b = index[term, start:stop], index[term + 1, start:stop]
        c, d = index[term + 2, start:stop], index[term + 3, start:stop]
        for at in range(len(scores)):
            scores[at] += (nodes[a[at]] + nodes[b[at]]) + (nodes[c[at]] + nodes[d[at]])
    for term in range(whole, len(index)):
        touched = index[term, start:stop]
        for at in range(len(scores)):
            scores[at] += nodes[touched[at]]


@kernel
def add_by_index(index: Array, start: int, values: Array, sums: Array) -> None:
    """Add each row's value to the nodes that it touches.

    Four terms at a time: neighbouring rows share nodes, and would wait on each other.
    """
    stop, whole = start + len(values), len(index) // 4 * 4
    for term in range(0, whole, 4):
        a, b = index[term, start:stop], index[term + 1, start:stop]
        c, d = index[term + 2, start:stop], index[term + 3, start:stop]
        for at in range(len(values)):
            value = values[at]
            sums[a[at]] += value
            sums[b[at]] += value
            sums[c[at]] += value
            sums[d[at]] += value
    for term in range(whole, len(index)):
        touched = index[term, start:stop]
        for at in range(len(values)):
            sums[touched[at]] += values[at]

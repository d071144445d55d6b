"""Derivatives of the shared loss (`censored_likelihood`) with respect to a row's score.

Each step is a short loop over a block of rows, so that it can be vectorised.
"""

import math

import numpy as np

from senden._support.arrays import Array, Floats
from senden._support.jit import kernel
from senden.data.link import SCORE_LIMIT, Link
from senden.rates.censored_likelihood import Target
from senden.rates.elementary import exp, log1p

_NEARLY_ONE = 1 - 2.0**-53


@kernel
def to_odds(scores: Array, odds: Array) -> None:
    """Or, with the log link, to rates."""
    for row in range(len(scores)):
        score = SCORE_LIMIT if scores[row] > SCORE_LIMIT else scores[row]
        odds[row] = exp(-SCORE_LIMIT if score < -SCORE_LIMIT else score)


@kernel
def differentiate(
    logit: bool, odds: Array, conversions: Array, trials: Array, arrived: Array, out: Array
) -> None:
    """Into `out`: the gradient, the Fisher information, and the expected conversions."""
    gradient, information, expected = out[0], out[1], out[2]
    for row in range(len(odds)):
        failure = 1 / (1 + odds[row] * logit)
        expected[row] = trials[row] * arrived[row] * odds[row] * failure
        information[row] = expected[row] * failure
    for row in range(len(odds)):
        damping = 1 / (1 + (1 - arrived[row]) * odds[row] * logit)  # (1 − p) / (1 − r·p)
        gradient[row] = (conversions[row] - expected[row]) * damping
        information[row] *= damping


@kernel
def log_likelihoods(
    logit: bool,
    odds: Array,
    conversions: Array,
    trials: Array,
    expected: Array,
    alpha: float,
    out: Array,
) -> None:
    """Up to a constant, for rows with trials. With the log link, `alpha` makes it negative
    binomial."""
    if logit:
        for row in range(len(odds)):
            seen = expected[row] / trials[row]
            seen = seen if seen < _NEARLY_ONE else _NEARLY_ONE
            out[row] = (trials[row] - conversions[row]) * log1p(-seen)
    elif alpha:
        for row in range(len(odds)):
            out[row] = -(conversions[row] + 1 / alpha) * log1p(alpha * expected[row])
    else:
        for row in range(len(odds)):
            out[row] = -expected[row]
    for row in range(len(odds)):
        if conversions[row]:
            out[row] += conversions[row] * math.log(odds[row] / (1 + odds[row] * logit))


def derivatives(link: Link, score: Array, target: Target) -> tuple[Floats, Floats]:
    """Each row's weighted gradient of the log likelihood, and its Fisher information."""
    odds, out = np.array(score, np.float64), np.empty((3, len(score)))
    to_odds(odds, odds)
    columns = target.conversions, target.trials, target.arrived
    conversions, trials, arrived = (column.astype(np.float64) for column in columns)
    differentiate(link is Link.LOGIT, odds, conversions, trials, arrived, out)
    return out[0] * target.weight, out[1] * target.weight

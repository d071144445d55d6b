"""The chance that a holder spends anything on a day.

A hidden Markov model: a holder is on or paused, and while on, it spends on each day with its own
probability p. So a run of L days without spend has the likelihood (1 − p)ᴸ if it was on, and is
otherwise a pause, which says nothing of next week. A week without a click is a pause for a large
campaign, and usual for one with a single rare keyword. p is integrated over a grid, under an
empirical Bayes prior for the whole account.
"""

import numpy as np

from senden._support.arrays import Floats, Mask, run_starts, sum_by
from senden.rates.response.holders import Holders
from senden.rates.response.local_level import pooled_posterior

_GRID = np.array([0.03, 0.07, 0.12, 0.2, 0.3, 0.42, 0.55, 0.7, 0.85, 0.95, 1.0])[:, None]
_PRIOR_COUNTS = np.where(_GRID == 1, 2.0, 0.02)
"""Of the Dirichlet prior over the grid: most holders are expected to spend every day."""
_SWITCHED_OFF, _SWITCHED_ON = 0.005, 0.1
"""The daily chances that a pause begins, and that it ends. The first also serves for a launch."""
_HALF_LIFE = 14
"""Days. Shorter follows a growing campaign sooner, from fewer of each weekday."""
_PRIOR_DAYS = 0.3
"""Of each weekday. It is small, since a schedule shows in a week or two."""


def active_weekdays(spent: Mask, holders: Holders) -> Floats:
    """By holder and weekday."""
    if not holders.daily:
        return np.ones((len(spent), 1))
    since_last = np.cumsum(spent[:, ::-1], axis=1)[:, ::-1] == 0
    weights = np.maximum(holders.fading(_HALF_LIFE), since_last)
    overall, on = _days_on(spent, weights)
    in_slot, weights = np.eye(7)[holders.days % 7], weights * on
    chance: Floats = ((weights * spent) @ in_slot + _PRIOR_DAYS * overall[:, None]) / (
        weights @ in_slot + _PRIOR_DAYS
    )
    return chance


def _days_on(spent: Mask, weights: Floats) -> tuple[Floats, Mask]:
    """Each holder's posterior mean of p, and the days on which it was more likely on than not."""
    count, days = spent.shape
    starts = run_starts((2 * np.arange(count)[:, None] + spent).ravel())
    lengths, (holder, first) = np.diff(starts, append=spent.size), np.divmod(starts, days)
    spending, bounded = spent.ravel()[starts], (first > 0) & (first + lengths < days)
    if_on = np.where(spending, _GRID, 1 - _GRID) ** lengths
    if_paused = np.where(bounded, _SWITCHED_ON * (1 - _SWITCHED_ON) ** (lengths - 1), 1)
    marginal = np.maximum(if_on + _SWITCHED_OFF * if_paused * ~spending, 1e-300)
    weight = np.add.reduceat(weights.ravel(), starts) / lengths
    log_likelihood = np.array([sum_by(holder, weight * one, count) for one in np.log(marginal)])
    posterior = pooled_posterior(log_likelihood, _PRIOR_COUNTS)
    on = (posterior[:, holder] * if_on / marginal).sum(axis=0) > 0.5
    return (posterior * _GRID).sum(axis=0), np.repeat(on, lengths).reshape(spent.shape)

"""Each period's budget, where the report lacks budgets or gives only the present ones."""

import numpy as np

from senden._support.arrays import Floats, Mask
from senden.data.link import Link
from senden.rates.response.ceiling import HALF_LIFE
from senden.rates.response.holders import Holders, row_means

_FOLLOWS = 0.3
"""Budgets are taken as historical if spend moves by this share of their changes, on their dates."""
_CAPPED_LOG_ODDS, _CAPPED_WEIGHTS = -0.3, np.array([2.1, 1.1, -1.3])
"""Of `capped_chance`'s logistic regression, which was fitted to `simulate.campaigns` and to two
real accounts whose budgets were hidden from it."""
_USUAL_SWING = 0.1
"""Of log spend: its standard deviation over the weekdays, and its change in a week."""
_PRIOR_CONVERSIONS, _RECENT_DAYS = 5, 14


def past_budgets(y: Floats, spent: Mask, usual: Floats, holders: Holders) -> tuple[Floats, Floats]:
    """Log budgets over `usual`, and the error of the latest one if spend has to stand in for it.

    Many reports repeat the budget of the day of the download on every row. Past budgets then
    follow past spend, in the present proportion.
    """
    stated = np.log(holders.stated("budget").clip(1e-300) / usual[:, None])
    known = np.where(np.isnan(stated), 0, np.arange(stated.shape[1]))
    stated = np.take_along_axis(stated, np.maximum.accumulate(known, axis=1), 1)
    level, sd = _spend_level(y, spent, holders)
    changes = np.nan_to_num(np.diff(stated)) * (spent[:, 1:] & spent[:, :-1])
    if (changes * np.diff(y)).sum() <= _FOLLOWS * (changes**2).sum():
        stated = stated[:, -1:] + level - level[:, -1:]
    return np.where(np.isnan(stated), level, stated), sd


def capped_chance(y: Floats, level: Floats, spent: Mask, holders: Holders) -> Floats:
    """That demand limits a holder whose budget is unknown, from three signs.

    One that returns more than the others would have been raised by now, if that did anything.
    Demand has weekdays, which a budget evens out. And spend at a ceiling moves little, above all
    where the others' is being moved.
    """
    cost, won = (holders.history(name).sum(axis=1).clip(0) for name in ("cost", "conversions"))
    for_one = (cost.sum() + 1e-9) / (won.sum() + 1e-9)
    returns = (won + 1e-9 + _PRIOR_CONVERSIONS) / (cost + 1e-9 + _PRIOR_CONVERSIONS * for_one)
    weekday_sd = np.full(len(y), _USUAL_SWING)
    if holders.daily:
        in_slot, weights = np.eye(7)[holders.days % 7], holders.fading(_RECENT_DAYS) * spent
        weekday_sd = ((weights * (y - level)) @ in_slot / (weights @ in_slot + 0.3)).std(1) + 0.01
    before = holders.days.searchsorted(holders.days - 7, "right").clip(1) - 1
    moved = np.abs(level - level[:, before])[:, holders.days > holders.days[-1] - _RECENT_DAYS]
    moved = moved.mean(axis=1) + 0.02
    usual_return, usual_move = (np.median(sign[cost > 0]) for sign in (returns, moved))
    signs = np.log(
        [
            returns / usual_return,
            weekday_sd / _USUAL_SWING,
            moved / (usual_move * _USUAL_SWING) ** 0.5,
        ]
    )
    signs[0] = np.tanh(signs[0])
    return Link.LOGIT.rate(_CAPPED_LOG_ODDS + _CAPPED_WEIGHTS @ signs)


def _spend_level(y: Floats, spent: Mask, holders: Holders) -> tuple[Floats, Floats]:
    """Log spend without its weekday pattern and daily noise, by a Kalman smoother, and the latest
    one's standard deviation."""
    if holders.daily:
        in_slot = np.eye(7)[holders.days % 7]
        near = np.abs(holders.days[:, None] - holders.days) <= 3
        off = (y - (y * spent) @ near / np.maximum(spent @ near.astype(float), 1)) * spent
        shared = off.sum(axis=0) @ in_slot / (spent.sum(axis=0) @ in_slot + 3)
        own = (off - spent * (in_slot @ shared)) @ in_slot / (spent @ in_slot + 5)
        y = y - (shared + own) @ in_slot.T
    # The share of a day's surprise that lasts follows from how changes undo one another.
    changes, weights = np.diff(y), holders.fading(HALF_LIFE / 2)[:, 2:]
    weights = weights * (spent[:, 2:] & spent[:, 1:-1] & spent[:, :-2])
    squares = row_means((changes[:, 1:] ** 2 + changes[:, :-1] ** 2) / 2, weights, otherwise=0.01)
    undone = -row_means(changes[:, 1:] * changes[:, :-1], weights, otherwise=0) / (squares + 1e-9)
    undone = ((undone + undone.mean()) / 2).clip(0.05, 0.48)
    ratio = 1 / undone - 2
    mean, variance = np.zeros((2, *y.shape))
    level, uncertain = np.zeros(len(y)), np.full(len(y), 1e6)
    for t in range(y.shape[1]):
        uncertain = uncertain + ratio
        gain = spent[:, t] * uncertain / (uncertain + 1)
        level, uncertain = level + gain * (y[:, t] - level), uncertain * (1 - gain)
        mean[:, t], variance[:, t] = level, uncertain
    for t in range(y.shape[1] - 2, -1, -1):
        mean[:, t] += variance[:, t] / (variance[:, t] + ratio) * (mean[:, t + 1] - mean[:, t])
    # A budget is a mean of amounts, which lies above the mean of their logs.
    lift = row_means(np.exp(y - mean), holders.fading(HALF_LIFE) * spent, otherwise=1.0)
    return mean + np.log(lift)[:, None], np.sqrt(np.minimum(uncertain, 1) * undone * squares)

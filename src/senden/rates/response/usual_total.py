"""The daily total that an account has been keeping to, where no budgets state it."""

import numpy as np

from senden._support.arrays import Floats, Mask
from senden.data.account.run_rate import NEARLY_ALL
from senden.rates.response.holders import Holders

_LEAST_CHANGE, MOST_DRIFT = 0.05, 0.15
"""A change of the total under the first share is noise, and one over the second is more than a plan
leaves unspent. Higher keeps the total more surely, and undoes more cuts that were made by hand."""
_TURNOVER = 0.01
"""The share of spend in holders that have begun or ended, from which weeks are not compared."""


def usual_total(holders: Holders, present: Floats) -> float:
    """The mean of the weeks since the total was last changed. `present` is each holder's spend.

    Spend shows only what was delivered. Cuts always are, and raises not always, so a total that
    followed it would sink with every plan.
    """
    total, span = float(present.sum()), 7 if holders.daily else 1
    if present @ np.isnan(holders.budget) <= total / 2:
        return total
    periods = holders.spend[:, len(holders.days) % span :]
    weeks = periods.reshape(len(holders), -1, span).mean(axis=2).T[::-1]
    kept = weeks[np.logical_and.accumulate(_same_total(weeks, present))]
    return float(kept.sum(axis=1).mean()) if len(kept) > 1 else total


def _same_total(before: Floats, now: Floats) -> Mask:
    """Whether spend, along the last axis, has drifted and was not moved to a new total.

    It was if the total is far off, if nearly all of the spend went with it, or if a part has begun
    or ended.
    """
    total = now.sum()
    change = before.sum(axis=-1, keepdims=True) / total - 1
    with_it = ((before - now) * change > now * change**2 / 2) @ now / total
    turnover = ((before + now) * ((before > 0) != (now > 0))).sum(axis=-1) / total
    most = np.where(with_it > NEARLY_ALL, _LEAST_CHANGE, MOST_DRIFT)
    same: Mask = (np.abs(change[..., 0]) < most) & (turnover < _TURNOVER)
    return same

"""The most that demand lets candidates spend."""

from dataclasses import dataclass

import numpy as np

from senden._support.arrays import Floats, Ints, Mask
from senden.allocation.ad_history import AdHistory
from senden.allocation.groups import Groups
from senden.rates.response.returns import ResponseCurves
from senden.rates.response.spend import SpendCurves

_MULTIPLES = np.geomspace(1, 100, 48)
"""Of a holder's budget, among which its ceiling is looked for."""
_PROBE = 1.25
"""A ceiling is what a raise by this factor is expected to spend, so an unsure one is tested."""
_GROWN = 1.15
"""More than daily noise: an ad's ceiling over its last week's spend."""


@dataclass(frozen=True)
class Ceilings:
    amount: Floats
    """In cents; infinite where there is none."""
    usual: Floats
    """For a leading ad that has been at it all week, and whose last day thus shows that day's
    demand, what it spends on a usual day. For the others, today's spend."""


def ceilings_of(
    curves: ResponseCurves,
    history: AdHistory,
    ad: Ints,
    spend: Floats,
    far_ahead: Mask,
    groups: Groups,
) -> Ceilings:
    """`spend` is today's, in cents.

    A holder's ceiling is divided as its last week's spend was. It does not bind a group that lies
    within one holder, whose ads only trade spend. Only budgets show a ceiling for certain. Without
    them it forces no cut, and a leading ad's is at least its best recent week, since a lower week
    may be the work of earlier advice.
    """
    account, holders = history.account, curves.holders
    today = account.spend * account.running
    week, best = (
        account.by_ad(daily) * (today > 0)
        for daily in (account.run_rate.week_spend, account.run_rate.best_week_spend)
    )
    part = _median_ceiling(curves.spend)[holders.of_ad] * Groups(holders.of_ad).shares(week)
    most, week, best = (
        np.round(spend * history.by_code(figure / np.where(today > 0, today, np.inf))[ad])
        for figure in (part, week, best)
    )
    holder = history.by_code(holders.of_ad)[ad]
    spans = groups.any((spend > 0) & (holder != groups.max(np.where(spend > 0, holder, -1.0))))
    most = np.where(spans & (week > 0), most, np.inf)
    reached, unknown = far_ahead & (most < _GROWN * week), np.isnan(holders.budget)[holder]
    usual = np.where(unknown, best, np.minimum(most, week))
    amount = np.select(
        [reached & unknown, reached, unknown],
        [np.maximum(most, best), usual, np.round(most * np.maximum(spend / week.clip(1), 1))],
        most,
    )
    return Ceilings(amount, np.where(reached, usual, spend))


def _median_ceiling(curves: SpendCurves) -> Floats:
    """By holder: the spend beyond which a raise is more likely to go unspent than not."""
    at = np.cumprod(curves.elasticity(curves.budget[:, None] * _MULTIPLES[:-1]) > 0.5, axis=1)
    return curves.at(curves.budget * _MULTIPLES[at.sum(axis=1)] * _PROBE)

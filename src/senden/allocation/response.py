"""Each candidate's diminishing returns, from the response curve of its budget's holder.

An ad's curve has the shape of its holder's. Its pooled cost was measured at its mean share of the
holder's spend, so it is moved along the curve to today's share. Then the holder's ads are scaled
together to the curve's present price of a click, so that `budget` sees the same marginal return.
"""

from dataclasses import dataclass

import numpy as np

from senden._support.arrays import Floats, Ints, Mask
from senden.allocation.ad_history import AdHistory
from senden.allocation.groups import Groups
from senden.rates.response.interpolation import interpolated
from senden.rates.response.returns import ResponseCurves

_SPACING, _HALF = 0.1, 30
_LOG_GROWTH = _SPACING * np.arange(-_HALF, _HALF + 1)
"""The log multiples of the present spend at which curves are tabulated."""


@dataclass(frozen=True)
class AdResponse:
    """An entry for each candidate."""

    holder: Ints
    log_efficiency: Floats
    """By holder and `_LOG_GROWTH`: the log of conversions per cost, over the present figure."""
    shift: Floats
    """The log ROAS at today's spend, less that at the pooled cost."""
    log_marginal_ratio: Floats
    """The same for the marginal ROAS."""
    curvature: Floats
    """How fast the log marginal ROAS falls with log spend."""

    def efficiency(self, spend: Floats, now: Floats) -> Floats:
        """Conversions per cost, over those at the pooled cost; 1 for an ad that starts or stops."""
        moves = (spend > 0) & (now > 0)
        along = _read(self.log_efficiency, self.holder, _log_ratio(spend, now))
        return np.where(moves, np.exp(self.shift + along), 1.0)


def response_of(curves: ResponseCurves, history: AdHistory, ad: Ints, pooled: Mask) -> AdResponse:
    """`pooled` marks the candidates whose cost is the log's, and not one that the user gave."""
    account, of_ad, now = history.account, curves.holders.of_ad, curves.spend_now
    spend = now[:, None] * np.exp(_LOG_GROWTH)
    log_efficiency = np.log(curves.conversions(spend) / spend)
    log_efficiency -= log_efficiency[:, [_HALF]]
    marginal = curves.marginal(spend[:, _HALF - 1 : _HALF + 2])

    siblings, today = Groups(of_ad), account.spend * account.running
    share = siblings.shares(today)
    mean_share = siblings.shares(account.by_ad(account.run_rate.long_run_spend) * (today > 0))
    moved = -_read(log_efficiency, of_ad, _log_ratio(mean_share, share))
    clicks_per_cost = siblings.sum(share * np.exp(moved) / history.ad_costs)
    repriced = _log_ratio((curves.clicks_now / now)[of_ad], clicks_per_cost)

    holder, shift = history.by_code(of_ad)[ad], history.by_code(moved + repriced)[ad] * pooled
    return AdResponse(
        holder,
        log_efficiency,
        shift,
        shift + np.log(marginal[:, 1] * now / curves.conversions(now))[holder],
        (np.log(marginal[:, 0] / marginal[:, 2]) / (2 * _SPACING))[holder],
    )


def _log_ratio(amount: Floats, base: Floats) -> Floats:
    """0 where either is 0."""
    known = (amount > 0) & (base > 0)
    ratio: Floats = np.log(np.where(known, amount, 1) / np.where(known, base, 1))
    return ratio


def _read(table: Floats, row: Ints, log_growth: Floats) -> Floats:
    return interpolated(table, log_growth / _SPACING + _HALF, row)

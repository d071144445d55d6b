"""From a daily budget to spend: the lesser of what the platform delivers and what demand allows."""

from dataclasses import dataclass, replace

import numpy as np

from senden._support.arrays import Floats, Mask, clipped
from senden.data.link import Link
from senden.rates.response.active_days import active_weekdays
from senden.rates.response.ceiling import GRID, STEP, Side, fit_ceiling
from senden.rates.response.holders import Holders, in_blocks, row_means
from senden.rates.response.interpolation import along, interpolated
from senden.rates.response.past_budgets import capped_chance, past_budgets

_FINE_STEP = 0.02
_FINE = np.arange(-4, 4, _FINE_STEP)
_RECENT_HALF_LIFE = 7
"""Days, for the curve's height."""
_PRIOR_DAYS = 0.5
_MOST_ROOM = 2.0
"""This multiple of its mean spend is taken to cover any holder's busy days. It bounds what a wrong
guess about an unknown budget can cost."""
_KEPT_UP = 0.999
"""Of the present spend, which a curve that demand limits only ever approaches."""


@dataclass(frozen=True, eq=False)
class SpendCurves:
    """Budgets and spend have the shape [holders] or [holders, any]."""

    budget: Floats
    """The present one; where the log has none, the least that is expected to keep up its spend."""
    budget_sd: Floats
    """Of its log: 0 where the log states it."""
    past_budgets: Floats
    usual: Floats
    usual_budget: Floats
    """The amounts to which spend and budgets are relative."""
    ceiling: Floats
    """The posterior of next week's log ceiling over `usual`, on `GRID`."""
    table: Floats
    """An average day's log spend over `usual`, at budgets of `_FINE`."""
    noise: Floats
    """The variance of a week's log spend, given the ceiling."""

    def at(self, budget: Floats) -> Floats:
        place = self._place(budget)
        inside = clipped(place, _FINE[0], _FINE[-1])
        logs = interpolated(self.table, (inside - _FINE[0]) / _FINE_STEP)
        spend: Floats = np.exp(logs + np.minimum(place - inside, 0)) * along(self.usual, budget)
        return spend

    def elasticity(self, budget: Floats) -> Floats:
        """Of spend: 1 where the budget limits it on every day, and 0 where demand does."""
        slope: Floats = np.log(self.at(budget * 1.02) / self.at(budget)) / np.log(1.02)
        return slope

    def variance(self, budget: Floats) -> Floats:
        """Of the log of next week's spend."""
        spend = np.minimum(GRID, self._place(budget)[:, None])
        mean = (self.ceiling * spend).sum(axis=1, keepdims=True)
        variance: Floats = (self.ceiling * (spend - mean) ** 2).sum(axis=1) + self.noise
        return variance

    def at_least(self, minimum: Floats) -> "SpendCurves":
        """No budget is below its platform's minimum, so an estimate that is moves up to it.

        The spend stays, and the further it falls short, the surer it is that demand limits it.
        """
        if (self.budget >= minimum).all():
            return self
        factor = np.maximum(minimum / self.budget, 1)
        capped = np.minimum(np.log(factor) / np.log(_MOST_ROOM), 1)[:, None]
        # From the point of the grid below, or interpolation would leave a slope above the budget.
        plateau = self.at(self.budget * np.exp(-_FINE_STEP)) / self.usual
        excess = np.maximum(1 - plateau[:, None] / np.exp(self.table), 0)
        flatter = replace(self, table=self.table + np.log1p(-capped * excess))
        return replace(
            flatter,
            budget=self.budget * factor,
            past_budgets=self.past_budgets * factor[:, None],
            usual=self.usual * self.at(self.budget) / flatter.at(self.budget),
            usual_budget=self.usual_budget * factor,
        )

    def _place(self, budget: Floats) -> Floats:
        place: Floats = np.log(np.maximum(budget, 1e-300) / along(self.usual_budget, budget))
        return place


def fit_spend(holders: Holders) -> SpendCurves:
    spend, weekday = holders.spend, holders.days % 7 * holders.daily
    spent, recent = spend > 0, holders.fading(_RECENT_HALF_LIFE)
    usual = row_means(spend, recent * spent, otherwise=1.0)
    y = np.log(np.where(spent, spend, usual[:, None]) / usual[:, None])
    budgets, implied_sd = past_budgets(y, spent, usual, holders)

    lost, unknown = holders.stated("lost_to_budget"), np.isnan(holders.budget)
    fit = fit_ceiling(y, budgets, lost, spent, holders)
    ceiling, delivery, demand = fit.belief, fit.delivery, fit.demand
    scales = np.array([delivery.scale, demand.scale])
    active = active_weekdays(spent, holders)
    share = active * np.exp(delivery.weekday)
    # min(budget · delivery, ceiling) is delivery · min(budget, ceiling / delivery).
    by_weekday = _capped_means(ceiling, demand.weekday - delivery.weekday, np.hypot(*scales))
    table = np.log(np.einsum("hw,hwf->hf", share, by_weekday) / share.shape[1] + 1e-300)

    # The height is set so that the curve gives the latest days' spend, under their own ceilings.
    moved = fit.past - fit.past[:, -1:]
    places = np.clip(
        np.rint((budgets - moved - _FINE[0]) / _FINE_STEP).astype(int), 0, len(_FINE) - 1
    )
    fitted = by_weekday[np.arange(len(y))[:, None], weekday, places] * np.exp(
        delivery.weekday[:, weekday] + budgets - _FINE[places]
    )
    height = row_means(np.exp(y), recent * spent, 1.0) / row_means(fitted, recent * spent, 1.0)
    # No budget spends more than on the days on which it was the limit.
    weights = recent * spent * fit.limited
    delivered = (weights * np.exp(y - budgets - delivery.weekday[:, weekday])).sum(axis=1)
    most = share.mean(axis=1) * (delivered + _PRIOR_DAYS) / (weights.sum(axis=1) + _PRIOR_DAYS)
    table = np.minimum(table + np.log(height)[:, None], _FINE + np.log(most)[:, None])
    limited = (ceiling * (budgets[:, -1:] < GRID)).sum(axis=1)
    noise = np.pi**2 / 3 * (scales**2 * [limited, 1 - limited]).sum(axis=0) * 2 / 7
    past = np.exp(budgets) * usual[:, None]
    now = np.where(unknown, past[:, -1], holders.budget)
    curves = SpendCurves(now, implied_sd * unknown, past, usual, usual, ceiling, table, noise)
    if not unknown.any():
        return curves
    capped = np.isnan(lost).all(axis=1) * capped_chance(y, budgets, spent, holders)
    last_week = row_means(spend, spent * (holders.days >= holders.next_day - 7), otherwise=np.nan)
    return _with_unknown_budgets(curves, unknown, capped * unknown, last_week, active, delivery)


def _with_unknown_budgets(
    curves: SpendCurves,
    unknown: Mask,
    capped: Floats,
    last_week: Floats,
    active: Floats,
    delivery: Side,
) -> SpendCurves:
    """An unknown budget is either what the holder spends on a day on which it runs, as `curves`
    has it, or with the chance `capped` some higher amount that demand leaves unused.

    In the second case the scatter of spend is demand's, so a budget of its mean would cut off the
    busy days, and `last_week`'s mean says more than the last days do. The curve mixes the two.
    """
    present, place = curves.at(curves.budget), np.log(curves.budget / curves.usual)[:, None]
    at_present = np.exp(-(((GRID - place) / STEP) ** 2)) + 1e-99
    at_present /= at_present.sum(axis=1, keepdims=True)
    shifts = delivery.weekday - np.log(np.exp(delivery.weekday).mean(axis=1, keepdims=True))
    by_demand = np.einsum("hw,hwf->hf", active, _capped_means(at_present, shifts, delivery.scale))
    whole = interpolated(by_demand, (place + np.log(_MOST_ROOM) - _FINE[0]) / _FINE_STEP)
    by_demand = np.minimum(by_demand / whole, np.exp(np.minimum(_FINE - place, 0)))
    height, chance = (present / curves.usual)[:, None], capped[:, None]
    mixed = (1 - chance) * np.exp(curves.table) + chance * by_demand * height
    enough = np.array([np.interp(_KEPT_UP, spend, _FINE) for spend in mixed / height])
    running = present / active.mean(axis=1)
    # A gap beyond that scatter is a change of budget.
    most = 3 * np.hypot(shifts.std(axis=1), np.pi / 3**0.5 * delivery.scale)
    steadied = 1 + capped * np.expm1(np.nan_to_num(np.log(last_week / running)).clip(-most, most))
    scale = np.where(unknown, running * steadied / curves.budget, 1)
    factor = scale * np.exp((enough - place[:, 0]) * unknown).clip(1, _MOST_ROOM)
    return replace(
        curves,
        budget=curves.budget * factor,
        past_budgets=curves.past_budgets * factor[:, None],
        usual=curves.usual * steadied,
        usual_budget=curves.usual * scale,
        ceiling=curves.ceiling + chance * (at_present - curves.ceiling),
        table=np.log(mixed + 1e-300),
    )


def _capped_means(ceiling: Floats, shifts: Floats, scale: Floats) -> Floats:
    """E min(budget, ceiling) by holder, weekday and budget, under logistic noise of that scale."""
    places = np.arange(2 * _FINE[0], 2 * _FINE[-1], STEP)
    scales = np.geomspace(0.04, 1.3, 16)
    nearest = np.abs(np.log(scale[:, None] / scales)).argmin(axis=1)
    survival = np.empty((len(ceiling), len(places)))
    for at in np.unique(nearest):
        survival[nearest == at] = ceiling[nearest == at] @ Link.LOGIT.rate(
            (GRID[:, None] - places) / scales[at]
        )
    widths = np.diff(np.exp(_FINE), prepend=0)

    def means(survival: Floats, shifts: Floats) -> list[Floats]:
        place = clipped((_FINE - shifts[..., None] - places[0]) / STEP, 0, len(places) - 1)
        return [(interpolated(survival, place) * widths).cumsum(-1)]

    return in_blocks(means, survival, shifts)[0]

"""The least and the most that each budget may become, and what sets them."""

from dataclasses import dataclass, replace

import numpy as np

from senden._support.arrays import Array, Floats, Mask
from senden._support.errors import InputError, suggestion
from senden.budgets.labels import HolderLabels
from senden.budgets.platform_rules import rules_of
from senden.budgets.problem import BudgetProblem
from senden.rates.response.returns import ResponseCurves
from senden.settings.budget import BudgetLimit

_LEAST_UPTAKE = 0.06
"""A raise of which a smaller share would be spent is not worth making, at the usual return."""
_MOST_GROWTH = 50.0
_FINE_BUDGET = 50
"""No currency without cents has budgets this small."""


@dataclass(frozen=True, eq=False)
class BudgetBounds:
    now: Floats
    low: Floats
    high: Floats
    low_by: Array
    high_by: Array
    """The word for `limited_by`, where a budget ends up at that bound."""
    unit: Floats

    def stepped(self, least: Floats | float, most: Floats | float) -> "BudgetBounds":
        """Within these multiples of the present budgets, where the other bounds allow."""
        low = np.clip(self.rounded(self.now * least, np.ceil), self.low, self.high)
        high = np.clip(self.rounded(self.now * most, np.floor), self.low, self.high)
        present = np.clip(self.now, self.low, self.high)
        low = np.where(np.less_equal(least, 1), np.minimum(low, present), low)
        high = np.where(np.greater_equal(most, 1), np.maximum(high, present), high)
        low_by = np.where(low >= self.high, self.high_by, "step")
        high_by = np.where(high <= self.low, self.low_by, "step")
        return replace(
            self,
            low=np.minimum(low, high),
            high=high,
            low_by=np.where(low > self.low, low_by, self.low_by),
            high_by=np.where(high < self.high, high_by, self.high_by),
        )

    def fixed(self, chosen: Mask, budget: Floats | float, by: str | None = None) -> "BudgetBounds":
        low, high = (np.where(chosen, budget, bound) for bound in (self.low, self.high))
        if by is None:
            return replace(self, low=low, high=high)
        low_by, high_by = (np.where(chosen, by, word) for word in (self.low_by, self.high_by))
        return replace(self, low=low, high=high, low_by=low_by, high_by=high_by)

    def rounded(self, budget: Floats, how: np.ufunc = np.rint) -> Floats:
        return _rounded(budget, self.unit, how)


def above_minimums(curves: ResponseCurves, labels: HolderLabels) -> ResponseCurves:
    """With estimated budgets that their platforms would have accepted."""
    minimum, _ = _platform_rules(labels, curves.spend.budget)
    return replace(curves, spend=curves.spend.at_least(minimum * np.isnan(curves.holders.budget)))


def bounds_of(
    problem: BudgetProblem, labels: HolderLabels, limits: tuple[BudgetLimit, ...]
) -> BudgetBounds:
    """Without any limit on the step. The user's limits outrank demand, but not the platform's.

    The problem's curves are those of `above_minimums`.
    """
    spend, holders = problem.curves.spend, problem.curves.holders
    minimum, unit = _platform_rules(labels, spend.budget)
    now = np.where(np.isnan(holders.budget), _rounded(spend.budget, unit), holders.budget)
    steps = now[:, None] * np.geomspace(1, _MOST_GROWTH, 160)
    uptake = np.diff(spend.at(steps)) / np.diff(steps)
    useful = (uptake * np.maximum(problem.lead, 1)[:, None] > _LEAST_UPTAKE).sum(axis=1)
    high = np.where(useful, np.maximum(_rounded(steps[range(len(now)), useful], unit), now), now)
    low = np.minimum(minimum, now)
    low_by, high_by = np.full(len(now), "minimum"), np.full(len(now), "demand")
    locked = np.zeros(len(now), bool)
    for limit in limits:
        chosen = _chosen(limit, labels, problem.running)
        locked |= chosen & limit.locked
        if limit.floor is not None:
            floor = _rounded(np.maximum(limit.floor, minimum), unit, np.ceil)
            low, low_by = np.where(chosen, floor, low), np.where(chosen, "floor", low_by)
            high_by, high = np.where(low > high, "floor", high_by), np.maximum(high, low)
        if limit.cap is not None:
            cap = _rounded(np.asarray(limit.cap, float), unit, np.floor)
            cap, capped = cap * (cap >= minimum), chosen & (cap <= high)
            high, high_by = np.where(capped, cap, high), np.where(capped, "cap", high_by)
            low_by, low = np.where(low > high, "cap", low_by), np.minimum(low, high)
    bounds = BudgetBounds(now, low, high, low_by, high_by, unit)
    bounds = bounds.fixed(holders.missing, now, "missing").fixed(locked, now, "locked")
    return bounds.fixed(~problem.running, 0.0)


def _platform_rules(labels: HolderLabels, budget: Floats) -> tuple[Floats, Floats]:
    """The minimum and the unit, in the plan's currency."""
    where = list(zip(labels.platforms, labels.currencies, labels.depths, strict=True))
    rules = {key: rules_of(*key) for key in set(where)}
    minimum, unit = np.array([(rules[key].minimum, rules[key].unit) for key in where]).T
    unknown = np.array([not code for code in labels.currencies])
    scale = np.where(unknown & (unit == 1) & (budget < _FINE_BUDGET), 0.01, labels.exchange_rates)
    return minimum * scale, unit * scale


def _rounded(budget: Floats, unit: Floats, how: np.ufunc = np.rint) -> Floats:
    whole: Floats = (how((budget / unit).round(6)) * unit).round(9)
    return whole


def _chosen(limit: BudgetLimit, labels: HolderLabels, running: Mask) -> Mask:
    named = labels.named(limit.name)
    if not named.any():
        name = limit.name if isinstance(limit.name, str) else limit.name[-1]
        hint = suggestion(name, [path[-1] for path in labels.name_paths if path])
        raise InputError(f"A limit names {limit.name!r}, which holds no budget in the log. {hint}")
    chosen = named & running
    if chosen.sum() > 1 and (limit.floor is not None or limit.cap is not None):
        one, other = (list(labels.id_paths[at]) for at in np.flatnonzero(chosen)[:2])
        raise InputError(
            f"A floor or a cap is for one budget, and {limit.name!r} fits {chosen.sum()}. Name one "
            f"by its path, as in {one} or {other}."
        )
    return chosen

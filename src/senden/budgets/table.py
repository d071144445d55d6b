"""A plan's table: each budget's advice, its forecast, and the facts of its last four weeks."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from senden._support.arrays import Floats
from senden.budgets.bounds import BudgetBounds
from senden.budgets.labels import HolderLabels
from senden.budgets.optimise import SMALLEST_CHANGE, Solution
from senden.budgets.problem import BudgetProblem, interval
from senden.rates.response.holders import Holders

ACTUAL_DAYS = 28
RAISE, CUT, KEEP, PAUSE = "raise", "cut", "keep", "pause"
_LIMITS = {
    "locked": "It is locked.",
    "missing": "The latest download lacks it, so it stays as it was.",
    "floor": "It is at its floor.",
    "cap": "It is at its cap.",
    "minimum": "It is at the platform's minimum.",
    "step": "It moves as far as one plan allows, and may go further next time.",
    "demand": "Demand limits it: a higher budget would not be spent.",
}


def plan_table(
    problem: BudgetProblem, labels: HolderLabels, bounds: BudgetBounds, solution: Solution
) -> pl.DataFrame:
    """A row for each holder, running or not."""
    curves, holders, budget = problem.curves, problem.curves.holders, solution.budget
    spend, on = curves.spend.at(budget), budget > 0
    conversions = problem.conversions(budget) * on
    low, high = interval(conversions, conversions * problem.relative_sd(budget), problem.dispersion)
    marginal = np.where(on, problem.cvr * curves.marginal(spend), np.nan)
    cost, won, value = (actual(holders, name) for name in ("cost", "conversions", "value"))
    action = np.select([~on, budget > bounds.now, budget < bounds.now], [PAUSE, RAISE, CUT], KEEP)
    figures: dict[str, Floats] = {
        "budget_now": holders.budget,
        "budget_next": budget,
        "spend_now": holders.total(holders.account.spend),
        "spend_expected": spend,
        "conversions_expected": conversions,
        "conversions_expected_low": low * on,
        "conversions_expected_high": high * on,
        "value_expected": conversions * problem.value,
        "marginal_cpa": _ratio(np.ones(len(budget)), marginal),
        "marginal_roas": marginal * problem.value,
        "actual_spend": cost,
        "actual_conversions": won,
        "actual_cpa": _ratio(cost, won),
        "actual_roas": _ratio(value, cost * labels.log.has_values),
    }
    columns = [
        pl.Series(name, figure, nan_to_null=True).round(
            4 if "conv" in name or "roas" in name else 2
        )
        for name, figure in figures.items()
    ]
    if not problem.counts_alike(problem.running):
        columns.insert(0, problem.result_type.alias("result_type"))
    columns.append(pl.Series("currency", [labels.currency] * len(budget), pl.String))
    if (labels.exchange_rates != 1).any():
        columns.append(pl.Series("own_budget_next", (budget / labels.exchange_rates).round(2)))
        columns.append(pl.Series("own_currency", labels.currencies, pl.String))
    words = {
        "action": action,
        "limited_by": solution.limited_by,
        "reason": _reasons(problem, bounds, solution),
    }
    columns += [
        pl.Series(name, [str(word) for word in column], pl.String) for name, column in words.items()
    ]
    return labels.paths.with_columns(columns)


def actual(holders: Holders, column: str) -> Floats:
    total: Floats = holders.history(column)[:, actual_periods(holders) :].sum(axis=1)
    return total


def actual_periods(holders: Holders) -> int:
    """The first of the periods that the actual figures sum."""
    return min(
        int(holders.days.searchsorted(holders.next_day - ACTUAL_DAYS)), len(holders.days) - 1
    )


def _ratio(amount: Floats, count: Floats) -> Floats:
    return amount / np.where(count > 0, count, np.nan)


def _reasons(problem: BudgetProblem, bounds: BudgetBounds, solution: Solution) -> Iterator[str]:
    curves, budget = problem.curves, solution.budget
    before, after = curves.spend.at(bounds.now), curves.spend.at(budget)
    returns, usual = problem.gain * curves.marginal(before), solution.marginal_return
    idle = curves.spend.elasticity(budget) < 0.5
    for at, limit in enumerate(solution.limited_by):
        if not problem.running[at]:
            yield ""
            continue
        worth = _worth(returns[at], usual[at], problem.by_value[at])
        change = budget[at] / bounds.now[at] - 1
        if limit == "pause":
            spare = after[problem.running].sum() > 0.01
            yield f"Pause: {worth}." if spare else "Pause: there is nothing left to spend."
        elif limit in ("locked", "missing"):
            yield _LIMITS[limit]
        elif not change:
            small = f"A change of under {SMALLEST_CHANGE:.0%} is not worth making."
            yield f"Keep: at this budget, {worth}. {_LIMITS.get(limit, small)}"
        else:
            verb = "Raise" if change > 0 else "Cut"
            known = not np.isnan(curves.holders.budget[at])
            base = "" if known else f" from an estimated {bounds.now[at]:,.2f}"
            said = [f"{verb} by {abs(change):.0%}{base}: at the present budget, {worth}."]
            said += [_LIMITS[limit]] if limit in _LIMITS else []
            if change < 0 and idle[at]:
                said.append("It spends less than its budget, so this cut saves little as yet.")
            yield " ".join(said)


def _worth(own: float, usual: float, by_value: bool) -> str:
    if by_value:
        said = f"further spend returns about {own:,.2f} for each 1, against {usual:,.2f}"
    else:
        own, usual = (1 / max(gain, 1e-12) for gain in (own, usual))
        said = f"a further conversion costs about {own:,.2f}, against {usual:,.2f}"
    return f"{said} at the plan's margin"

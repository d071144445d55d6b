"""What other daily totals would bring, with all budgets scaled alike and then moved by a step."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from senden._support.arrays import Floats, Mask
from senden.budgets.bounds import BudgetBounds
from senden.budgets.optimise import DEFAULT_STEP, TOLERANCE, Frontier, uniform_scales
from senden.budgets.problem import BudgetProblem, interval, sd_of_sum
from senden.rates.scorer import Z_90

_MULTIPLES = np.arange(5, 41) / 20
_SPACING = 0.12
_NEAR, _MOST_UNSEEN = 1.3, 0.1
"""A total is extrapolated once this share of it lies more than this factor outside of what each
holder's past budgets would spend."""


def what_if(
    problem: BudgetProblem, bounds: BudgetBounds, totals: Sequence[float] | None
) -> pl.DataFrame:
    """A row for each total and group. By default, from a quarter of the present total to twice."""
    now = problem.curves.spend.at(bounds.now)
    present = now[problem.running].sum()
    daily = present * _MULTIPLES if totals is None else np.array(totals, float)
    tables = []
    for chosen in problem.groups:
        table = _curve(problem, bounds, chosen, daily * now[chosen].sum() / present)
        types = problem.result_type.filter(chosen).replace("", None).drop_nulls().unique().sort()
        tables.append(
            table.select(
                pl.Series("daily", daily), pl.lit(", ".join(types)).alias("result_type"), pl.all()
            )
        )
    table = pl.concat(tables)
    return table if len(tables) > 1 else table.drop("result_type")


def _curve(
    problem: BudgetProblem, bounds: BudgetBounds, chosen: Mask, totals: Floats
) -> pl.DataFrame:
    curves = problem.curves
    least, now, most = (
        curves.spend.at(b)[chosen].sum() for b in (bounds.low, bounds.now, bounds.high)
    )
    spend, path = totals.clip(least, most), []
    # A few totals are solved, the present one among them, and the others are read in between.
    places = np.log(spend / now) / _SPACING
    nodes = np.unique(np.floor(places)[:, None] + np.arange(-1, 3))
    solved = now * np.exp(_SPACING * nodes)
    for total, scale in zip(solved, uniform_scales(problem, bounds, chosen, solved), strict=True):
        steps = bounds.stepped(scale * (1 - DEFAULT_STEP), scale * (1 + DEFAULT_STEP))
        frontier = Frontier(problem, steps)
        budget = frontier.budgets(frontier.spending_about(chosen, total))
        own = curves.spend.at(budget)
        unseen = np.abs(own - own.clip(curves.seen[0] / _NEAR, curves.seen[1] * _NEAR))
        worth = problem.conversions(budget) * problem.value
        path.append(
            [
                own[chosen].sum(),
                *problem.total(budget, chosen),
                worth[chosen].sum(),
                unseen[chosen].sum(),
            ]
        )
    spends, *figures = np.array(path).T

    def at(spend: Floats) -> list[Floats]:
        return [np.interp(spend, spends, figure) for figure in figures]

    conversions, sd, value, outside = at(spend)
    low, high = interval(conversions, sd, problem.dispersion)
    lower, upper = (np.clip(spend * factor, spends[0], spends[-1]) for factor in (0.95, 1.05))
    added = at(upper)[0] - at(lower)[0]
    per_conversion = value / np.maximum(conversions, 1e-12)
    counted = 1.0 if problem.counts_alike(chosen) else np.nan
    marginal_cpa = (upper - lower) / np.where(added > 0, added, np.nan) * counted
    slope_sd = (
        sd_of_sum((curves.spend_now * curves.elasticity_sd / curves.elasticity)[chosen]) / now
    )
    reach = np.exp(Z_90 * np.hypot(sd / np.maximum(conversions, 1e-12), slope_sd))
    columns = {
        "spend": spend,
        "conversions": conversions * counted,
        "conversions_low": low * counted,
        "conversions_high": high * counted,
        "value": value,
        "value_low": low * per_conversion,
        "value_high": high * per_conversion,
        "cpa": spend / np.maximum(conversions, 1e-12) * counted,
        "marginal_cpa": marginal_cpa,
        "marginal_cpa_low": marginal_cpa / reach,
        "marginal_cpa_high": marginal_cpa * reach,
        "extrapolated": outside > _MOST_UNSEEN * spend,
        "reachable": np.abs(spend - totals) <= TOLERANCE * totals,
    }
    return pl.DataFrame(columns, nan_to_null=True)

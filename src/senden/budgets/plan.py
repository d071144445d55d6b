"""A plan of budgets from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

import numpy as np
import polars as pl

from senden._support.arrays import Floats
from senden._support.display import NotebookDisplay
from senden._support.errors import InputError
from senden.budgets.bounds import BudgetBounds, above_minimums, bounds_of
from senden.budgets.bulk import BudgetChange, BulkFiles
from senden.budgets.changes import changes_of
from senden.budgets.labels import HolderLabels
from senden.budgets.notes import data_notes, limit_notes
from senden.budgets.optimise import TOLERANCE, Solution, optimise
from senden.budgets.pacing import Pacing, pace
from senden.budgets.problem import BudgetProblem, interval, problem_of
from senden.budgets.table import CUT, PAUSE, RAISE, plan_table
from senden.budgets.what_if import what_if
from senden.data.account.table import AD
from senden.data.events.clock import date_of
from senden.rates.response.ad_rates import AdRates
from senden.rates.response.returns import ResponseCurves
from senden.rates.response.usual_total import usual_total
from senden.rates.scorer import Scorer
from senden.settings.allocation import MAX_AMOUNT
from senden.settings.budget import BudgetSettings

MAX_TOTALS = 1000


@dataclass(frozen=True)
class BudgetTotals:
    """Amounts are for an average day. `_now` is what the present budgets would bring. Conversions
    are None where result types differ, and values where any is unknown."""

    budgets: int
    raised: int
    cut: int
    paused: int
    daily: float
    """What was to be spent."""
    spend_now: float
    spend_expected: float
    conversions_now: float | None
    conversions_expected: float | None
    conversions_expected_low: float | None
    conversions_expected_high: float | None
    value_now: float | None
    value_expected: float | None
    currency: str | None


@dataclass(frozen=True, eq=False)
class BudgetPlan(NotebookDisplay):
    table: pl.DataFrame
    """A row for each budget that is running, the largest first. docs/budgets.md has the columns."""
    totals: BudgetTotals
    first_day: date
    """The first day that the plan is for."""
    pacing: Pacing | None
    notes: tuple[str, ...]
    left_out: pl.DataFrame
    """The path, names and `reason` of each holder that is not running."""
    options: BudgetSettings
    titles: tuple[str, ...] = field(repr=False)
    """What people call each row of `table`."""
    paths: tuple[tuple[str, ...], ...] = field(repr=False)
    """The `name` by which a limit singles out each row of `table`."""
    budget_before: Floats = field(repr=False)
    """Each row's present budget, which is estimated where the log lacks it."""
    spend_before: Floats = field(repr=False)
    """What that budget would spend on an average day."""
    as_of: datetime
    """The model's."""
    _inputs: tuple[BudgetProblem, HolderLabels, BudgetBounds, Solution] = field(repr=False)
    model_version: int | None = None
    number: int | None = None
    """Its number in the project's record."""
    cautioned: bool = False
    """The first note is a caution: the project's data is broken, or newer than the model."""
    uploads: BulkFiles | None = None
    """The upload files, if any were asked for."""

    def what_if(self, totals: Sequence[float] | None = None) -> pl.DataFrame:
        """What a plan for each daily total would bring, under the same locks, floors and caps.

        Parameters
        ----------
        totals
            By default, from a quarter of the present total to twice.

        Returns
        -------
        `daily`, the `spend` that it would come to, `cpa`, and `conversions`, `value` and
        `marginal_cpa` with `_low` and `_high`; and whether it is `extrapolated` and `reachable`.
        """
        if totals is not None and not (
            0 < len(totals) <= MAX_TOTALS and all(0 < one <= MAX_AMOUNT for one in totals)
        ):
            raise InputError(
                f"Give from 1 to {MAX_TOTALS:,} totals, each above 0 and at most {MAX_AMOUNT:g}."
            )
        problem, _, bounds, _ = self._inputs
        return what_if(problem, bounds, totals)

    @cached_property
    def changes(self) -> tuple[BudgetChange, ...]:
        """What the upload files are to do."""
        problem, labels, bounds, solution = self._inputs
        changed = problem.running & (solution.budget != bounds.now)
        return tuple(changes_of(labels, bounds.now, solution.budget, changed))


def plan_budgets(
    curves: ResponseCurves,
    ads: AdRates,
    scorer: Scorer,
    labels: HolderLabels,
    options: BudgetSettings,
    standing_total: float | None = None,
) -> BudgetPlan:
    """`standing_total` is that of an earlier plan whose budgets are still in force."""
    curves = above_minimums(curves, labels)
    holders, calendar, level = curves.holders, scorer.settings.calendar, scorer.level
    unsettled = (
        0.0
        if level is None
        else level.variance[
            0, min(max(holders.next_day - level.first_day, 0), level.variance.shape[1] - 1)
        ]
    )
    problem = problem_of(curves, ads, options, scorer.posterior.dispersion, float(unsettled))
    bounds = bounds_of(problem, labels, options.limit)
    pacing = None if options.monthly is None else pace(options.monthly, curves, calendar, level)
    present = curves.spend.at(bounds.now) * problem.running
    given = pacing.daily if pacing else options.daily, standing_total, usual_total(holders, present)
    total = next(one for one in given if one is not None)
    solution = optimise(problem, bounds, total, options)

    notes = [
        *limit_notes(problem, bounds, solution, total, options),
        *data_notes(problem, calendar),
    ]
    if given[0] is None and abs(total / present.sum() - 1) > TOLERANCE:
        kept = "the last one you followed" if standing_total else "the last weeks"
        notes.insert(0, f"No total was given, so the plan keeps that of {kept}.")
    table = plan_table(problem, labels, bounds, solution)
    order = np.argsort(-curves.spend_now, kind="stable")
    order = order[problem.running[order]]
    return BudgetPlan(
        table[order],
        _totals(problem, bounds, solution, table[order], total, labels.currency),
        date_of(holders.next_day),
        pacing,
        tuple(notes),
        _left_out(problem, labels),
        options,
        tuple(labels.titles[at] for at in order),
        tuple(labels.id_paths[at] for at in order),
        bounds.now[order],
        curves.spend_now[order],
        scorer.clock.moment,
        (problem, labels, bounds, solution),
    )


def _totals(
    problem: BudgetProblem,
    bounds: BudgetBounds,
    solution: Solution,
    table: pl.DataFrame,
    total: float,
    currency: str | None,
) -> BudgetTotals:
    running, curves, actions = problem.running, problem.curves, table["action"].to_list()
    mean, sd = problem.total(solution.budget, running)
    low, high = interval(np.array(mean), np.array(sd), problem.dispersion)

    def counted(count: Floats | float) -> float | None:
        return float(count) if problem.counts_alike(running) else None

    def value(budget: Floats) -> float | None:
        worth = (problem.conversions(budget) * problem.value)[running].sum()
        return None if np.isnan(worth) else float(worth)

    return BudgetTotals(
        budgets=len(table),
        raised=actions.count(RAISE),
        cut=actions.count(CUT),
        paused=actions.count(PAUSE),
        daily=round(total, 2),
        spend_now=round(float(curves.spend.at(bounds.now)[running].sum()), 2),
        spend_expected=round(float(curves.spend.at(solution.budget)[running].sum()), 2),
        conversions_now=counted(problem.total(bounds.now, running)[0]),
        conversions_expected=counted(mean),
        conversions_expected_low=counted(low),
        conversions_expected_high=counted(high),
        value_now=value(bounds.now),
        value_expected=value(solution.budget),
        currency=currency,
    )


def _left_out(problem: BudgetProblem, labels: HolderLabels) -> pl.DataFrame:
    """A holder's reason is that of its last ad to have run."""
    holders = problem.curves.holders
    reasons = holders.account.left_out()
    reasons = reasons.with_columns(pl.Series(AD, holders.of_ad[reasons[AD].to_numpy()]))
    reasons = reasons.unique(AD, keep="first", maintain_order=True)
    free = pl.DataFrame({AD: np.flatnonzero(holders.running & ~problem.running)})
    reasons = pl.concat(
        [
            free.with_columns(reason=pl.lit("It has had no cost.")),
            reasons.filter(~holders.running[reasons[AD].to_numpy()]),
        ]
    )
    return labels.paths[reasons[AD]].with_columns(reasons["reason"])

"""What a plan assumed, and where it could not do as it was asked."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from senden.budgets.bounds import BudgetBounds
from senden.budgets.optimise import (
    DEFAULT_STEP,
    SMALLEST_CHANGE,
    TOLERANCE,
    Frontier,
    Solution,
    most_for_target,
)
from senden.budgets.problem import HORIZON, BudgetProblem
from senden.budgets.table import actual_periods
from senden.data.events.clock import date_of
from senden.settings.budget import BudgetSettings
from senden.settings.calendar import CalendarEvent

_LOW_LIMITS = {
    "locked": "locks",
    "floor": "floors",
    "missing": "campaigns that the download lacks",
    "step": "the limit on steps",
}
_HIGH_LIMITS = {"demand": "demand", "cap": "caps"} | _LOW_LIMITS


def limit_notes(
    problem: BudgetProblem,
    bounds: BudgetBounds,
    solution: Solution,
    total: float,
    options: BudgetSettings,
) -> Iterator[str]:
    if solution.widened:
        yield (
            f"That total needs changes of over {DEFAULT_STEP:.0%}, which can restart a platform's "
            "learning. Set a largest step to get there over several plans."
        )
    yield from _missed_target(problem, solution, options)
    planned = problem.curves.spend.at(solution.budget)[problem.running].sum()
    limits, short = set(solution.limited_by[problem.running]), planned < total * (1 - TOLERANCE)
    spends = f"The plan spends {planned:,.2f} a day, not {total:,.2f},"
    if short and solution.held_by_target:
        yield f"{spends} for the sake of the {'margin' if options.margin else 'target'}."
    elif abs(planned - total) > TOLERANCE * total + 0.01:
        words = _HIGH_LIMITS if short else _LOW_LIMITS
        causes = " and ".join(said for limit, said in words.items() if limit in limits)
        yield f"{spends} because of {causes or 'the unit of budgets'}."
    elif (allowed := _allowed(problem, bounds, options)) > (1 + SMALLEST_CHANGE) * total:
        aim = "profit is greatest" if options.margin else "the target still holds"
        yield f"The total holds spend back: {aim} at about {allowed:,.0f} a day."


def _missed_target(
    problem: BudgetProblem, solution: Solution, options: BudgetSettings
) -> Iterator[str]:
    spend, won = problem.curves.spend.at(solution.budget), problem.conversions(solution.budget)
    cpa = spend[problem.running].sum() / max(won[problem.running].sum(), 1e-12)
    valued, missed = problem.by_value, "is out of this plan's reach: it expects"
    roas = (won * problem.value)[valued].sum() / max(spend[valued].sum(), 1e-12)
    if options.target_cpa and cpa > options.target_cpa * (1 + TOLERANCE):
        yield f"The target CPA of {options.target_cpa:,.2f} {missed} {cpa:,.2f}."
    if options.target_roas and roas < options.target_roas * (1 - TOLERANCE):
        yield f"The target ROAS of {options.target_roas:,.2f} {missed} {roas:,.2f}."


def _allowed(problem: BudgetProblem, bounds: BudgetBounds, options: BudgetSettings) -> float:
    """The most that the target allows, whatever the steps; 0 without a target."""
    if not (options.target_cpa or options.target_roas or options.margin):
        return 0.0
    frontier, allowed = Frontier(problem, bounds), 0.0
    for chosen in problem.groups:
        least = most_for_target(frontier, chosen, options)
        allowed += frontier.spend(
            frontier.budgets(least) if least > -np.inf else bounds.now, chosen
        )
    return allowed


def data_notes(problem: BudgetProblem, calendar: tuple[CalendarEvent, ...]) -> Iterator[str]:
    holders, running = problem.curves.holders, problem.running
    if count := int(np.isnan(holders.budget[running]).sum()):
        which = (
            "The log has no budgets"
            if count == running.sum()
            else f"The log lacks {count:,} of the budgets"
        )
        yield (
            f"{which}, so they are estimated from recent spend. Leave a budget that is already "
            "above its raise or below its cut. A column of daily budgets makes the plan better."
        )
    idle = running & (problem.curves.spend.elasticity(problem.curves.spend.budget) < 0.5)
    if (
        share := problem.curves.spend_now[idle].sum() / problem.curves.spend_now[running].sum()
    ) > 0.5:
        yield (
            f"{share:.0%} of the spend is in campaigns that do not use up their budgets. Their "
            "bids and audiences decide what they spend, so budgets can move little of it."
        )
    if not problem.by_value.any() and np.isnan(problem.value[running]).all():
        yield "No conversion value is known, so the plan seeks the most conversions."
    if len(problem.groups) > 1:
        yield (
            "Campaigns with different result types, or with and without values, are not compared: "
            "each kind keeps its share of the total. Give each result type a value to compare them."
        )
    if count := int((holders.missing & running).sum()):
        yield (
            f"The latest download lacks {count:,} of the budgets, as when it is filtered or late. "
            "They stay as they were."
        )
    first = date_of(holders.next_day)
    edges = [(event.start, "begins", event.name) for event in calendar]
    edges += [(event.end + timedelta(days=1), "is over", event.name) for event in calendar]
    for day, what, name in sorted(edge for edge in edges if 0 < (edge[0] - first).days < HORIZON)[
        :1
    ]:
        yield f"{name} {what} on {day}. This plan is for the days before; make a new one then."
    yield from holders.account.spend_notes()
    since = date_of(holders.days[actual_periods(holders)])
    yield f"Actual figures are sums from {since} to {first - timedelta(days=1)}, as reported."

"""Sections on budgets: the plan, the month, other totals, and how earlier plans did."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from markupsafe import Markup

from senden.budgets.optimise import TOLERANCE
from senden.budgets.review import PlanReview
from senden.budgets.words import headline
from senden.data.events.clock import date_of
from senden.operations.budget_rows import BudgetRows
from senden.report.page import ReportSection, day, render
from senden.report.plot import BLUE, GREY, INK, ORANGE, Axis, Plot
from senden.report.table import TableColumn, table
from senden.settings.allocation import MAX_AMOUNT

if TYPE_CHECKING:
    from senden.budgets.plan import BudgetPlan

PLANS_SHOWN = 10
_EXPECTED = "Expected, a day"
_CURVES = {
    "conversions": "Conversions a day",
    "value": "Value a day",
    "marginal_cpa": "Marginal CPA",
}
_TOTALS, _EVERY = 36, 5
"""A curve is drawn through so many totals, of which one in so many is listed."""


def sections(rows: BudgetRows) -> list[ReportSection]:
    return [plan_section(rows), *pacing_sections(rows), what_if_section(rows.plan)]


def plan_section(rows: BudgetRows) -> ReportSection:
    plan, columns = rows.plan, rows.table.columns
    money = _money(plan)
    shown = rows.table.with_columns(
        name=pl.concat_str(
            pl.col("parents").replace("", None), "name", separator=" › ", ignore_nulls=True
        ),
        estimated=pl.when(pl.col("budget_now").is_null()).then(pl.Series(plan.budget_before)),
        own=pl.format("{} {}", "own_budget_next", "own_currency")
        if "own_currency" in columns
        else pl.lit(None, pl.String),
        result=pl.col("result_type") if "result_type" in columns else pl.lit(None, pl.String),
    )
    actual = "Actual, " + " to ".join(f"{one.day} {one:%b}" for one in rows.actual_dates)
    listed = [
        TableColumn("name", "Budget of", "name", "reason", on_phone=True),
        TableColumn("actual_spend", "Spend", "money", heading=actual),
        TableColumn("actual_conversions", "Conv.", "count", "result", actual),
        TableColumn("actual_cpa", "CPA", "money", heading=actual),
        TableColumn("actual_roas", "ROAS", "ratio", heading=actual),
        TableColumn("estimated", "Estimated", "exact", heading=f"Daily budget{money}"),
        TableColumn("budget_now", "Now", "exact", heading=f"Daily budget{money}"),
        TableColumn("budget_next", "Next", "exact", "own", f"Daily budget{money}", True),
        TableColumn("spend_expected", "Spend", "money", heading=_EXPECTED),
        TableColumn("conversions_expected", "Conv.", "count", heading=_EXPECTED),
        TableColumn("action", "Advice", "badge", on_phone=True),
    ]
    body = render(
        "budget_plan.html",
        plan=plan,
        first_line=next(headline(plan)),
        money=money,
        missed=abs(plan.totals.spend_expected - plan.totals.daily)
        > TOLERANCE * plan.totals.daily + 0.01,
        table=table("budget-list", shown, listed, {"action": "Advice"}),
    )
    return ReportSection("budgets", "Budgets", body)


def node_sections(rows: BudgetRows, path: Sequence[str]) -> list[ReportSection]:
    """The budgets from which a campaign or an ad spends, if any is running."""
    own = rows.spent_by(path).to_dicts()
    body = render("budget_node.html", rows=own, path=list(path), plan=rows.plan)
    return [ReportSection("budget", "Budgets" if own[1:] else "Budget", body)] if own else []


def pacing_sections(rows: BudgetRows) -> list[ReportSection]:
    """None without a total for the month."""
    plan, holders = rows.plan, rows.labels.holders
    if (pacing := plan.pacing) is None:
        return []
    left = max(pacing.monthly - pacing.spent, 0)
    to_come = plan.totals.spend_expected * (left / pacing.daily if left else pacing.days_left)
    eve = plan.first_day - timedelta(days=1)
    before, end = pacing.month - timedelta(days=1), eve + timedelta(days=pacing.days_left)
    days = np.arange((before - date_of(0)).days, holders.next_day)
    ends = np.r_[holders.days[0], holders.days + holders.lengths] - 1
    spent = np.interp(days, ends, np.r_[0, holders.history("cost").sum(axis=0).cumsum()])
    plot = Plot(Axis(scale="dates"), Axis(f"Spent in the month{_money(plan)}"), 200, 940)
    plot.rules(before, 0, end, pacing.monthly, dashed=True).key("An even pace", GREY)
    plot.line(days, spent - spent[0], BLUE, "Actual")
    plot.line([eve, end], [pacing.spent, pacing.spent + to_come], ORANGE, "This plan")
    body = render("budget_pacing.html", pacing=pacing, to_come=to_come, chart=plot.svg())
    return [ReportSection("pacing", f"Pacing for {pacing.month:%B %Y}", body)]


def what_if_section(plan: BudgetPlan) -> ReportSection:
    now, planned = plan.totals.spend_now, plan.totals.spend_expected
    totals = np.linspace(min(now / 4, planned or now), max(2 * now, 1.2 * planned), _TOTALS)
    curve, groups = plan.what_if(totals.clip(0.01, MAX_AMOUNT).tolist()), []
    # Campaigns with and without values may share a result type, so a group is a run of totals.
    number = (pl.col("daily").diff() < 0).fill_null(False).cum_sum().alias("group")
    parts = curve.with_columns(number).partition_by("group")
    for part in parts:
        drawn = [name for name in _CURVES if part[name].count()]
        groups.append(
            {
                "name": part["result_type"][0] or "Other" if parts[1:] else "",
                "drawn": drawn,
                "charts": [_curve(part, name, plan, len(parts) == 1) for name in drawn],
                "rows": part.gather_every(_EVERY).to_dicts(),
            }
        )
    body = render("budget_what_if.html", groups=groups, money=_money(plan))
    return ReportSection("what-if", "What if", body)


def earlier_sections(
    reviews: Sequence[PlanReview], files: dict[int, list[tuple[str, str]]] | None = None
) -> list[ReportSection]:
    """`files` gives a name and an address for each of a plan's upload files."""
    body = render("budget_reviews.html", reviews=reviews[::-1], files=files or {}, day=day)
    return [ReportSection("plans", "Earlier plans", body)] if reviews else []


def _curve(curve: pl.DataFrame, name: str, plan: BudgetPlan, whole: bool) -> Markup:
    """The plan's own total is marked only where the curve is of the whole account."""
    curve = curve.drop_nulls(name)
    x, y, far = (curve[column].to_numpy() for column in ("spend", name, "extrapolated"))
    plot = Plot(Axis(f"Spend a day{_money(plan)}"), Axis(_CURVES[name]), 190)
    if f"{name}_low" in curve.columns:
        plot.band(x, curve[f"{name}_low"], curve[f"{name}_high"])
    guessed = far[:-1] | far[1:]
    for chosen, colour in (guessed, GREY), (~guessed, BLUE):
        at = np.flatnonzero(chosen)
        plot.rules(x[at], y[at], x[at + 1], y[at + 1], colour, 2, dashed=colour == GREY)
    if whole:
        now, planned = plan.totals.spend_now, plan.totals.spend_expected
        plot.rules(now, -np.inf, now, np.inf, INK).key("Now", INK)
        plot.rules(planned, -np.inf, planned, np.inf, ORANGE, 2, True).key("Plan", ORANGE)
    return plot.svg()


def _money(plan: BudgetPlan) -> str:
    return f" ({plan.totals.currency})" if plan.totals.currency else ""

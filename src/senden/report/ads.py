"""Sections on campaigns and ads: their figures, their history, and what to do with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl
from markupsafe import Markup

from senden._support.errors import InputError
from senden.nowcast import Count
from senden.operations.budget_rows import BudgetRows, has_budgets
from senden.operations.performance import ADVICE, Performance, usual_period
from senden.report import budgets
from senden.report.page import ReportSection, amount, count, day, render
from senden.report.plot import BLUE, INK, PALE, Axis, Plot
from senden.report.table import TableColumn, table

if TYPE_CHECKING:
    from senden.budgets.plan import BudgetPlan
    from senden.model import Model
    from senden.project import Project

_LISTED = 5
_ESTIMATED, _ADVICE = "Estimated", "What to do with ads"


def advised(
    project: Project, model: Model, plan: BudgetPlan | None = None
) -> tuple[Performance, str | None, str | None]:
    """Over the usual period, with why there is no allocation, and why no plan of budgets. Nothing
    is recorded. `plan` saves making that of the budgets again."""
    allocation = rows = no_allocation = no_budgets = None
    try:
        allocation = project.plan(model=model)
    except InputError as error:
        no_allocation = str(error)
    try:
        if has_budgets(model):
            rows = BudgetRows(model, plan or project.budget(model=model, record=False))
    except InputError as error:
        no_budgets = str(error)
    return Performance(model, allocation, usual_period(model), rows), no_allocation, no_budgets


def sections(project: Project, model: Model, plan: BudgetPlan | None = None) -> list[ReportSection]:
    """For the offline report. Budgets come first, if the log can have any."""
    performance, no_allocation, no_budgets = advised(project, model, plan)
    found = []
    if performance.budgets:
        found += budgets.sections(performance.budgets)
        found += budgets.earlier_sections(project.plans(budgets.PLANS_SHOWN, model=model))
    elif no_budgets:
        found.append(ReportSection("budgets", "Budgets", _refusal("plan of budgets", no_budgets)))
    if no_allocation:
        found.append(ReportSection("allocation", _ADVICE, _refusal("allocation", no_allocation)))
    elif not performance.ads_hold_budgets:
        found.append(advice_section(performance))
    depth = len(performance.levels)
    below = [listing(performance, depth)] if depth > performance.campaign_depth else []
    return [*found, *account_sections(performance), *below]


def _refusal(what: str, why: str) -> Markup:
    return Markup('<p class="note warn">No {} can be made. {}</p>').format(what, why)


def account_sections(performance: Performance) -> list[ReportSection]:
    """The account's figures, its history and its campaigns."""
    days, final = performance.history(())
    body = figures(performance, (), final)
    if performance.dates:
        body += _history(performance, days, performance.node(()).row(0, named=True))
    campaigns = [listing(performance, performance.campaign_depth)] if performance.levels else []
    return [ReportSection("figures", "Results", body), *campaigns]


def period(performance: Performance) -> str:
    if performance.dates is None:
        return "Over the whole log, which has no dates."
    return "From {} to {}.".format(*map(day, performance.dates))


def _level_title(performance: Performance, depth: int) -> str:
    level = performance.levels[depth - 1] if depth else ""
    if "campaign" in level.lower() or "キャンペーン" in level:
        return "Campaigns"
    level = performance.model.history.name_columns.get(level, level)
    return "Ads" if depth == len(performance.levels) else f"By {level}"


def listing(performance: Performance, depth: int, within: Sequence[str] = ()) -> ReportSection:
    """Every node at a depth, with its actual figures beside the estimates."""
    rows, of_ads = performance.table(depth, within), depth == len(performance.levels)
    columns = [
        TableColumn("name", "Name", "name", "parents", on_phone=True),
        *_actual(performance),
        TableColumn("final", "Conversions in the end", "count", heading=_ESTIMATED),
        TableColumn("cvr", "Rate now", "percent", heading=_ESTIMATED),
        TableColumn("expected_cpa", "CPA now", "money", heading=_ESTIMATED),
        TableColumn("advice", "Advice", "badge", "reason", on_phone=True),
    ]
    filters = {"status": "Status"} | ({"advice": "Advice"} if of_ads or performance.budgets else {})
    if depth > (above := performance.campaign_depth):
        rows = rows.with_columns(campaign=pl.col("names").list.head(above).list.join(" › "))
        filters["campaign"] = performance.levels[above - 1].capitalize()
    anchor = "ad-list" if of_ads else f"list-{depth}"
    body = Markup('<p class="muted">{}</p>').format(period(performance))
    body += table(anchor, rows, columns, filters)
    return ReportSection(f"level-{depth}", _level_title(performance, depth), body)


def figures(performance: Performance, path: Sequence[str], final: Count | None = None) -> Markup:
    node = performance.node(path).row(0, named=True)
    values: dict[str, object] = {"node": node, "final": final, "trials": _trials(performance)}
    values["results"] = performance.by_result(path).to_dicts() if node["results"] > 1 else []
    return render("figures.html", performance=performance, period=period(performance), **values)


def node_sections(
    performance: Performance, path: Sequence[str], no_advice: str | None = None
) -> list[ReportSection]:
    """Of one campaign or ad, its own figures first. `no_advice` says why there is no plan."""
    node, depth = performance.node(path).row(0, named=True), len(path)
    days, final = performance.history(path)
    values = {"node": node, "of_ad": depth == len(performance.levels), "no_advice": no_advice}
    found = [ReportSection("figures", "Results", figures(performance, path, final))]
    money = budgets.node_sections(performance.budgets, path) if performance.budgets else []
    # The advice for a node that holds a budget is that budget's.
    if not (money and performance.budgets and performance.budgets.is_held_by(path)):
        body = render("node_advice.html", p=performance, **values)
        found.append(ReportSection("advice", "Advice", body))
    found += money
    if performance.dates:
        found.append(ReportSection("history", "History", _history(performance, days, node)))
    below = {depth + 1, len(performance.levels)} if depth < len(performance.levels) else set()
    return found + [listing(performance, level, path) for level in sorted(below)]


def advice_section(performance: Performance) -> ReportSection:
    """The plan: its largest moves, and then every ad."""
    rows, plan = performance.shares, performance.plan
    assert plan is not None
    spends = plan.totals.spend_now is not None
    columns = [
        TableColumn("name", "Ad", "name", "parents", on_phone=True),
        TableColumn("cvr", "Conversion rate", "percent"),
        TableColumn("expected_cpa", "Expected CPA", "money"),
        TableColumn("expected_roas", "Expected ROAS", "ratio"),
        TableColumn("chance_best", "Chance of being best", "percent"),
        TableColumn("share", "Share", "percent", on_phone=plan.totals.spend_next is None),
        TableColumn("spend_now", _in_currency("Spend now", performance), "money"),
        TableColumn("spend_next", _in_currency("Spend next", performance), "money", on_phone=True),
        TableColumn("advice", "Advice", "badge", "reason", on_phone=True),
    ]
    by_advice = {name: rows.filter(advice=name) for name in ADVICE}
    body = render(
        "advice.html",
        plan=plan,
        spends=spends,
        currency=performance.currency,
        counts={name: len(found) for name, found in by_advice.items()},
        first={name: found.head(_LISTED).to_dicts() for name, found in by_advice.items()},
        fatigued=rows["fatigue"].sum(),
        idle=len(rows) - len(plan.table),
        table=table("shares", rows, columns, {"advice": "Advice", "group": "Group"}),
    )
    return ReportSection("allocation", _ADVICE, body)


def _actual(performance: Performance) -> list[TableColumn]:
    history = performance.model.history
    has_cost = bool(history.scorer.log.cost)
    currency = "currency" if history.currency_problem else None
    result = "result" if len(history.result_types) > 2 else None
    return [
        TableColumn("cost", _in_currency("Spend", performance), "money", currency, "Actual", True),
        TableColumn("trials", _trials(performance), "count", None, "Actual", not has_cost),
        TableColumn("conversions", "Conversions", "count", result, "Actual"),
        TableColumn("cpa", _in_currency("CPA", performance), "money", None, "Actual"),
        TableColumn("roas", "ROAS", "ratio", None, "Actual"),
    ]


def _history(performance: Performance, days: pl.DataFrame, node: dict[str, object]) -> Markup:
    if days.is_empty():
        return Markup('<p class="muted">It last ran before the days that the model keeps.</p>')
    day, dates = days["day"], Axis(scale="dates")
    if performance.model.history.account.clock.row_days > 1:
        ticks = day.to_physical().reverse().gather_every(len(day) // 6 + 1).to_list()
        dates = Axis("First day of the period", scale="dates", ticks=ticks)

    def tips(name: str) -> list[str]:
        shown = amount if name == "cost" else count
        return [f"{at:%d %b %Y}: {shown(value)}" for at, value in days["day", name].rows()]

    volume, title = "cost", _in_currency("Spend", performance)
    if node["cost"] is None:
        volume, title = "trials", _trials(performance)
    spend = Plot(dates, Axis(title)).columns(day, days[volume], tip=tips(volume))
    conversions = Plot(dates, Axis("Conversions"))
    if pending := "final_low" in days.columns:
        conversions.columns(day, days["final"], PALE, "Still to come", tips("final"))
        conversions.rules(day, days["final_low"], day, days["final_high"], INK)
    conversions.columns(day, days["conversions"], BLUE, "So far" * pending, tips("conversions"))
    columns = [
        TableColumn("day", "Day", "text", on_phone=True),
        *_actual(performance),
        TableColumn("final", "Conversions in the end", "count", heading=_ESTIMATED),
    ]
    columns = [replace(c, on_phone=c.on_phone or c.key == "conversions") for c in columns]
    rows = days.reverse().with_columns(pl.col("day").cast(pl.String))
    plots = [spend.svg()] + ([] if node["conversions"] is None else [conversions.svg()])
    return render("history.html", plots=plots, pending=pending, table=table("days", rows, columns))


def _trials(performance: Performance) -> str:
    name = performance.model.scorer.log.trials or "Clicks"
    return name[:1].upper() + name[1:]


def _in_currency(title: str, performance: Performance) -> str:
    return f"{title} ({performance.currency})" if performance.currency else title

"""`senden budget` and `plans`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from senden.cli.allocate import OptionalOut, Repeated, left_out_lines, shortened, write_recorded
from senden.cli.common import (
    PROJECT_FILE,
    Commands,
    Flag,
    JsonOption,
    ProjectOption,
    emit,
    figure,
    open_project,
    text_table,
)

if TYPE_CHECKING:
    import polars as pl

    from senden.budgets.bulk import BulkFiles
    from senden.budgets.plan import BudgetPlan
    from senden.budgets.review import PlanReview

_SHOWN, _PLANS_REVIEWED = 20, 10
_COLUMNS = {
    "actual_cpa": "actual CPA",
    "budget_now": "budget",
    "budget_next": "next",
    "spend_expected": "spend",
    "conversions_expected": "conversions",
}


def budget(
    *,
    out: OptionalOut = None,
    daily: float | None = None,
    monthly: float | None = None,
    target_cpa: float | None = None,
    target_roas: float | None = None,
    margin: float | None = None,
    max_step: float | None = None,
    lock: Repeated = None,
    upload: Path | None = None,
    export: Annotated[list[Path] | None, Parameter(negative="")] = None,
    what_if: Flag = False,
    project: ProjectOption = PROJECT_FILE,
    json: JsonOption = False,
) -> None:
    """Set the daily budget of each campaign or ad set, so that the money brings the most.

    Parameters
    ----------
    daily
        What is to be spent on an average day. Default: what the present budgets spend.
    monthly
        What is to be spent in the calendar month, with what it has spent so far.
    target_cpa
        The most that a conversion may cost on average. Less is spent if need be.
    target_roas
        The least value for each 1 spent, such as 3. Less is spent if need be.
    margin
        The share of value that is profit, such as 0.35. Nothing is spent that lowers the profit.
    max_step
        The largest change of a budget. Default: 0.28, unless the total needs more.
    lock
        A campaign or ad set whose budget is to stay, by name or id. May be repeated.
    upload
        A folder for each platform's upload file, and its undo file.
    export
        Your own bulk export from Meta, TikTok, Yahoo! JAPAN or Amazon. May be repeated.
    what_if
        Also show what other totals would bring.
    """
    from senden.settings.budget import BudgetLimit

    opened = open_project(project)
    model = opened.model()
    locks = (BudgetLimit(name, locked=True) for name in lock or ())
    earlier = opened.plans(_PLANS_REVIEWED, model=model)
    plan = opened.budget(
        out,
        upload=upload,
        exports=export or (),
        model=model,
        daily=daily,
        monthly=monthly,
        target_cpa=target_cpa,
        target_roas=target_roas,
        margin=margin,
        max_step=max_step,
        limit=(*opened.settings.budget.limit, *locks),
    )
    curve = plan.what_if() if what_if else None
    summary = {
        "plan": plan.number,
        "model_version": plan.model_version,
        "first_day": plan.first_day,
        **vars(plan.totals),
        "pacing": plan.pacing,
        "notes": plan.notes,
        "left_out": plan.left_out.to_dicts(),
        "uploads": plan.uploads,
        "earlier_plans": earlier,
        "what_if": None if curve is None else curve.to_dicts(),
        "out": out,
    }
    rows = {"rows": plan.table.to_dicts()} if json and out is None else {}
    emit(summary | rows, _lines(plan, earlier, curve, out), json)


def _lines(
    plan: BudgetPlan, earlier: Sequence[PlanReview], curve: pl.DataFrame | None, out: Path | None
) -> Iterator[str]:
    from senden.budgets.words import headline, how_it_did

    notes = plan.notes[plan.cautioned :]
    yield from plan.notes[: plan.cautioned]
    yield from headline(plan)
    shown = plan.table.head(_SHOWN)
    rows = [
        (
            shortened(title),
            *(figure(row[name], ",.2f") for name in _COLUMNS),
            row["action"],
            row["limited_by"],
        )
        for title, row in zip(plan.titles, shown.to_dicts(), strict=False)
    ]
    yield from text_table(["", *_COLUMNS.values(), "action", "limited by"], rows)
    if len(plan.table) > _SHOWN:
        yield f"and {len(plan.table) - _SHOWN:,} more."
    yield from left_out_lines(plan.left_out)
    yield from notes
    if curve is not None:
        yield from _what_if_lines(curve)
    if judged := [one for one in earlier if one.days]:
        yield how_it_did(
            max(judged, key=lambda one: (one.first_day, one.verdict == "followed", one.number))
        )
    if plan.uploads:
        yield from _upload_lines(plan.uploads)
    yield f"Wrote {out}." if out else "Pass -o FILE for the whole table, with reasons."
    yield f"Recorded as plan {plan.number}, from model {plan.model_version}."


def _what_if_lines(curve: pl.DataFrame) -> list[str]:
    names = [
        n
        for n in ("conversions", "conversions_low", "conversions_high", "value", "marginal_cpa")
        if curve[n].drop_nulls().len()
    ]
    rows = [
        (
            f"{row['daily']:,.0f} {row.get('result_type', '')}".strip(),
            *(figure(row[name], ",.2f") for name in ("spend", *names)),
            "out of reach" if not row["reachable"] else "extrapolated" * row["extrapolated"],
        )
        for row in curve.filter(curve["daily"].rank("dense") % 5 == 1).to_dicts()
    ]
    header = (name.removeprefix("conversions_").replace("_cpa", " CPA") for name in names)
    return text_table(["A day's total", "spend", *header, ""], rows)


def _upload_lines(uploads: BulkFiles) -> Iterator[str]:
    for file in uploads.files:
        undo = f" {file.undo_path.name} undoes it." if file.undo_path else ""
        yield f"Wrote {file.path}, with {file.changes:,} of the changes. {file.where}{undo}"
        yield from file.notes
    for (reason, remedy), count in Counter((u.reason, u.remedy) for u in uploads.unwritten).items():
        first = next(one.change.label for one in uploads.unwritten if one.reason == reason)
        others = f" and {count - 1:,} more" * (count > 1)
        yield f"No upload file has {shortened(first)}{others}. {reason} {remedy}"
    if not (uploads.files or uploads.unwritten):
        yield "Nothing changes, so there is no upload file."
    if uploads.earlier:
        yield f"The earlier plan's files are now in {uploads.earlier}."


def plans(
    number: int | None = None,
    *,
    out: OptionalOut = None,
    project: ProjectOption = PROJECT_FILE,
    json: JsonOption = False,
) -> None:
    """List the recorded budget plans with their outcomes, or write one out again.

    Parameters
    ----------
    number
        The plan to show.
    """
    opened = open_project(project)
    write_recorded("plan", opened.plan_table, number, out)
    reviews = [one for one in opened.plans() if number in (None, one.number)]
    rows = [
        (
            str(one.number),
            str(one.first_day),
            str(one.days),
            one.verdict,
            *(
                figure(amount, ",.2f")
                for amount in (
                    one.spend_expected,
                    one.spend,
                    one.conversions_expected,
                    one.conversions,
                    one.conversions_to_come,
                )
            ),
        )
        for one in reviews
    ]
    header = [
        "plan",
        "from",
        "days",
        "",
        "spend forecast",
        "actual",
        "conversions forecast",
        "so far",
        "to come",
    ]
    emit(
        {"plans": reviews},
        text_table(header, rows) if rows else ["No plan has been recorded yet."],
        json,
    )


COMMANDS: Commands = (budget, plans)

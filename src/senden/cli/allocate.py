"""`senden allocate`, `allocations` and `evaluate`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from senden._support.errors import InputError
from senden.cli.common import (
    PROJECT_FILE,
    Commands,
    JsonOption,
    ProjectOption,
    emit,
    figure,
    open_project,
    text_table,
)

if TYPE_CHECKING:
    import polars as pl

    from senden.allocation.plan import Allocation

OptionalOut = Annotated[
    Path | None,
    Parameter(name=["--out", "-o"], help="Output file; its extension picks the format."),
]
Repeated = Annotated[list[str] | None, Parameter(negative="")]
_SHOWN, _LEFT_OUT_SHOWN, _WIDEST = 15, 5, 36
_FORMATS = {
    "cvr": ".2%",
    "expected_cpa": ",.2f",
    "expected_roas": ".2f",
    "chance_best": ".0%",
    "share": ".1%",
    "spend_now": ",.2f",
    "spend_next": ",.2f",
}


def allocate(
    candidates: str | None = None,
    *,
    out: OptionalOut = None,
    value: Repeated = None,
    cost: float | None = None,
    by: Repeated = None,
    policy: str | None = None,
    temperature: float | None = None,
    horizon: str | None = None,
    budget: float | None = None,
    floor: float | None = None,
    cap: float | None = None,
    target_cpa: float | None = None,
    max_step: float | None = None,
    from_spend: Annotated[bool | None, Parameter(negative="--no-from-spend")] = None,
    project: ProjectOption = PROJECT_FILE,
    json: JsonOption = False,
) -> None:
    """Split a budget between ads, and say which to scale, keep testing or pause.

    Parameters
    ----------
    candidates
        A table of ads. Without one, the active ads that ran lately.
    value
        What one conversion is worth, or TYPE=AMOUNT for each result type. Default: from the
        candidates or the log.
    cost
        What one click costs. Default: from the candidates or the log.
    by
        Shares sum to 1 within each value of this column. May be repeated.
    policy
        thompson (the default) or softmax.
    temperature
        For softmax: the difference in profit per click that multiplies a share by e.
    horizon
        How long what is learned today stays useful. Default: 28d.
    budget
        The total to spend, over all groups. Default: today's.
    floor
        The least share for a candidate, such as 0.02.
    cap
        The greatest share for a candidate, such as 0.5.
    target_cpa
        The most that a conversion may cost, on average in each group.
    max_step
        How far an ad's spend may move in a day. Default: 0.25.
    from_spend
        Start from today's spend where the log has it, which is the default.
    """
    amounts = _amounts(value or [])
    result = open_project(project).allocate_to(
        candidates,
        out,
        value=amounts.pop("", None),
        values=amounts or None,
        cost=cost,
        by=by,
        policy=policy,
        temperature=temperature,
        horizon=horizon,
        budget=budget,
        floor=floor,
        cap=cap,
        target_cpa=target_cpa,
        max_step=max_step,
        from_spend=from_spend,
    )
    summary = {
        "allocation": result.number,
        "model_version": result.model_version,
        "policy": result.options.policy,
        **vars(result.totals),
        "notes": result.notes,
        "left_out": result.left_out.to_dicts() if json else None,
        "out": out,
    }
    rows = {"rows": result.table.to_dicts()} if json and out is None else {}
    emit(summary | rows, _lines(result, out), json)


def _amounts(given: list[str]) -> dict[str, float]:
    """By result type, which is "" for a plain amount."""
    try:
        return {kind: float(amount) for kind, _, amount in (one.rpartition("=") for one in given)}
    except ValueError:
        raise InputError("--value takes an amount, or TYPE=AMOUNT as in purchase=80.") from None


def _plain(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def shortened(text: str) -> str:
    text = _plain(text)
    return text if len(text) <= _WIDEST else f"{text[: _WIDEST // 2]}…{text[1 - _WIDEST // 2 :]}"


def left_out_lines(left_out: pl.DataFrame) -> Iterator[str]:
    for *path, reason in left_out.head(_LEFT_OUT_SHOWN).rows():
        name = " › ".join(shortened(label) for label in path if label)
        yield f"Left out: {name}. {_plain(reason)}"
    if (more := len(left_out) - _LEFT_OUT_SHOWN) > 0:
        yield f"and {more:,} more are left out; --json lists them all."


def _lines(result: Allocation, out: Path | None) -> Iterator[str]:
    from senden.allocation.summary import by_weight, lines_of

    totals = result.totals
    yield from result.notes[: result.cautioned]
    yield (
        f"{totals.candidates:,} candidates: scale {totals.scale:,}, "
        f"keep testing {totals.keep_testing:,}, pause {totals.pause:,}."
    )
    lines = lines_of(result, by_weight(result)[:_SHOWN])
    columns = {
        name: spec
        for name, spec in _FORMATS.items()
        if any(getattr(line, name) is not None for line in lines)
    }
    if "spend_now" in columns:  # steps follow the return, and the row must fit a terminal
        del columns["chance_best"]
        columns.pop("expected_cpa" if "expected_roas" in columns else "expected_roas", None)
    rows = [
        (
            " › ".join(shortened(text) for text in (line.parents, line.name) if text),
            *(figure(getattr(line, name), spec) for name, spec in columns.items()),
            line.action,
        )
        for line in lines
    ]
    header = (name.removeprefix("expected_") for name in columns)
    yield from text_table(["", *header, "action"], rows)
    if totals.candidates > _SHOWN:
        yield f"and {totals.candidates - _SHOWN:,} more."
    if totals.spend_now is not None:
        change = (
            "stays at"
            if totals.spend_next == totals.spend_now
            else f"goes from {totals.spend_now:,.2f} to"
        )
        yield f"Spend {change} {totals.spend_next:,.2f}{' a day' * result.daily}."
    yield from left_out_lines(result.left_out)
    yield from result.notes[result.cautioned :]
    written = f"Wrote {out}" if out else "Pass -o FILE for the whole table, with reasons"
    yield f"{written}."
    as_of = f", as of {result.as_of:%Y-%m-%d %H:%M}" if result.as_of else ""
    yield f"Recorded as allocation {result.number}, from model {result.model_version}{as_of}."


def write_recorded(
    noun: str, table_of: Callable[[int], pl.DataFrame], number: int | None, out: Path | None
) -> None:
    """A number that is not on record is an error, even if nothing is to be written."""
    from senden.tables import write_table

    if number is not None:
        table = table_of(number)
        if out is not None:
            write_table(table, out)
    elif out is not None:
        raise InputError(f"Name the {noun} to write, as in `senden {noun}s 3 -o FILE`.")


def allocations(
    number: int | None = None,
    *,
    out: OptionalOut = None,
    project: ProjectOption = PROJECT_FILE,
    json: JsonOption = False,
) -> None:
    """List the recorded allocations, or write one out again.

    Parameters
    ----------
    number
        The allocation to show.
    """
    opened = open_project(project)
    write_recorded("allocation", opened.allocation, number, out)
    records = [record for record in opened.allocations() if number in (None, record.number)]
    rows = [
        (
            str(record.number),
            f"{record.made_at:%Y-%m-%d %H:%M} UTC",
            str(record.model_version),
            record.options.policy,
            *(
                f"{n:,}"
                for n in (record.totals.candidates, record.totals.scale, record.totals.pause)
            ),
        )
        for record in records
    ]
    header = ["allocation", "made", "model", "policy", "candidates", "scale", "pause"]
    lines = text_table(header, rows) if rows else ["No allocation has been recorded yet."]
    emit({"allocations": records}, lines, json)


def evaluate(
    log: str,
    shares: str | None = None,
    *,
    action: Repeated = None,
    reward: str | None = None,
    propensity: str | None = None,
    by: Repeated = None,
    project: ProjectOption = PROJECT_FILE,
    json: JsonOption = False,
) -> None:
    """Estimate what other shares would have earned, from a log with propensities.

    Parameters
    ----------
    log
        One row for each click or impression. It needs no project file if its columns are named.
    shares
        A table of actions with a share column, as `allocate` writes. Default: even shares.
    action
        The column that says what was shown. May be repeated. Default: the hierarchy.
    reward
        The column of conversions or values. Default: the project's outcome.
    propensity
        The column with the chance that the row's action had. Default: the recorded allocations.
    by
        Shares sum to 1 within each value of this column. May be repeated.
    """
    from senden.project import Project

    opened = Project({}) if project == PROJECT_FILE and not project.exists() else Project(project)
    found = opened.evaluate(
        log, shares, action=action, reward=reward, propensity=propensity, by=by or ()
    )
    estimates = {
        "Logged policy": found.logged,
        "New, inverse propensity": found.inverse_propensity,
        "New, self-normalised": found.self_normalised,
        "New, doubly robust": found.doubly_robust,
        "Doubly robust less logged": found.lift,
    }
    rows = [(name, *(f"{x:.5f}" for x in vars(e).values())) for name, e in estimates.items()]
    size = f"{found.rows:,} rows; effective sample size {found.effective_rows:,.0f}."
    table = text_table(["Reward per row", "estimate", "5%", "95%"], rows)
    emit(found, [*table, size, found.summary, *found.notes], json)


COMMANDS: Commands = (allocate, allocations, evaluate)

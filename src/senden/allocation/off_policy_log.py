"""A log with propensities and a table of shares, read and matched for off-policy evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from senden._support.arrays import Floats
from senden._support.errors import InputError
from senden.allocation.groups import dense
from senden.allocation.off_policy import Logged, OffPolicyEvaluation, estimate
from senden.allocation.pending_rewards import arrived_shares
from senden.tables import Kind, Table

_SHARE, _REWARD, _PROPENSITY, _TIME = "@share", "@reward", "@propensity", "@time"
_ARRIVED, _COMPLETE, _LEAST_ARRIVED = "@arrived", 0.99, 0.1
"""A click with a smaller share of its conversions in would add more noise than it is worth."""


@dataclass(frozen=True)
class LogColumns:
    action: tuple[str, ...]
    by: tuple[str, ...]
    reward: str
    reward_kind: Kind
    """A time stands for 1, and a blank for 0."""
    propensity: str | None
    time: str | None
    converted_at: str | None = None
    """When the reward arrived."""

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(self.by + self.action))


def evaluate(
    log: Table,
    shares: Table | None,
    columns: LogColumns,
    past: Sequence[tuple[datetime, Table]] = (),
    arrived: Floats | None = None,
) -> OffPolicyEvaluation:
    """Without `shares`, even ones. Without a propensity column, the `past` allocations give it.

    `arrived` is the share of each row's reward that is in, where the log does not date them.
    """
    rows, notes = _read_log(log, columns), []
    if arrived is not None:
        rows = rows.with_columns(pl.Series(_ARRIVED, arrived))
    if columns.propensity is None:
        rows = _with_recorded(rows, columns, past)
        if left_out := log.rows - len(rows):
            notes.append(f"{left_out:,} rows are left out: no allocation then gave them a share.")
    if _ARRIVED in rows.columns and (pending := (rows[_ARRIVED] < _COMPLETE).sum()):
        before, rows = len(rows), rows.filter(pl.col(_ARRIVED) >= _LEAST_ARRIVED)
        rows = rows.with_columns(pl.col(_REWARD) / pl.col(_ARRIVED))
        notes.append(
            f"{pending:,} clicks may still convert, so their conversions so far are scaled up by "
            f"the delay curve. {before - len(rows):,} too young for that are left out."
        )
    labels, group = columns.labels, pl.struct(*columns.by) if columns.by else pl.lit(0)
    cells = rows.select(labels).unique()
    if shares is None:
        even = 1 / pl.len().over(group) if columns.by else 1 / pl.len()
        cells = cells.with_columns(even.alias(_SHARE))
    else:
        given, before = _read_shares(shares, columns), len(rows)
        if missing := [name for name in columns.by if name not in given.columns]:
            given = given.join(rows.select(missing).unique(), how="cross")
        if columns.by:
            rows = rows.join(given, on=columns.by, how="semi", maintain_order="left")
        if before > len(rows):
            notes.append(f"{before - len(rows):,} rows are left out: their groups have no shares.")
        cells = cells.join(given, on=labels, how="full", coalesce=True).fill_null(0.0)
    if rows.is_empty():
        raise InputError(f"{log.name} has no rows to evaluate. {' '.join(notes)}".strip())
    cells = cells.sort(labels).with_row_index("@cell")
    rows = rows.join(cells, on=labels, how="left", maintain_order="left")
    groups = cells[columns.by].hash_rows().to_numpy() if columns.by else np.zeros(len(cells))
    per_row = (rows[name].to_numpy() for name in ("@cell", _REWARD, _PROPENSITY))
    cell, reward, propensity = per_row
    found = estimate(Logged(cell, reward, propensity, dense(groups), cells[_SHARE].to_numpy()))
    return replace(found, notes=(*notes, *found.notes))


def _read_log(log: Table, columns: LogColumns) -> pl.DataFrame:
    kinds: dict[str, Kind] = dict.fromkeys(columns.labels, "label")
    rows = log.read(kinds).fill_null("")
    reward = log.read({columns.reward: columns.reward_kind}).to_series()
    if columns.converted_at and columns.time and log.has(columns.time):
        times = (
            log.read({name: "time"}).to_series() for name in (columns.time, columns.converted_at)
        )
        start, end = (time.dt.epoch("s").cast(pl.Float64).to_numpy() for time in times)
        action = dense(rows[columns.action].hash_rows().to_numpy())
        rows = rows.with_columns(pl.Series(_ARRIVED, arrived_shares(start, end, action)))
    if columns.reward_kind == "time":
        reward = reward.is_not_null()
    rows = rows.with_columns(reward.cast(pl.Float64).fill_null(0).alias(_REWARD))
    if columns.propensity is None:
        assert columns.time is not None
        time = log.read({columns.time: "time"}).to_series()
        return rows.with_columns(time.dt.epoch("us").alias(_TIME))
    probability = log.read({columns.propensity: "number"}).to_series()
    if len(bad := (~probability.is_between(1e-12, 1)).fill_null(True).arg_true()):
        found = "blank" if probability[bad[0]] is None else f"{probability[bad[0]]:g}"
        raise InputError(
            f"{log.locate(bad[0])}: {columns.propensity} is {found}, "
            "but a propensity is above 0 and at most 1."
        )
    return rows.with_columns(probability.alias(_PROPENSITY))


def _read_shares(table: Table, columns: LogColumns) -> pl.DataFrame:
    """Shares of trials. Where costs differ, a share of the budget buys more or fewer of them."""
    by = [name for name in columns.by if table.has(name)]
    labels = list(dict.fromkeys([*by, *columns.action]))
    kinds: dict[str, Kind] = dict.fromkeys(labels, "label")
    share = table.read({"share": "number"}).to_series()
    if len(bad := (~share.is_between(0, 1)).fill_null(True).arg_true()):
        raise InputError(f"{table.locate(bad[0])}: a share must be a number from 0 to 1.")
    frame = table.read(kinds).fill_null("").with_columns(share.alias(_SHARE))
    total = pl.sum(_SHARE).over(by) if by else pl.sum(_SHARE)
    sums = frame.with_columns(total)[_SHARE]
    if len(bad := (((sums - 1).abs() > 0.01) & (sums > 0)).arg_true()):
        raise InputError(
            f"{table.locate(bad[0])}: the shares of this row's group sum to {sums[bad[0]]:.4g}, "
            "not 1. Name the columns that make a group with --by."
        )
    if table.has("expected_cost"):
        cost = table.read({"expected_cost": "number"}).to_series()
        frame = frame.with_columns(pl.col(_SHARE) / cost.fill_null(1).clip(lower_bound=1e-12))
    frame = frame.filter(total > 0).with_columns(pl.col(_SHARE) / total)
    return frame.group_by(labels, maintain_order=True).agg(pl.sum(_SHARE))


def _with_recorded(
    rows: pl.DataFrame, columns: LogColumns, past: Sequence[tuple[datetime, Table]]
) -> pl.DataFrame:
    """Each row's propensity from the last allocation made before it."""
    starts = [round(made.timestamp() * 1e6) for made, _ in past]
    in_force = np.searchsorted(starts, rows[_TIME].fill_null(0).to_numpy(), "right") - 1
    found = [rows.clear().with_columns(pl.lit(1.0).alias(_PROPENSITY))]
    for number in np.unique(in_force[in_force >= 0]):
        given = _read_shares(past[number][1], columns).rename({_SHARE: _PROPENSITY})
        given = given.filter(pl.col(_PROPENSITY) > 0)
        its = rows.filter(in_force == number)
        found.append(its.join(given, on=given.columns[:-1], maintain_order="left"))
    return pl.concat(found)

"""One part of a log's table, as clicks."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from senden._support.arrays import Array, Floats, Mask
from senden._support.errors import InputError
from senden._support.threads import in_threads
from senden.data.events.budget_columns import shares_lost
from senden.data.events.clicks import (
    BUDGET,
    COST,
    HOUR,
    LOST_TO_BUDGET,
    PATH,
    VALUE,
    WINDOW,
    Arrivals,
    Clicks,
)
from senden.data.events.clock import DAY, FOREVER, days_and_hours, instants
from senden.data.events.conversion_table import ConversionTable, read_conversions
from senden.data.events.money import EXCHANGE_RATE, in_one_currency
from senden.data.events.platforms import PlatformPart
from senden.data.events.schema import Schema, find_schema
from senden.data.events.sources import Sources, log_settings
from senden.data.events.weights import weighted
from senden.settings import LogSettings, Settings
from senden.tables import Kind, Part, Table


@dataclass(frozen=True)
class Reading:
    """All that is needed to read any part of one log."""

    log: LogSettings
    hierarchy: tuple[str, ...]
    schema: Schema
    sources: dict[str, Kind]
    conversions: ConversionTable | None


@dataclass(frozen=True)
class Piece:
    """Clicks whose label codes point into the piece's own `labels`."""

    clicks: Clicks
    labels: dict[str, pl.DataFrame]
    rows_aside: Counter[str]
    conversions_aside: dict[str, Array]
    """By reason, the times of the conversions that cannot be used."""
    timed_clicks: Mask
    """Which clicks carry a time of day."""
    timed_arrivals: Array
    """The times of the conversions that carry a time of day."""
    matched: Array
    """The rows of the conversions table that found their click here."""


def reading_of(table: Table, settings: Settings, sources: Sources, as_of: int = FOREVER) -> Reading:
    log, schema = log_settings(settings), find_schema(table, settings, sources)
    columns = schema.sources(table, outcome_kinds(log) | schema.kinds)
    _refuse_outcomes_as_features(log, settings)
    table.require(list(columns))
    events = None
    if log.events:
        conversions = sources.open(log.events.path, settings, log.events.query)
        events = read_conversions(conversions, log.events, as_of)
    return Reading(log, settings.columns.hierarchy, schema, columns, events)


def _refuse_outcomes_as_features(log: LogSettings, settings: Settings) -> None:
    outcomes = {log.converted_at, log.converted, log.conversions, log.value}
    for name in settings.columns.features:
        if name in outcomes:
            raise InputError(f"[columns] lists {name!r}, which is the outcome: that is a leak.")
        if name in {log.time, log.trials, log.cost, log.weight}:
            raise InputError(f"[columns] lists {name!r}, which [log] already uses; remove it.")


def outcome_kinds(log: LogSettings) -> dict[str, Kind]:
    named: list[tuple[str | None, Kind]] = [
        (log.time, "time"),
        (log.converted_at, "time"),
        (log.converted, "flag"),
        *((name, "label") for name in (log.budget, log.budget_type, log.lost_to_budget)),
        (log.weight, "number"),
        (log.events.key if log.events else None, "label"),
        *((name, "number") for name in (log.trials, log.conversions, log.cost, log.value)),
    ]
    return {name: kind for name, kind in named if name}


def read_piece(part: Part, reading: Reading) -> Piece:
    log = part.log if isinstance(part, PlatformPart) else reading.log
    frame = reading.schema.read(part, reading.sources)
    from senden.data.events.labels import factorize  # Numba is imported while files are read

    if log.value and log.cost and log.value_as != "amount":
        whole = 100 if log.value_as == "roas_percent" else 1
        frame = frame.with_columns(pl.col(log.value) * pl.col(log.cost) / whole)
    frame = in_one_currency(frame, part, log)
    nothing = np.zeros(len(frame), np.int64)
    time, wall = instants(frame[log.time]) if log.time else (nothing, nothing)
    day, hour = days_and_hours(wall)

    def amounts(column: str) -> Floats:
        return _amounts(frame[column], part)

    kinds = reading.schema.kinds
    columns = {n: [n] for n in kinds if kinds[n] == "label" and n not in reading.hierarchy}
    if reading.hierarchy:
        columns = {PATH: list(reading.hierarchy), **columns}
    coded = in_threads(lambda names: factorize(frame[names]), list(columns.values()))
    factors = dict(zip(columns, coded, strict=True))
    numbers = {n: frame[n].to_numpy() for n in kinds if kinds[n] == "number"}
    numbers |= {n: amounts(column) for n, column in ((COST, log.cost),) if column}
    if reading.log.platform:
        open_for = log.window_days if log.dated_by == "click" else 0
        numbers[WINDOW] = np.full(len(frame), open_for, np.float32)
    if log.budget:
        numbers[BUDGET] = frame[log.budget].to_numpy()
    if log.lost_to_budget:
        numbers[LOST_TO_BUDGET] = shares_lost(frame[log.lost_to_budget], part)

    arrivals, matched, timed_arrivals = Arrivals(), nothing[:0], nothing[:0]
    aside: dict[str, Array] = {}
    if log.conversions:
        conversions = amounts(log.conversions)
    elif log.converted:
        conversions = frame[log.converted].fill_null(False).to_numpy().astype(np.float32)
    elif log.converted_at and not log.time:
        conversions = frame[log.converted_at].is_not_null().to_numpy().astype(np.float32)
    else:
        found = _conversions_of(frame, reading)
        arrivals, aside, timed_arrivals = _arrivals(found, time, wall, log.window_days)
        conversions = np.zeros(len(frame), np.float32)
        np.add.at(conversions, arrivals.row, np.float32(1))
        matched = found["event"].to_numpy() if reading.conversions else matched
    if log.value and not (log.time and (log.converted_at or log.events)):
        numbers[VALUE] = frame[log.value].fill_null(0).to_numpy()

    clicks = Clicks(
        time=time,
        day=day,
        codes={name: codes for name, (codes, _) in factors.items()} | {HOUR: hour},
        numbers=numbers,
        trials=amounts(log.trials) if log.trials else np.ones(len(frame), np.float32),
        conversions=conversions,
        arrivals=arrivals,
        seed=np.zeros(len(frame), np.uint32),
    )
    if log.weight:
        clicks = weighted(clicks, frame[log.weight], part)
    timed, rows_aside = wall != day.astype(np.int64) * DAY, Counter[str]()
    if log.time and (undated := frame[log.time].null_count()):
        dated = frame[log.time].is_not_null().to_numpy()
        clicks, timed, rows_aside["no time"] = clicks.take(dated), timed[dated], undated
    labels = {name: distinct for name, (_, distinct) in factors.items()}
    return Piece(clicks, labels, rows_aside, aside, timed, timed_arrivals, matched)


def _amounts(column: pl.Series, part: Part) -> Floats:
    """Reports leave a zero blank."""
    values = column.fill_null(0).to_numpy()
    if len(negative := np.flatnonzero(values < 0)):
        row = int(negative[0])
        raise InputError(
            f"{part.locate(row)}: {column.name} is {values[row]:g}, but cannot be negative."
        )
    return values


def _conversions_of(frame: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The `row`, `time` and `value` of every conversion of these clicks."""
    if reading.conversions:
        found = reading.conversions.of(frame)
        if EXCHANGE_RATE in frame.columns:  # a conversion is valued in its click's currency
            return found.with_columns(pl.col("value") * frame[EXCHANGE_RATE].gather(found["row"]))
        return found
    log = reading.log
    value = pl.col(log.value) if log.value else pl.lit(None, pl.Float64)
    columns = frame.select(time=log.converted_at, value=value)
    return columns.with_row_index("row").drop_nulls("time")


def _arrivals(
    found: pl.DataFrame, click_time: Array, click_wall: Array, window: float
) -> tuple[Arrivals, dict[str, Array], Array]:
    """The usable conversions; the times of the others, by reason; and `Piece.timed_arrivals`."""
    row = found["row"].to_numpy().astype(np.int64)
    time, wall = instants(found["time"])
    day = (wall // DAY).astype(np.int32)
    arrivals = Arrivals(row, time, day, found["value"].to_numpy())
    # A bare date on the click's own day means "later that day", not the midnight before it.
    dated = wall % DAY == 0
    same_day = dated & (day == click_wall[row] // DAY)
    arrivals = replace(arrivals, time=np.where(same_day, np.maximum(time, click_time[row]), time))
    early = arrivals.time < click_time[row]
    late = (wall - click_wall[row] > window * DAY) & (window > 0)
    known_at = np.maximum(time, click_time[row])
    aside = {"before its click": known_at[early], "after the window": known_at[late]}
    return arrivals.take(~early & ~late), aside, time[~dated & ~early & ~late]

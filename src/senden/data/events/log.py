"""A project's whole log, as it was known at one time."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from senden._support.arrays import Array, sum_by
from senden._support.errors import InputError
from senden.data.events import extent
from senden.data.events.clicks import COST
from senden.data.events.clock import FOREVER, Clock, Moment, date_of, days_per_row, microseconds
from senden.data.events.conversion_table import ConversionTable
from senden.data.events.downloads import Download, downloads_of
from senden.data.events.money import unconverted
from senden.data.events.read import Piece, Reading, read_piece, reading_of
from senden.data.events.row_accounting import RowAccounting
from senden.data.events.schema import Schema
from senden.data.events.sources import Sources, log_settings
from senden.data.partitions import Partitions, runner_for
from senden.settings import LogSettings, Settings
from senden.settings.log import PLATFORM
from senden.tables import Part, Table, parse_moment
from senden.tables.downloads.periods import stated_last_day


@dataclass(frozen=True)
class Log:
    """The clicks that count, in partitions, and what was learned about the log in reading it."""

    pieces: Partitions[Piece]
    schema: Schema
    clock: Clock
    first_day: int
    """The day of the first click that counts, in days since 1970."""
    account: RowAccounting
    notes: tuple[str, ...]
    downloads: tuple[Download, ...] = ()
    cut_short: str | None = None
    """The note that says so, if the conversions table ends before the clicks do."""
    download_ends: tuple[int, ...] = ()
    """The date of the last row in each file of a report."""
    counted_until: int = 0
    """Where an as-of time was given: the log's own end, up to which its counts were made."""


@dataclass(frozen=True)
class _Period:
    """The clicks that count, and the reason to give for those on either side."""

    since: int
    until: int
    too_early: str = "before [log] since"
    too_late: str = "at or after the as-of time"


def read_log(settings: Settings, sources: Sources, as_of: Moment | None = None) -> Log:
    """Read the log as it was known just before `as_of` or, without that, at its own end.

    Clicks are left out if they are before `[log] since`, dated far from all others, or on days
    that the conversions table does not cover.
    """
    log = log_settings(settings)
    if as_of is not None and not log.time:
        raise InputError("An as-of time needs [log] time, the column that dates each row.")

    def moment(value: Moment | None, name: str, default: int) -> int:
        return default if value is None else microseconds(parse_moment(value, log.timezone, name))

    period = _Period(moment(log.since, "[log] since", -FOREVER), moment(as_of, "--as-of", FOREVER))
    table = sources.open_log(settings)
    reading = reading_of(table, settings, sources, period.until)
    schema, events = reading.schema, reading.conversions
    parts = Partitions[Part](table.parts, runner_for(settings, sources.root))
    pieces = parts.transform(_read, reading)
    observed = pieces.total(extent.measure, period.since, period.until)
    clock = Clock(1, log.timezone, log.window_days, timed=False)
    notes: list[str] = []
    cut_short, counted_until = None, 0
    if log.time and observed.clicks:
        clock = replace(
            clock,
            timed=True,
            dated_clicks=not observed.timed_clicks,
            dated_conversions=bool(observed.arrivals) and not observed.timed_arrivals,
        )
        if log.conversions and clock.dated_clicks:
            clock = replace(clock, row_days=days_per_row(observed.clicks))
        if clock.row_days > 1:
            clock = replace(clock, stated_end=_stated_end(table, pieces, log.time))
        if log.platform:
            _require_one_row_length(table, pieces, period)
        first = extent.first_real_day(observed.clicks)
        if log.since is None and first > min(observed.clicks):
            reason = "dated long before the rest of the log"
            period = replace(period, since=clock.midnight(first), too_early=reason)
        if as_of is None:
            period = replace(period, too_late="dated long after the rest of the log")
        clock = clock.at(_end(pieces, observed, clock) if as_of is None else period.until)
        if clock.day_after(last_row := max(observed.clicks)) > clock.day > last_row and as_of:
            clock = clock.at(clock.midnight(last_row))  # its week or month was not over
        period = replace(period, until=clock.as_of)
        if as_of is not None and not (log.converted_at or events):
            counted_until = _end(pieces, pieces.total(extent.measure, period.since, FOREVER), clock)
        if events and log.events:
            complete = moment(log.events.complete_until, "[log.events] complete_until", FOREVER)
            period, notes = _covered(period, events, complete, observed.clicks, clock)
            cut_short = notes[-1] if period.until < clock.as_of else None
            clock = replace(clock, as_of=period.until)

    account = pieces.total(_row_accounting, log, period, FOREVER if as_of is None else period.until)
    if events:
        matched = np.concatenate(list(pieces.map(_matched)))
        account += RowAccounting(0, 0, 0, {}, events.unused(matched, clock.as_of))
    if not account.trials:
        aside = "; ".join(f"{n:,} {reason}" for reason, n in account.set_aside.items())
        lack = f"has no {log.trials} above 0" if account.rows else "has no rows to learn from"
        raise InputError(f"{table.name} {lack}{f' (set aside: {aside})' if aside else ''}.")
    pieces = pieces.transform(_within, period)
    if log.currency:
        currencies = chain.from_iterable(pieces.map(_labels_used, log.currency))
        if problem := unconverted(currencies, log):
            account = replace(account, cost=None, value=None)
            notes.append(problem)
    first_day, downloads = min(pieces.map(_first_day)), downloads_of(table, log, clock)
    notes += table.notes
    ends = _download_ends(table, pieces, downloads) if log.conversions else ()
    return Log(
        pieces,
        schema,
        clock,
        first_day,
        account,
        tuple(notes),
        downloads,
        cut_short,
        download_ends=ends,
        counted_until=counted_until,
    )


def _read(part: Part, reading: Reading) -> Piece:
    """Only the process that has read a part knows, at no cost, which of its rows are not data."""
    piece = read_piece(part, reading)
    return replace(piece, rows_aside=piece.rows_aside + Counter(part.block.set_aside()))


def _require_one_row_length(table: Table, pieces: Partitions[Piece], period: _Period) -> None:
    days: dict[str, Counter[int]] = defaultdict(Counter)
    extents = pieces.map(extent.measure, period.since, period.until)
    for part, found in zip(table.parts, extents, strict=True):
        days[str(part.untyped(PLATFORM).first())] += found.clicks
    lengths = {name: days_per_row(own) for name, own in days.items() if len(own) > 1}
    if len({min(length, 28) for length in lengths.values()}) > 1:
        listed = ", ".join(f"{length} for {name}" for name, length in lengths.items())
        raise InputError(f"The days in a row differ: {listed}. Download every report by day.")


def _stated_end(table: Table, pieces: Partitions[Piece], time: str) -> int:
    """By the parts that hold the last week or month, if they all say."""
    days = list(pieces.map(_last_day))
    parts = (part for part, day in zip(table.parts, days, strict=True) if day == max(days))
    stated = [stated_last_day(part, time) for part in parts]
    return (max(filter(None, stated)) - date_of(0)).days + 1 if all(stated) else 0


def _end(pieces: Partitions[Piece], observed: extent.Extent, clock: Clock) -> int:
    """The as-of time of a log that is seen from its end: just after its last real event."""
    next_midnight = clock.midnight(clock.day_after(extent.last_real_day(observed.events)))
    if clock.whole_days:
        return next_midnight
    return max(pieces.map(extent.last_time, next_midnight)) + 1


def _covered(
    period: _Period, events: ConversionTable, complete: int, clicks: Counter[int], clock: Clock
) -> tuple[_Period, list[str]]:
    """Narrow the period to what the conversions table covers."""
    known = events.rows.filter(events.times < period.until)["time"]
    days = known.dt.date().to_physical().to_numpy()
    first, last = extent.covered_days(clicks, days) if len(days) else (None, None)
    reason, notes = "not covered by the conversions table", []
    if first is not None and clock.midnight(first) > period.since:
        period = replace(period, since=clock.midnight(first), too_early=reason)
        notes.append(f"{events.name} starts on {date_of(first)}; earlier clicks are left out.")
    if last is not None and complete == FOREVER:
        end = int(known.to_physical().to_numpy().max()) + 1
        complete = clock.midnight(last + 1) if clock.whole_days else end
    if complete < period.until:
        clock = clock.at(complete)
        period = replace(period, until=clock.as_of, too_late=reason)
        notes.append(
            f"{events.name} is complete until {clock.moment:%Y-%m-%d %H:%M}; "
            "later clicks are left out, and the log is seen from that time."
        )
    return period, notes


def _row_accounting(
    piece: Piece, log: LogSettings, period: _Period, hidden_from: int
) -> RowAccounting:
    """Unusable conversions from `hidden_from` on are not yet known, and so are not reported."""
    time = piece.clicks.time
    early, late = time < period.since, time >= period.until
    outside = Counter({period.too_early: int(early.sum())})
    outside[period.too_late] += int(late.sum())
    inside = piece.clicks.only(~early & ~late)
    known = inside.as_of(period.until)
    unusable = Counter(
        {r: int((t < hidden_from).sum()) for r, t in piece.conversions_aside.items()}
    )
    unusable[period.too_late] = len(inside.arrivals.row) - len(known.arrivals.row)
    return RowAccounting(
        len(time) - outside.total(),
        float(known.trials.sum(dtype=np.float64)),
        float(known.conversions.sum(dtype=np.float64)),
        dict(piece.rows_aside + outside),
        dict(+unusable),
        cost=float(known.numbers[COST].sum(dtype=np.float64)) if log.cost else None,
        value=float(known.values.sum(dtype=np.float64)) if log.has_values else None,
        conversions_by_type=_by_label(piece, known.conversions, log.result_type),
    )


def _by_label(piece: Piece, amounts: Array, column: str | None) -> dict[str, float]:
    if not column or column not in piece.labels:
        return {}
    labels, sums = piece.labels[column].to_series(), defaultdict[str, float](float)
    totals = sum_by(piece.clicks.codes[column], amounts, len(labels))
    for label, total in zip(labels, totals, strict=True):
        sums[label] += float(total)
    return {label: total for label, total in sums.items() if label and total}


def _within(piece: Piece, period: _Period) -> Piece:
    clicks = piece.clicks.as_of(period.until)
    shown = (clicks.time >= period.since) & (clicks.time < period.until)
    if shown.all():
        return replace(piece, clicks=clicks)
    return replace(piece, clicks=clicks.take(shown), timed_clicks=piece.timed_clicks[shown])


def _download_ends(
    table: Table, pieces: Partitions[Piece], downloads: tuple[Download, ...]
) -> tuple[int, ...]:
    """Where files overlap, their last rows may have been replaced, so `downloads` must tell."""
    if downloads:
        return tuple(sorted({int(download.day.max()) for download in downloads}))
    ends: dict[str, int] = {}
    for part, day in zip(table.parts, pieces.map(_last_day), strict=True):
        ends[part.name] = max(ends.get(part.name, day), day)
    return tuple(sorted(set(ends.values())))


def _last_day(piece: Piece) -> int:
    return int(piece.clicks.day.max(initial=0))


def _labels_used(piece: Piece, column: str) -> list[str]:
    return piece.labels[column].to_series().gather(np.unique(piece.clicks.codes[column])).to_list()


def _matched(piece: Piece) -> Array:
    return piece.matched


def _first_day(piece: Piece) -> int:
    return int(piece.clicks.day.min(initial=np.iinfo(np.int32).max))

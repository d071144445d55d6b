"""Which of a report's columns dates its rows, among the dates of campaigns, edits and syncs."""

import polars as pl

from senden._support.errors import InputError
from senden.onboarding.column_names import has_words, level, suggests, words
from senden.onboarding.guesses import GuessedSettings
from senden.onboarding.sample import TableSample
from senden.tables import open_table
from senden.tables.spellings import RANGE_END

_PERIOD = r"date|day|daily|week|month|time period"
_START, _END = r"starts?|first|from", r"ends?|stop|last|until"
_OF_REPORT = r"report\w*|in utc|^date start$"
_OF_AD = r"campaign|ad|account|creative|flight|launch\w*|creat\w*"
_OF_COPY = r"(?:updat|edit|modif|sync|extract|emit|insert|load|fetch|export|download)\w*"
"""When a record was last changed or copied."""


def set_report_dates(guessed: GuessedSettings, sample: TableSample, given: str | None) -> None:
    guessed.chosen.pop("time", None)
    guessed.set("time", given or _row_dates(sample), "The date of each row.")
    for name in sample.columns:
        if name != guessed.column("time") and _is_period_label(sample, name):
            guessed.left_out[name] = "it numbers or names a period, but gives no date"
    if guessed.column("time"):
        return
    note = (
        "The report has no dates, so late conversions and trends cannot be allowed for. "
        "Download it segmented by day to gain both."
    )
    for name in filter(sample.spells_times, sample.columns):
        if _ranges_overlap(sample, name):
            guessed.left_out[name] = "its ranges overlap, so they are not the rows' periods"
        elif sample.distinct(name) > 1 and not has_words(name, f"{_START}|{_END}|{_OF_COPY}"):
            note += f" If {name!r} is the day of each row's figures, pass it as --time."
    guessed.notes.append(note)


def _row_dates(sample: TableSample) -> str | None:
    """A name such as "Day" stands by itself. Any other dates must behave as the rows' would.
    Among equals the finest wins."""
    dated = [n for n in sample.columns if not has_words(n, _OF_COPY) and _holds_dates(sample, n)]
    weights: dict[str, tuple[int, int]] = {}
    for name in dated:
        if has_words(name, _END) or _ranges_overlap(sample, name):
            continue
        if suggests(name, "time") and not has_words(name, f"{_START}|{_OF_AD}"):
            weights[name] = 2, sample.distinct(name)
        elif _starts_rows(sample, name, dated):
            weights[name] = not has_words(name, _OF_AD), sample.distinct(name)
    best = [name for name in weights if weights[name] == max(weights.values())]
    if best and sample.distinct(*best) > sample.distinct(best[0]):
        raise InputError(
            f"Cannot tell which column of {sample.name} dates its rows: it may be "
            f"{' or '.join(map(repr, best))}. Name it with --time COLUMN."
        )
    return next(iter(best), None)


def _holds_dates(sample: TableSample, name: str) -> bool:
    """A column called "Day" with a bad cell counts, so that the cell is reported."""
    if sample.spells_times(name):
        return True
    if not suggests(words(name).rpartition(" ")[2], "time") or not sample.filled(name):
        return False  # "screen_time_millis" would pass for Unix time
    if sample.try_read(name, "time") is not None:
        return True
    return has_words(name, "^(?:day|date)$") and _has_years(sample, name)


def _has_years(sample: TableSample, name: str) -> bool:
    return sample.labels(name).cast(pl.String).str.contains(r"\d{4}").any()


def _is_period_label(sample: TableSample, name: str) -> bool:
    named = has_words(name, rf"^(?:nth |iso )?(?:{_PERIOD}|year|quarter)(?: number| of year)?$")
    return named and not _holds_dates(sample, name)


def _starts_rows(sample: TableSample, start: str, dated: list[str]) -> bool:
    """Whether these dates begin each row's period, and not the whole report or the ad's run."""
    others = [one for one in dated if one != start and not has_words(one, _OF_AD)]
    if any(sample.labels(start).equals(sample.labels(one)) for one in others):
        return True  # each row begins and ends on one day
    if sample.distinct(start) == 1:
        return False
    end = next((one for one in others if has_words(one, _END)), None)
    if has_words(start, _OF_REPORT):
        return True
    if end and sample.try_read(end, "time") is not None:
        return not _overlap(sample.read(start, "time"), sample.read(end, "time"))
    levels = [name for name in sample.columns if level(name, in_report=True) is not None]
    ads = levels or [n for n in sample.columns if n not in dated and not sample.holds_numbers(n)]
    return sample.distinct(*ads, start) > sample.distinct(*ads)


def _ranges_overlap(sample: TableSample, name: str) -> bool:
    """Amazon's "Date range" runs from each search term's first day to its last."""
    if sample.schema[name] != pl.String:
        return False
    cells = sample.raw.get_column(name).unique()
    if not (cells := cells.filter(cells.str.contains(RANGE_END))).len():
        return False
    ranges = pl.DataFrame({"start": cells, "end": cells.str.extract(RANGE_END)})
    try:
        return _overlap(*open_table(ranges).read({"start": "time", "end": "time"}))
    except InputError:  # an end without its year or month
        return False


def _overlap(start: pl.Series, end: pl.Series) -> bool:
    spans = pl.DataFrame({"start": start, "end": end})
    spans = spans.group_by("start").agg(pl.col("end").max()).sort("start")
    return (spans["end"] > spans["start"].shift(-1)).any()

"""The time and outcome of a log, from its columns' names and contents."""

from collections.abc import Iterable, Sequence
from itertools import chain

import polars as pl

from senden._support.errors import InputError
from senden.onboarding.column_names import suggests
from senden.onboarding.counts import Counts
from senden.onboarding.guesses import REASONS, GuessedSettings, NamedColumns
from senden.onboarding.report_dates import set_report_dates
from senden.onboarding.sample import TableSample
from senden.tables.header import is_figure

_WINDOWS = (30, 60, 90, 120, 180, 365, 730)
_WINDOW_REASON = "A later conversion does not count. Set it to your attribution window"


def guess_outcome(sample: TableSample, choices: NamedColumns) -> GuessedSettings:
    """For a table of no known platform. The forms of outcome are tried from the surest down."""
    guessed, time, outcome = GuessedSettings(), choices.time, choices.outcome
    times = [name for name in sample.columns if _is_time(sample, name)]
    starts = [name for name in times if name != outcome and not suggests(name, "conversion")]
    time = time or max(starts, key=lambda name: _event_time_rank(sample, name), default=None)
    guessed.set("time", time, "When each click or impression happened.")
    ends = [name for name in times if name != time]
    figures = [name for name in sample.columns if name not in times and name != time]
    counts, free = Counts(sample, figures, choices), not outcome and not choices.trials
    summed = counts.summed_clicks()
    possible_flags = [name for name in figures if name not in summed]
    if outcome and (outcome in times or not sample.filled(outcome)):
        _set_conversion_time(guessed, sample, outcome)
    elif not (
        (free and _by_conversion_time(guessed, sample, ends, named=True))
        or counts.set_conversions(guessed)
        or (free and _by_conversion_time(guessed, sample, ends, named=False))
        or _by_flag(guessed, sample, possible_flags, outcome)
        or counts.set_clicks(guessed)
    ):
        raise no_outcome(sample)
    if conversions := guessed.column("conversions"):
        _set_window(guessed, conversions)
        set_report_dates(guessed, sample, choices.time)
    elif not time:
        guessed.notes.append(
            "No time column was found, so trends and delays cannot be allowed for."
        )
    for name in times:
        if name not in guessed.used:
            guessed.left_out.setdefault(name, "another time")
    counts.set_money(guessed)
    return guessed


def conversion_times(sample: TableSample, name: str) -> pl.Series:
    """Without the dates by which databases mean never, such as 1970-01-01 and 9999-12-31."""
    times = sample.read(name, "time")
    return pl.select(pl.when(times.dt.year().is_between(1971, 2099)).then(times)).to_series()


def no_outcome(sample: TableSample) -> InputError:
    advice = (
        "Name a conversion time or a 0/1 flag with --outcome COLUMN, or counts with --outcome and "
        "--trials. If conversions are rows of their own, save them apart and write the project "
        "file by hand, with [log.events]."
    )
    if any(map(is_figure, sample.columns)):
        advice = "Its first row looks like data: add a row of column names above it."
    return InputError(
        f"Cannot tell which column of {sample.name} holds the outcome. {advice} "
        f"The columns are {', '.join(map(repr, sample.columns[:40]))}."
    )


def _likeliest(names: Iterable[str]) -> list[str]:
    """Names for an outcome, with "is_converted" before "subscribed" and "past_purchases"."""
    return sorted(
        names, key=lambda n: (suggests(n, "earlier"), not suggests(n, "plain conversion"), len(n))
    )


def _is_time(sample: TableSample, name: str) -> bool:
    if sample.spells_times(name):
        return True
    if not suggests(name, "time"):
        return False
    return not sample.filled(name) or sample.try_read(name, "time") is not None


def _event_time_rank(sample: TableSample, name: str) -> tuple[float, bool, bool, int]:
    filled = round(sample.filled(name) / sample.rows, 1)
    event = suggests(name, "click") or suggests(name, "impression")
    return filled, event, suggests(name, "time"), sample.distinct(name)


def _by_conversion_time(
    guessed: GuessedSettings, sample: TableSample, ends: Sequence[str], named: bool
) -> bool:
    time = guessed.column("time")

    def follows_click(name: str, share: float) -> bool:
        if not time or sample.try_read(name, "time") is None:
            return True  # nothing to check, or a fault that reading it will name
        end = conversion_times(sample, name)
        same_day_or_later = end.dt.date() >= sample.read(time, "time").dt.date()
        return bool(same_day_or_later.sum() >= share * end.count())

    def is_rare(name: str) -> bool:
        readable = sample.try_read(name, "time") is not None
        return readable and conversion_times(sample, name).count() <= sample.rows / 2

    if named:
        found = _likeliest(n for n in ends if suggests(n, "conversion") and follows_click(n, 0.5))
    else:
        found = [name for name in ends if time and is_rare(name) and follows_click(name, 0.95)]
    if found:
        _set_conversion_time(guessed, sample, found[0])
        _note_rivals(guessed, found[0], found)
    return bool(found)


def _note_rivals(guessed: GuessedSettings, chosen: str, candidates: Sequence[str]) -> None:
    guessed.note_rivals(chosen, [name for name in candidates if not suggests(name, "earlier")])


def _set_conversion_time(guessed: GuessedSettings, sample: TableSample, name: str) -> None:
    guessed.set("converted_at", name, "When the conversion arrived; empty where none has.")
    days, reason = _WINDOWS[0], f"{_WINDOW_REASON}."
    if time := guessed.column("time"):
        delays = conversion_times(sample, name) - sample.read(time, "time")
        usual = (delays.dt.total_hours().quantile(0.9) or 0) / 24
        if usual > days:
            days = next((window for window in _WINDOWS if window >= usual), _WINDOWS[-1])
            reason = f"{_WINDOW_REASON}; a tenth of conversions take over {usual:.0f} days."
    guessed.set("window", f"{days}d", reason)


def _by_flag(
    guessed: GuessedSettings, sample: TableSample, names: Sequence[str], outcome: str | None
) -> bool:
    if outcome:
        sample.read(outcome, "flag")
    flags = {
        meaning: [
            name
            for name in _likeliest(names)
            if suggests(name, meaning) and sample.try_read(name, "flag") is not None
        ]
        for meaning in ("conversion", "target", "click")
    }
    found = sorted(chain(*flags.values()), key=lambda name: suggests(name, "earlier"))
    if not outcome:
        if not found:
            return False
        outcome = found[0]
        _note_rivals(guessed, outcome, flags["conversion"] + flags["target"])
    guessed.set("converted", outcome, "Whether each row converted.")
    _set_window(guessed, outcome)
    return True


def _set_window(guessed: GuessedSettings, outcome: str) -> None:
    if guessed.column("window"):
        return
    if suggests(outcome, "click") and not suggests(outcome, "conversion"):
        guessed.set("window", "0d", REASONS["no window"])
    else:
        guessed.set("window", "30d", f'{_WINDOW_REASON}, or to "0d" if outcomes are final.')

"""The run-off triangle: conversions by the day of the click and by whole days of delay.

Its days are spans of 24 hours that end at the as-of time, so none is partly seen.
"""

from dataclasses import dataclass, replace

import numpy as np

from senden._support.arrays import Floats, Ints, Mask, distinct, sum_by
from senden.data.events.clicks import Clicks
from senden.data.events.clock import DAY, Clock
from senden.data.partitions import Partitions
from senden.rates.delay.distribution import DelayCurve

_MOST_DAYS = 730
"""Older clicks teach no delays, which bounds the time that a long log takes."""
SIZE_SHAPE, _RECENT_DAYS, _FEW = 2.0, 14, 10
"""The shape of the gamma prior on a day's conversions, and the half-life of the rate behind it.
A rate from so few conversions is halved, or a lucky start would make the days after it a pause."""


def cumulated(cells: Floats) -> Floats:
    """Sums of the first 0, 1, 2, ... entries along the last axis."""
    return np.concatenate([np.zeros((*cells.shape[:-1], 1)), cells.cumsum(axis=-1)], axis=-1)


def by_each_day(cells: Floats) -> Floats:
    """Days of click by s: the sum of their cells that are reported in the first s days."""
    days = np.arange(len(cells) + 1)
    ages = np.clip(days - days[:-1, None], 0, cells.shape[1])
    return np.take_along_axis(cumulated(cells), ages, 1)


def day_at(clock: Clock) -> int:
    """The date on which most of the last 24 hours fall."""
    return replace(clock, as_of=clock.as_of - DAY // 2).day


def day_of(time: Ints, day: Ints, clock: Clock) -> Ints:
    """The triangle's day for events with these times and dates."""
    return day if clock.whole_days else day_at(clock) - (clock.as_of - 1 - time) // DAY


@dataclass(frozen=True)
class Triangle:
    clock: Clock
    first_day: int
    trials: Floats
    counts: Floats
    """Days by delays."""

    def since(self, day: int) -> "Triangle":
        """From that day on, without the days before the first trial and after the last."""
        used = np.flatnonzero(self.trials) if self.trials.any() else [0]
        start = max(day - self.first_day, int(used[0]))
        kept = slice(start, max(used[-1], start) + 1)
        return Triangle(self.clock, self.first_day + start, self.trials[kept], self.counts[kept])

    def with_conversions(self, clicked: Ints, late: Ints) -> Floats:
        """The counts of conversions with these days of click and of delay, if seen by now."""
        (days, delays), row = self.counts.shape, clicked - self.first_day
        seen = (row >= 0) & (row < days) & (clicked + late <= day_at(self.clock))
        cells = (row * delays + np.clip(late, 0, delays - 1))[seen]
        return sum_by(cells, None, days * delays).reshape(days, delays)

    @property
    def reported_on(self) -> Ints:
        """Each cell's day of report, counted from the first day."""
        return np.arange(len(self.counts))[:, None] + np.arange(self.counts.shape[1])

    @property
    def lived(self) -> Mask:
        return self.reported_on <= day_at(self.clock) - self.first_day

    @property
    def ages(self) -> Floats:
        """For each delay, the ages of a day's clicks when that many more days have ended."""
        clicked = np.zeros(1) if self.clock.whole_days else (np.arange(24) + 0.5) / 24
        return np.arange(self.counts.shape[1])[:, None] + 1 - clicked

    def prior_exposure(self, seen: Floats, shown: Floats) -> Floats:
        """The rate parameter of that gamma prior, for each column of recorded counts and shares."""
        recent = 0.5 ** (-np.arange(len(seen)) / _RECENT_DAYS)
        rate = recent @ seen / np.maximum(recent * self.trials @ shown, 1e-9)
        rate *= seen.sum(axis=0) / (seen.sum(axis=0) + _FEW)
        return np.asarray(SIZE_SHAPE / np.maximum(np.outer(self.trials, rate), 1e-9))

    def share_guessed(self, curve: DelayCurve) -> float:
        """Of the conversions still to come, those with longer delays than any click has had."""
        masses = np.maximum(np.diff(curve.share(self.ages).mean(axis=1), prepend=0), 1e-6)
        to_come = self.trials @ ~self.lived * masses
        return float(to_come[~self.lived.any(axis=0)].sum() / max(to_come.sum(), 1e-12))


def triangle_of(parts: Partitions[Clicks], clock: Clock, first_day: int) -> Triangle:
    """A click's several conversions of one day count once, since they are one piece of evidence."""
    last = day_at(clock)
    days = np.clip(last - first_day + 2 - clock.whole_days, 1, _MOST_DAYS)
    cells = np.zeros((days, int(np.ceil(clock.window)) + 1))
    empty = Triangle(clock, last + 1 - int(days), cells[:, 0], cells)
    sums = parts.total(_sums, empty)
    return replace(empty, trials=sums[:, 0], counts=sums[:, 1:])


def _sums(clicks: Clicks, empty: Triangle) -> Floats:
    arrivals, days = clicks.arrivals, len(empty.trials)
    clicked = day_of(clicks.time, clicks.day, empty.clock)
    place = np.clip(clicked - empty.first_day + 1, 0, days + 1)
    reported = day_of(arrivals.time, arrivals.day, empty.clock)
    row, day = np.divmod(distinct(arrivals.row.astype(np.int64) * 2**20 + reported), 2**20)
    counts = empty.with_conversions(clicked[row], day - clicked[row])
    return np.column_stack([sum_by(place, clicks.trials, days + 2)[1:-1], counts])

"""The covariate for creative fatigue: an ad's trials on earlier days, on a log scale."""

from dataclasses import dataclass

import numpy as np

from senden._support.arrays import Floats, Ints, clipped, run_starts, sum_by
from senden.data.features.calendar import Calendar
from senden.data.features.daily import Daily
from senden.data.features.feature import Feature

FATIGUE = "@fatigue"
PACE_DAYS, _LOOK_AHEAD = 3, 14
"""Days that set an ad's run rate (fewer are more current, and noisier), and days for which
its volume is extrapolated at that rate."""


def _step(volume: Floats) -> Ints:
    """Codes in steps of half a doubling."""
    steps: Ints = (2 * np.log2(1 + volume / 16)).astype(np.uint8) + 1
    return steps


@dataclass(frozen=True)
class Fatigue:
    keys: Ints
    """`ad · (days + 1) + day` for each day on which an ad's code changes."""
    steps: Ints
    volume: Floats
    """Each ad's trials in all."""
    pace: Floats
    """Each ad's recent trials a day, by which its volume is expected to grow."""

    def feature(self) -> Feature:
        size = int(self.steps.max()) + 1
        values = (np.arange(size) - size / 2) / 6 * (np.arange(size) > 0)
        return Feature(FATIGUE, "history", size, positions=np.arange(size) / size, values=values)

    def codes(self, ad: Ints, day: Ints, calendar: Calendar) -> Ints:
        offset, codes = day - calendar.first_day, np.empty(len(day), np.uint8)
        end = calendar.days + calendar.row_days - 1
        logged = np.flatnonzero(offset <= end)
        start = ad[logged].astype(np.int64) * (calendar.days + 1)
        at = self.keys.searchsorted(start + clipped(offset[logged], 0, calendar.days), "right") - 1
        codes[logged] = np.where(self.keys[at] >= start, self.steps[at], np.uint8(1))
        if len(ahead := np.flatnonzero(offset > end)):
            days = np.minimum(offset[ahead] - end, _LOOK_AHEAD)
            expected = self.volume[ad[ahead]] + days * self.pace[ad[ahead]]
            codes[ahead] = np.minimum(_step(expected), self.steps.max())
        return codes


def can_show_fatigue(daily: Daily, calendar: Calendar) -> bool:
    """In a short log of ads that were all running already, volume so far only measures size."""
    first_days = daily.day[run_starts(daily.ad)]
    launches = (first_days > calendar.first_day + 1).mean() >= 0.1
    return len(daily.ad) > 1.5 * len(first_days) and bool(calendar.days >= 14 or launches)


def fatigue_of(daily: Daily, ads: int, calendar: Calendar) -> Fatigue:
    starts = run_starts(daily.ad)
    running = np.cumsum(daily.trials)
    earlier_ads = np.repeat((running - daily.trials)[starts], np.diff(np.r_[starts, len(running)]))
    steps = _step(np.maximum(running - earlier_ads, 0))
    changes = np.r_[True, steps[1:] != steps[:-1]]
    changes[starts] = True
    keys = daily.ad * (calendar.days + 1) + (daily.day - calendar.first_day + 1)
    return Fatigue(
        np.r_[0, keys[changes]],
        np.r_[1, steps[changes]].astype(np.uint8),
        sum_by(daily.ad, daily.trials, ads),
        pace_of(daily, ads, calendar),
    )


def pace_of(daily: Daily, ads: int, calendar: Calendar) -> Floats:
    recent = daily.trials * (daily.day > calendar.last_day - PACE_DAYS)
    return sum_by(daily.ad, recent, ads) / max(PACE_DAYS, calendar.row_days)

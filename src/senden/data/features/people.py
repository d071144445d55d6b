"""Each person's past, as it was known at the midnight before a row: `[columns] user`.

Every feature is a function of (person, advertiser, day) that reads earlier days only. So one table
describes training rows and new rows alike, and no row sees its own day or a later one. The day is
the unit because a model that is trained daily cannot know of today's clicks, and must not lean
on them.
"""

import math
from dataclasses import dataclass

import numpy as np

from senden._support.arrays import Floats, Ints, clipped, run_starts
from senden.data.events.clicks import Rows
from senden.data.features.feature import Feature

EARLIER_TRIALS, EARLIER_CONVERSIONS = "@person's_earlier_trials", "@person's_earlier_conversions"
WITH_ADVERTISER, DAYS_SINCE = "@person's_trials_with_advertiser", "@person's_days_since_last_trial"
_DAY_BITS = 20
_LAST_DAY = (1 << _DAY_BITS) - 1


def day_keys(owner: Ints, day: Ints) -> Ints:
    """`day` counts from the log's first."""
    keys: Ints = (owner.astype(np.int64) << _DAY_BITS) + clipped(day, 0, _LAST_DAY)
    return keys


def by_person(person: Ints) -> Ints:
    """An order of the rows in which sorting and searching their keys stays within the cache.
    Sorting values is several times as fast as `argsort`."""
    packed = person.astype(np.int64) << 32 | np.arange(len(person))
    packed.sort()
    return packed & 0xFFFFFFFF


def _step(amount: Floats | Ints) -> Ints:
    """Codes from 1, in steps of half a doubling."""
    steps: Ints = (2 * np.log2(1 + amount.astype(np.float32)) + 1e-3).astype(np.uint8) + 1
    return steps


def amount_of(code: int) -> float:
    """The least whole amount that has this code."""
    return float(math.ceil(2 ** ((code - 1) / 2) - 1))


@dataclass(frozen=True)
class RunningTotal:
    """Each owner's total at the end of each day on which it grew. The first key is a sentinel."""

    keys: Ints
    steps: Ints
    """The totals, as codes."""

    @classmethod
    def of(cls, keys: Ints, amounts: Floats) -> "RunningTotal":
        running, starts = np.cumsum(amounts), run_starts(keys >> _DAY_BITS)
        others = np.repeat((running - amounts)[starts], np.diff(np.r_[starts, len(running)]))
        return cls(np.r_[-1, keys], _step(np.r_[0, np.maximum(running - others, 0)]))

    @property
    def anyone_returns(self) -> bool:
        return len(run_starts(self.keys >> _DAY_BITS)) < len(self.keys)

    def before(self, owner: Ints, day: Ints) -> tuple[Ints, Ints]:
        """The code of the total over earlier days, and the days since the last of them, or 0."""
        keys = day_keys(owner, day)
        at = self.keys.searchsorted(keys) - 1
        latest = self.keys[at]
        found = latest >> _DAY_BITS == owner
        return self.steps[at * found], (keys - latest) * found


@dataclass(frozen=True)
class People:
    column: str
    first_day: int
    days: int
    trials: RunningTotal
    conversions: RunningTotal
    """By the day on which each became known."""
    advertiser: str | None
    """The level of the hierarchy that stands for the advertiser."""
    advertisers: int
    with_advertiser: RunningTotal
    """Trials, whose owner is `person · advertisers + advertiser`."""

    def features(self) -> list[Feature]:
        totals = {
            EARLIER_TRIALS: self.trials,
            EARLIER_CONVERSIONS: self.conversions,
            WITH_ADVERTISER: self.with_advertiser,
        }
        sizes = {name: int(total.steps.max()) + 1 for name, total in totals.items()}
        features = [_counted(name, size, 1) for name, size in sizes.items() if size > 2]
        size = int(_step(np.array([self.days]))[0]) + 1
        return [*features, _counted(DAYS_SINCE, size, size / 2)]

    def codes(self, rows: Rows) -> dict[str, Ints]:
        """A person with no past has code 0, for a missing number, in `DAYS_SINCE`."""
        order = by_person(rows.codes[self.column])
        person, day = rows.codes[self.column][order], rows.day[order] - self.first_day
        trials, since = self.trials.before(person, day)
        codes = {
            EARLIER_TRIALS: trials,
            DAYS_SINCE: _step(np.minimum(since, self.days)) * (since > 0),
            EARLIER_CONVERSIONS: self.conversions.before(person, day)[0],
        }
        if self.advertiser:
            pair = person.astype(np.int64) * self.advertisers + rows.codes[self.advertiser][order]
            codes[WITH_ADVERTISER] = self.with_advertiser.before(pair, day)[0]
        for column in codes.values():
            column[order] = column.copy()
        return codes


def _counted(name: str, size: int, centre: float) -> Feature:
    """Its slope is per half doubling."""
    codes = np.arange(size)
    return Feature(
        name, "person", size, positions=codes / size, values=(codes - centre) * (codes > 0)
    )

"""Summing each person's days over a log's partitions, for `People`."""

from dataclasses import dataclass

import numpy as np

from senden._support.arrays import Array, Floats, Ints, distinct, sum_by
from senden._support.jit import kernel
from senden.data.events.clicks import Clicks
from senden.data.features.labels import Level
from senden.data.features.people import People, RunningTotal, by_person, day_keys
from senden.data.partitions import Partitions

_PERSON_BYTES, _DAY_BYTES = 300, 170
"""For each person, and each day on which one clicks. They add up to the benchmark's peak."""


@dataclass(frozen=True)
class _DaySums:
    """An amount for each owner and day, by sorted key."""

    keys: Ints
    amounts: Floats

    @classmethod
    def of(cls, keys: Ints, amounts: Floats) -> "_DaySums":
        if not (counts := amounts > 0).all():
            keys, amounts = keys[counts], amounts[counts]
        order = np.argsort(keys, kind="stable")  # which merges sorted runs
        keys, first = keys[order], np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=first[1:])
        return cls(keys[first], sum_by(first.cumsum(), amounts[order], 1)[1:])

    def __add__(self, other: "_DaySums") -> "_DaySums":
        most = len(self.keys) + len(other.keys)
        keys, amounts = np.empty(most, np.int64), np.empty(most)
        count = _merge(self.keys, self.amounts, other.keys, other.amounts, keys, amounts)
        return _DaySums(keys[:count], amounts[:count])


@kernel
def _merge(a: Array, of_a: Array, b: Array, of_b: Array, keys: Array, amounts: Array) -> int:
    """Fill `keys` and `amounts` from two sorted tables, adding equal keys. Gives their count."""
    i = j = count = 0
    while i < len(a) or j < len(b):
        from_a = j == len(b) or (i < len(a) and a[i] <= b[j])
        from_b = i == len(a) or (j < len(b) and b[j] <= a[i])
        keys[count] = a[i] if from_a else b[j]
        amounts[count] = (of_a[i] if from_a else 0.0) + (of_b[j] if from_b else 0.0)
        i, j, count = i + from_a, j + from_b, count + 1
    return count


def people_of(
    parts: Partitions[Clicks],
    column: str,
    nobody: int,
    levels: tuple[Level, ...],
    days: range,
    known_after: int | None,
) -> People:
    """`nobody` is the code of an empty cell, whose rows belong to no one person.

    Where the log does not date its conversions, each counts as known `known_after` days after its
    click: any sooner, a row could see one that was still to come.
    """
    several = [level for level in levels if level.size > 2]
    named = (level for level in several if "advertiser" in level.name.casefold())
    level = next(named, several[0] if several else None)
    name, size = (level.name, level.size) if level else (None, 1)
    sums = parts.total(_sums, column, nobody, name, size, days.start, known_after)
    trials, conversions, paired = (RunningTotal.of(s.keys, s.amounts) for s in sums)
    if not paired.anyone_returns:
        name, paired = None, RunningTotal(paired.keys[:1], paired.steps[:1])
    return People(column, days.start, len(days), trials, conversions, name, size, paired)


def bytes_for(parts: Partitions[Clicks], column: str, people: int, first_day: int) -> int:
    """About how much the people add to a training's peak memory."""
    return _PERSON_BYTES * people + _DAY_BYTES * parts.total(_days_active, column, first_day)


def _days_active(clicks: Clicks, column: str, first_day: int) -> int:
    return len(distinct(day_keys(clicks.codes[column], clicks.day - first_day)))


def _sums(
    clicks: Clicks,
    column: str,
    nobody: int,
    advertiser: str | None,
    advertisers: int,
    first_day: int,
    known_after: int | None,
) -> np.ndarray:
    person, day = clicks.codes[column].astype(np.int64), clicks.day - first_day
    trials, row = clicks.trials * (person != nobody), clicks.arrivals.row
    if known_after is None:
        known, conversions = day_keys(person[row], clicks.arrivals.day - first_day), trials[row]
    else:
        known, conversions = day_keys(person, day + known_after), clicks.conversions * (trials > 0)
    pair = person * advertisers + (clicks.codes[advertiser] if advertiser else 0)
    order = by_person(person)
    sums = [
        _DaySums.of(day_keys(person, day)[order], trials[order]),
        _DaySums.of(known, conversions),
        _DaySums.of(day_keys(pair, day)[order], trials[order] * bool(advertiser)),
    ]
    return np.array(sums, object)  # adds up element by element

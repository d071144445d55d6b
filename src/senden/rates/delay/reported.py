"""A curve for logs of flags or counts, which hold no conversion times.

It comes from the settings, or else from successive downloads of a report. Without either, the
curve is unknown, and the level model weighs a grid of curves against a fall in the rate.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np

from senden._support.arrays import Floats, Ints
from senden._support.errors import InputError
from senden.data.events.clicks import Clicks
from senden.data.events.clock import Clock, date_of
from senden.data.events.downloads import Download
from senden.data.features.dataset import Dataset
from senden.data.features.encoder import Encoder
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.delay.distribution import (
    DelayCurve,
    DelayDistribution,
    PlatformCurve,
    on_platform,
)
from senden.rates.delay.interval_censoring import masses_between
from senden.rates.level.fit import LagPrior, fit_level
from senden.rates.level.table import ad_days

_LEAST_COMPARED = 30
"""Conversions on days that were downloaded twice, below which downloads prove nothing."""
_MOST_LACKING = 0.1
"""A download that lacks a larger share of its conversions is broken. Platforms restate less."""
_DECLARED_ERROR, _DOWNLOADS_ERROR, _INFERRED_ERROR = 0.15, 0.1, 0.3
"""By the curve's source, the relative standard error of the conversions still to come."""
_DEPTHS, _SCALES = np.arange(0.1, 0.91, 0.1), (0.5, 1.0, 1.7, 2.7, 4.0, 6.0)
"""The grid of unknown curves: the share missing on the last day, and the days in which that falls
by a factor of e."""
_EMPTY_LAST_DAY = 0.99, 0.25
_LEAST_DAYS = 14
"""In a shorter log, no rows are old enough to show the rate without lag."""
_LAG_PROBABILITY = 0.9
"""From this posterior probability of lag, a model stores the curve, and nowcasts use it. The rates
average over lag and no lag either way."""
_AS_OF = "The figures are taken to be as of"


class ReportedCurve:
    """Such a log cannot be rolled back, so every view of it counts ages from the same moment."""

    def __init__(self, data: Dataset) -> None:
        clock, calendar, end = data.clock, data.encoder.calendar, data.counted_until
        if calendar and calendar.last_day > clock.last_day:
            end = max(end, clock.midnight(clock.day_after(calendar.last_day)))
        self._clock = clock.at(end) if end > clock.as_of else clock
        self._sound, self._broken = dict[str, list[Download]](), list[Download]()
        self._downloaded: dict[str, tuple[Ints, Ints]] = {}
        for platform in dict.fromkeys(one.platform for one in data.downloads):
            own = [one for one in data.downloads if one.platform == platform]
            self._sound[platform], broken = _sound_and_broken(own, clock)
            self._broken += broken
            self._downloaded[platform] = _last_downloads(own)
        self._unknown: LagPrior | None = None
        distribution, self._note = self._best(data)
        self.delay_distribution = replace(distribution, counted_until=end * (end > clock.as_of))

    @property
    def lag_prior(self) -> LagPrior:
        return self._unknown or LagPrior(self.delay_distribution.relative_error)

    def prepared(self, data: Dataset) -> Self:
        return self

    def targets(self, data: Dataset) -> Partitions[Target]:
        return data.parts.lazily(
            _target, self._clock, self.delay_distribution, data.encoder, self._downloaded
        )

    def notes(self, data: Dataset) -> list[str]:
        notes = [self._note] if self._note and data.account.conversions else []
        return notes + [
            f"The download that ends on {date_of(one.day[-1])} lacks conversions that the others "
            "have, so no delays are learned from it."
            for one in self._broken
        ]

    def _best(self, data: Dataset) -> tuple[DelayDistribution, str]:
        clock, points = self._clock, data.settings.delay.points
        if not (clock.timed and clock.window > 0 and data.log.dated_by == "click"):
            if points:
                raise InputError(
                    "[delay] arrived needs [log] time, a window longer than 0d and "
                    'dated_by = "click".'
                )
            by_conversion = clock.timed and data.log.dated_by == "conversion"
            return DelayDistribution(), by_conversion * (
                "Conversions are dated by their own day, so none are added for late arrivals."
            )
        found: DelayDistribution | None
        count, when = sum(map(len, self._sound.values())), f"{clock.moment:%Y-%m-%d %H:%M}"
        if points:
            curve = _declared(points, clock).over_rows(clock.row_days)
            found = DelayDistribution(curve, relative_error=_DECLARED_ERROR)
            source = "[delay] arrived gives"
        elif found := _from_downloads(self._sound.values(), clock):
            source = f"{count} downloads of the report give"
            if data.log.platform:
                found, shares = self._per_platform(found, data)
                note = f"{count} downloads give the delay curves. Of the last row's conversions, "
                return found, f"{note}these shares are in: {shares}. {_AS_OF} {when}."
        else:
            found = self._inferred(data)
            source = (
                "The log's last days sag more like late conversions than like a fall. That gives"
            )
        if not (found and found.curve):
            return DelayDistribution(), (
                "Conversions are counted as they stand: nothing in the log shows late arrivals. "
                "If some do come late, set [delay] arrived."
            )
        days = clock.row_days
        last, earlier = found.curve.share(days * np.array([1.0, 7.0 if days == 1 else 2.0]))
        shares = f"the last day, and {earlier:.0%} for the seventh from last"
        if days > 1:
            shares = f"the last {days} days, and {earlier:.0%} for those before"
        note = f"{source} the delay curve: {last:.0%} of conversions are in for {shares}."
        return found, f"{note} {_AS_OF} {when}."

    def _per_platform(
        self, pooled: DelayDistribution, data: Dataset
    ) -> tuple[DelayDistribution, str]:
        """A platform whose own downloads prove nothing has the others' curve."""
        clock, curves, shares = self._clock, [], []
        for one in data.log.platform:
            if data.log.on(one).dated_by == "click":
                own = _from_downloads([self._sound.get(one.name, [])], clock)
                curve = (own or pooled).curve
                assert curve is not None
                curves.append(PlatformCurve(one.name, curve))
                share = curve.share(np.array([float(clock.row_days)]))[0]
                shares.append(f"{share:.0%} on {one.name}" + " (from the others')" * (not own))
        return replace(pooled, platforms=tuple(curves)), "; ".join(shares)

    def _inferred(self, data: Dataset) -> DelayDistribution | None:
        """The posterior mean curve, if lag explains the last days far better than any event."""
        clock, calendar = self._clock, data.encoder.calendar
        if calendar is None or calendar.days < _LEAST_DAYS:
            return None
        self._unknown = unknown = unknown_lag(clock, calendar.days)
        assert unknown.shares is not None
        targets = data.parts.lazily(_target, clock, DelayDistribution(), data.encoder, {})
        cells = ad_days(data, targets, data.parts.lazily(_may_lag))
        phi = data.weighting.design_effect
        fit = fit_level(
            cells, data.encoder, clock, data.settings.calendar, unknown, phi, lag_only=True
        )
        if fit is None or fit.lag_weights[1:].sum() < _LAG_PROBABILITY:
            return None
        shares = np.average(unknown.shares, 0, fit.lag_weights[1:])
        curve = DelayCurve.through(np.arange(len(shares)) + 1.0, shares)
        return DelayDistribution(curve, relative_error=_INFERRED_ERROR)


def _may_lag(clicks: Clicks) -> Floats:
    """0 for the rows of a platform that dates by conversion, which would dilute the others' lag."""
    return 1.0 - clicks.complete(np.zeros(len(clicks)))


def unknown_lag(clock: Clock, days: int) -> LagPrior:
    """The grid of curves for a log of so many days, which cannot show a much longer lag."""
    longest = max(days / 7, clock.window / 30)
    shapes = [shape for shape in product(_DEPTHS, _SCALES) if shape[1] <= longest]
    curves = [_lag(clock, *shape) for shape in (*shapes, _EMPTY_LAST_DAY)]
    shares = np.array([curve.share(curves[0].edges) for curve in curves])
    return LagPrior(shares=shares, last_day=clock.last_day)


def _lag(clock: Clock, depth: float, scale: float) -> DelayCurve:
    ages = np.arange(1, np.ceil(clock.window) + 2)
    shares = np.r_[1 - depth * np.exp((1 - ages[:-1]) / scale), 1]
    return DelayCurve.through(ages, shares).over_rows(clock.row_days)


def _target(
    clicks: Clicks,
    clock: Clock,
    distribution: DelayDistribution,
    encoder: Encoder,
    downloaded: Mapping[str, tuple[Ints, Ints]],
) -> Target:
    if distribution.curve is None:
        return Target.of(clicks.conversions, clicks.trials)
    age = clock.age(clicks)
    # A day that later downloads leave out stays as young as it last was.
    for platform, (day, seen) in downloaded.items():
        frozen = np.minimum(age, np.interp(clicks.day, day, seen) - clicks.day)
        age = np.where(
            (clicks.day <= day[-1]) & on_platform(clicks, encoder, platform), frozen, age
        )
    return Target.of(clicks.conversions, clicks.trials, distribution.share(clicks, age, encoder))


def _last_downloads(downloads: Sequence[Download]) -> tuple[Ints, Ints]:
    """Each day, and the day on which it was last downloaded."""
    last = {int(day): one.made for one in downloads for day in one.day}
    days = sorted(last)
    return np.array(days, int), np.array([last[day] for day in days], int)


def _declared(points: Sequence[tuple[float, float]], clock: Clock) -> DelayCurve:
    """Straight lines through the points, up to all conversions at the window's end."""
    if points[-1][0] > clock.window or (points[-1][0] == clock.window and points[-1][1] < 1):
        raise InputError("[delay] arrived must reach 1 by the end of [log] window.")
    inside = [point for point in points if point[0] < clock.window]
    ages, shares = np.array([(0.0, 0.0), *inside, (clock.window, 1.0)]).T
    if not clock.dated_clicks:
        edges = np.unique(np.r_[ages[1:], np.geomspace(ages[1], clock.window, 40)])
        return DelayCurve.through(edges, np.interp(edges, ages, shares))
    # A dated row's age counts from its midnight, but its clicks fall all through the day.
    edges = np.arange(1, np.ceil(clock.window) + 2)
    hours = (np.arange(24) + 0.5) / 24
    return DelayCurve.through(edges, np.interp(edges[:, None] - hours, ages, shares).mean(axis=1))


def _sound_and_broken(
    downloads: Sequence[Download], clock: Clock
) -> tuple[list[Download], list[Download]]:
    """Lag explains a download's shortfall against the latest, unless it has no conversions at all,
    or lacks those that an earlier download had, or those of days whose window had closed."""
    latest = {d: n for one in downloads for d, n in zip(one.day, one.conversions, strict=True)}
    sound, broken, earlier = list[Download](), list[Download](), dict[int, float]()
    for one in downloads:
        final, before = (np.array([n.get(d, 0.0) for d in one.day]) for n in (latest, earlier))
        closed = one.made - one.day > clock.window + clock.row_days
        least = np.where(closed | ~one.conversions.any(), final, np.minimum(before, final))
        lacking = np.maximum(least - one.conversions, 0).sum()
        if lacking > max(_MOST_LACKING * least.sum(), _LEAST_COMPARED):
            broken.append(one)
        else:
            sound.append(one)
            earlier.update(zip(one.day, one.conversions, strict=True))
    return sound, broken


def _from_downloads(platforms: Iterable[list[Download]], clock: Clock) -> DelayDistribution | None:
    spans = np.concatenate([np.zeros((0, 4)), *map(_spans, platforms)])
    if not len(spans) or spans[spans[:, 1] == 0, 3].sum() < _LEAST_COMPARED:
        return None
    _, start, end, gained = spans.T
    masses = masses_between(spans, int(min(end.max(), np.ceil(clock.window) + clock.row_days)))
    ages = np.arange(len(masses)) + 1.0
    late = max(float(gained[start > 0].sum()), 1.0)
    error = float(np.hypot(_DOWNLOADS_ERROR, late**-0.5))
    return DelayDistribution(DelayCurve.through(ages, np.cumsum(masses)), relative_error=error)


def _spans(downloads: Sequence[Download]) -> Floats:
    """Rows of day, age before, age after and conversions gained, for days downloaded again."""
    sightings: dict[int, list[tuple[float, float, float]]] = {}
    for one in downloads:
        for day, trials, conversions in zip(one.day, one.trials, one.conversions, strict=True):
            sightings.setdefault(day, []).append((one.made - day, trials, conversions))
    spans = []
    for day, seen in sightings.items():
        age, trials, conversions = np.array(seen).T
        # Far fewer trials mean a day caught half-way, or another set of campaigns.
        alike = np.abs(trials - trials[-1]) < 0.1 * trials[-1]
        if alike.sum() > 1:
            age, gained = age[alike], np.diff(conversions[alike], prepend=0)
            spans.append(np.c_[np.full(len(age), day), np.r_[0, age[:-1]], age, gained])
    return np.concatenate(spans) if spans else np.zeros((0, 4))

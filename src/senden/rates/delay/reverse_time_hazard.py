"""The delay distribution from conversion times: piecewise, with proportional reverse-time hazards.

Delays are right-truncated: a conversion is known only if its delay is below its click's age. With
time reversed, it is at risk from that age down to its delay, which is ordinary late entry (Lagakos,
Barraj and De Gruttola 1988). Each row's hazard ratio is fitted by the mixed model, as a Poisson
regression of events on exposure, in turn with the baseline hazard. `cohorts` then fits the
baseline jointly with the rate, and lets both change over time.
"""

from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Self

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden._support.threads import in_threads
from senden.data.events.clicks import Clicks, Rows
from senden.data.events.clock import FOREVER, Clock
from senden.data.features.dataset import Dataset
from senden.data.link import Link
from senden.data.partitions import Partitions
from senden.rates.censored_likelihood import Target
from senden.rates.delay.cohorts import follow_cohorts
from senden.rates.delay.converted import (
    Converted,
    conversions_of,
    delay_fitters,
    ratios_at,
    spread,
    young_rows,
)
from senden.rates.delay.distribution import DelayCurve, DelayDistribution
from senden.rates.delay.reporting import reporting_of
from senden.rates.delay.triangle import Triangle, day_of, triangle_of
from senden.rates.glmm.fit import LOOSE
from senden.rates.glmm.posterior import Posterior
from senden.rates.glmm.random_effects import Features
from senden.rates.level.fit import LagPrior

_FIRST_EDGE, _GROWTH = 1 / 720, 1.25
"""The first bin ends at 2 minutes, and each edge is so many times the one before. Finer bins
follow the distribution more closely, with fewer conversions to estimate each hazard."""
_CROWDED, _LEAST_TO_CUT = 0.125, 100
"""A bin with more than this share of the conversions is split, in a log with at least so many.
Lower values resolve more steps, and split more bins by chance."""
_TAIL_PRIOR_COUNT = 10.0
"""The tail's extrapolation counts as so many conversions at risk: more is steadier, but slower
to follow a tail that is no power law."""
_TAIL_RELATIVE_ERROR = 0.6
"""The relative standard error of the extrapolated tail, beyond the oldest click's age."""
_STAGES = (1 / 32, 1 / 6)
"""Where the later stages begin, as shares of the window. Each stage costs one mixed model."""
_TAIL_POWERS = np.arange(1.25, 6, 0.25)
"""The grid over which the exponent of the tail's density is averaged."""

Stage = tuple[int, int]
"""Its first bin, and the one after its last."""


def _edges(rows: Partitions[Converted], clock: Clock) -> Floats:
    """Bins widen with age, but a crowded one is cut up: a free trial's end is a sharp step."""
    first = 1.0 if clock.dated_conversions else min(_FIRST_EDGE, clock.horizon / 8)
    last = np.ceil(clock.horizon - 1e-9) if clock.dated_conversions else clock.horizon
    edges = np.geomspace(first, last, int(np.ceil(np.log(last / first) / np.log(_GROWTH))) + 1)
    edges = np.unique(edges.round()) if clock.dated_conversions else edges
    steps = np.arange(0, last, 1 if clock.dated_conversions else 1 / 24)
    arrived = np.r_[0, np.cumsum(rows.total(_by_step, steps))]
    if arrived[-1] < _LEAST_TO_CUT:
        return edges
    steps, arrived = np.r_[steps, last], arrived / arrived[-1]
    crowded = np.diff(np.interp(edges, steps, arrived), prepend=0) > _CROWDED
    crossings = arrived.searchsorted(np.arange(_CROWDED / 4, 1, _CROWDED / 2))
    cuts = steps[np.r_[crossings - 1, crossings]]
    return np.union1d(edges, cuts[crowded[edges.searchsorted(cuts)] & (cuts > 1)])


def _by_step(rows: Converted, steps: Floats) -> Floats:
    return sum_by(steps.searchsorted(rows.delay, "right") - 1, None, len(steps))


class TimedCurve:
    """Learned from conversion times. Holds the fit, so that a later view starts warm."""

    def __init__(self, data: Dataset) -> None:
        self._features = data.encoder.features
        self.converted = conversions_of(data)
        self.happened = self.converted
        """The same, with a time imputed for each that waited for an upload."""
        self._edges = _edges(self.converted, data.clock)
        stages = {int(self._edges.searchsorted(s * self._edges[-1])) + 1 for s in _STAGES}
        later = tuple(sorted(at for at in stages if 1 < at < len(self._edges)))
        self._curve = DelayCurve(self._edges, np.zeros(len(self._edges)), later)
        self._stages = list(pairwise([0, *later, len(self._edges)]))
        self._fitters = delay_fitters(self.converted, data, Link.LOG, len(self._stages))
        self.delay_distribution = DelayDistribution(self._curve)
        self._last: tuple[Dataset, Partitions[Target]] | None = None
        """The view that it was prepared for, and that view's targets."""

    @property
    def lag_prior(self) -> LagPrior:
        return LagPrior(self.delay_distribution.relative_error)

    def prepared(self, data: Dataset) -> Self:
        """The curve of this view. No learner's fit affects it, so it may be learned beside the
        fit of an earlier view, whose own curve stays as it is."""
        if self._last and self._last[0] is data:
            return self
        later = copy(self)
        later._learn(data)
        later._last = data, later.targets(data)
        return later

    def _learn(self, data: Dataset) -> None:
        assert data.encoder.calendar is not None
        first_day = data.encoder.calendar.first_day
        triangle = triangle_of(data.parts, data.clock, first_day)
        reporting = reporting_of(triangle)
        silence, withheld = reporting.watermark(data.parts), reporting.uploads.withheld
        self.happened = self.converted
        if reporting.uploads.backlog.any():
            self.happened = self.converted.transform(reporting.imputed)
        # Clicks from before a launch are often the only ones old enough to show a tail.
        launch = triangle.first_day + reporting.launch - (not reporting.launch)
        rows = self.happened.lazily(_from_day, launch) if launch > first_day else self.happened
        if silence:
            triangle = triangle_of(data.parts, data.clock.at(silence.since), first_day)
        triangle = triangle.since(launch)
        triangle = replace(triangle, counts=rows.total(_counts, triangle))
        steady = replace(self._fit(rows, triangle.clock), silence=silence, withheld=withheld)
        distribution = follow_cohorts(steady, triangle, rows, self._features)
        guessed = _TAIL_RELATIVE_ERROR * triangle.share_guessed(self._curve)
        self.delay_distribution = replace(
            distribution, relative_error=float(np.hypot(distribution.relative_error, guessed))
        )

    def targets(self, data: Dataset) -> Partitions[Target]:
        if self._last and self._last[0] is data:
            return self._last[1]
        return data.parts.transform(_target, data.clock, self.delay_distribution, self._features)

    def notes(self, data: Dataset) -> list[str]:
        curve, calendar, notes = self.delay_distribution.curve, data.encoder.calendar, []
        assert curve is not None and calendar is not None
        span = data.clock.last_day + 1 - calendar.first_day
        if (unseen := 1 - curve.share(np.array([span]))[0]) >= 0.005:
            notes.append(
                f"The log spans {span} day{'s' * (span != 1)}, less than the window. The way "
                f"conversions tail off suggests that {unseen:.0%} come later than that, which is "
                "assumed."
            )
        gaps = (
            cohort.curve.share(curve.edges) - curve.share(curve.edges)
            for cohort in self.delay_distribution.earlier
        )
        if any(np.abs(gap).max() > 0.1 for gap in gaps):
            notes.append("Delays have changed over the log, so each period has its own curve.")
        if self.delay_distribution.withheld:
            notes.append("Conversions are recorded in a weekly rhythm, which is allowed for.")
        return notes

    def _fit(self, rows: Partitions[Converted], clock: Clock) -> DelayDistribution:
        bins = rows.transform(_bins, clock, self._edges)
        stages = range(len(self._stages))

        def fit_baseline() -> tuple[tuple[Partitions[Floats], ...], tuple[float, ...]]:
            scores, offsets, risks = zip(*in_threads(at_risk, stages), strict=True)
            hazards = _hazards(self._edges, *np.sum(risks, axis=0))
            self._curve = replace(self._curve, hazards=hazards)
            return scores, offsets

        def at_risk(at: int) -> tuple[Partitions[Floats], float, Floats]:
            scores = self._fitters[at].scores().transform(np.asarray)
            offset = _log_mean_ratio(scores)
            scores = scores.lazily(np.subtract, offset)
            return scores, offset, bins.total(_risk, scores, self._curve, self._stages[at])

        def fit_ratios(at: int) -> None:
            targets = bins.transform(_risk_target, scores[at], self._curve, self._stages[at])
            self._fitters[at].fit(targets, LOOSE)

        def model(at: int) -> Posterior:
            posterior = self._fitters[at].posterior()
            return replace(posterior, intercept=posterior.intercept - offsets[at])

        scores, offsets = fit_baseline()
        for _ in range(1 if self.delay_distribution.log_hazard_ratios else 2):
            list(in_threads(fit_ratios, stages))
            scores, offsets = fit_baseline()
        return DelayDistribution(self._curve, tuple(map(model, stages)))


def _log_mean_ratio(scores: Partitions[Floats]) -> float:
    """The log of the mean hazard ratio. It is divided out, or a stage that no click has reached
    would multiply the curve's tail by the mean of a vague prior."""
    total, rows = scores.total(_ratio_sums)
    return float(np.log(total / rows))


def _ratio_sums(scores: Floats) -> Floats:
    return np.array([np.exp(scores).sum(dtype=float), len(scores)])


def _counts(rows: Converted, triangle: Triangle) -> Floats:
    clock, known = triangle.clock, rows.converted_at < triangle.clock.as_of
    clicked = day_of(rows.time, rows.day, clock)[known]
    happened = day_of(rows.converted_at, rows.day + rows.days_late, clock)[known]
    return triangle.with_conversions(clicked, happened - clicked)


def _from_day(rows: Converted, day: int) -> Converted:
    return replace(rows, converted_at=np.where(rows.day < day, FOREVER, rows.converted_at))


def _bins(rows: Converted, clock: Clock, edges: Floats) -> Ints:
    """Each conversion's own bin, and the end of those observed, which is 0 if it is not known."""
    event_bin = np.minimum(edges.searchsorted(rows.delay, "right"), len(edges) - 1)
    observed = edges.searchsorted(clock.age(rows), "right") * (rows.converted_at < clock.as_of)
    return np.array([event_bin, observed])


def _spans(bins: Ints, stage: Stage) -> tuple[Ints, Ints, Ints]:
    """The conversions at risk in a stage, with their own bins and the ends of those observed."""
    event_bin, observed = bins[0], np.minimum(bins[1], stage[1])
    known = np.flatnonzero(np.maximum(event_bin, stage[0]) < observed)
    return known, event_bin[known], observed[known]


def _share_at_risk(hazard: Floats) -> Floats:
    """The expected share of its own bin for which a conversion was at risk."""
    hazard = np.clip(hazard, 1e-4, 50)
    share: Floats = 1 / hazard - 1 / np.expm1(hazard)
    return share


def _risk(bins: Ints, scores: Floats, curve: DelayCurve, stage: Stage) -> Floats:
    """By bin, the events and the conversions at risk."""
    known, event_bin, observed = _spans(bins, stage)
    hazard_ratios, size, inside = np.exp(scores[known]), len(curve.edges) + 1, event_bin >= stage[0]
    leaves = sum_by(np.maximum(event_bin + 1, stage[0]), hazard_ratios, size)
    through = np.cumsum(leaves - sum_by(observed, hazard_ratios, size))
    own = inside * hazard_ratios * _share_at_risk(hazard_ratios * curve.hazards[event_bin])
    within = sum_by(event_bin, own, size)
    return np.array([sum_by(event_bin, inside, size), np.maximum(through + within, 0)])[:, :-1]


def _risk_target(bins: Ints, scores: Floats, curve: DelayCurve, stage: Stage) -> Target:
    known, event_bin, observed = _spans(bins, stage)
    inside, remaining = event_bin >= stage[0], curve.remaining
    within = curve.hazards[event_bin] * _share_at_risk(
        np.exp(scores[known]) * curve.hazards[event_bin]
    )
    through = remaining[np.maximum(event_bin, stage[0] - 1)] - remaining[observed - 1]
    events, exposure = np.zeros(bins.shape)
    events[known] = inside & (event_bin > 0)
    exposure[known] = np.maximum(through, 0) + inside * within
    return Target.of(events, exposure)


def _hazards(edges: Floats, events: Floats, at_risk: Floats) -> Floats:
    """Where few conversions are old enough to tell, the density keeps falling as a power of age."""
    hazards = np.minimum(events / np.maximum(at_risk, 1e-9), 8.0)
    power = _tail_power(edges, events, at_risk)
    shape = np.r_[0, -np.diff(edges ** (1 - power))] / (power - 1)
    for at in range(max(int(at_risk.argmax()), 1) + 1, len(edges)):
        near = slice(max(at - 4, 1), at)
        weights = at_risk[near] + _TAIL_PRIOR_COUNT
        extrapolated = min(shape[at] * (weights @ hazards[near]) / (weights @ shape[near]), 0.15)
        hazards[at] = (events[at] + _TAIL_PRIOR_COUNT * extrapolated) / (
            at_risk[at] + _TAIL_PRIOR_COUNT
        )
    hazards[0] = 0
    return hazards


def _tail_power(edges: Floats, events: Floats, at_risk: Floats) -> float:
    """The exponent's posterior mean from the last five bins observed, plus about a half, because
    real delay distributions fall ever more steeply."""
    last = np.flatnonzero(at_risk[1:] > _TAIL_PRIOR_COUNT)[-5:] + 1
    seen = _TAIL_POWERS[:, None] - 0.49
    shapes = np.abs(edges[last - 1] ** (1 - seen) - edges[last] ** (1 - seen)) * at_risk[last]
    fit = np.log(shapes / shapes.sum(axis=1, keepdims=True)) @ events[last]
    posterior = np.exp(fit - fit.max() - ((_TAIL_POWERS - 2) / 0.75) ** 2 / 2)
    return float(posterior @ _TAIL_POWERS / posterior.sum())


def _target(
    clicks: Clicks, clock: Clock, distribution: DelayDistribution, features: Features
) -> Target:
    young, _ = young_rows(clicks, distribution.heard(clock))
    ratios = ratios_at(clicks, young, distribution.log_hazard_ratios, features)
    rows = Rows(clicks.time[young], clicks.day[young], {}, {})
    share = distribution.recorded(
        lambda seen: distribution.share_at(rows.day, seen.age(rows), ratios), clock
    )
    return Target.of(clicks.conversions, clicks.trials, spread(share, young, len(clicks)))

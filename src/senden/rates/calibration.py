"""Platt and isotonic maps, fitted on held-out predictions and kept only where they help."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from senden._support.arrays import Floats, sum_by
from senden.data.link import Link
from senden.rates.metrics import BIN_SCORES, Tally, equal_groups

_LEAST_CONVERSIONS = 100
"""With fewer in the held-out rows, a map's own error exceeds what it could correct."""
_LEAST_GAIN = 5.0
"""Log likelihood that a map must gain on each half of the rows when fitted to the other."""
_LEAST_SHARE = 0.002
"""The same, per conversion: on a large log, even a useless gain is beyond chance."""


@dataclass(frozen=True)
class Calibration:
    """Adds to each score a shift that is linear between knots and constant beyond them.

    A fitted map is evidence about what the model did not know, so it says little about a row that
    is well measured. A row with less than the typical posterior variance gets that fraction of its
    shift, and no row moves by more than its own standard deviation, which is well inside its
    interval. For one row the map is strictly increasing, so it keeps its bounds in order.
    """

    method: Literal["none", "platt", "isotonic", "odds"] = "none"
    knots: Floats = field(default_factory=lambda: np.zeros(1))
    shifts: Floats = field(default_factory=lambda: np.zeros(1))
    spread: float = 0.0
    """The standard deviation of the scores that the map was fitted to."""
    typical_variance: float | None = None
    """Without one, every row gets its whole shift: `odds` is a change of scale and no estimate,
    and models stored by 0.2.0 keep their rates."""

    def curve(self, scores: Floats) -> Floats:
        """The map as it was fitted, with every shift whole."""
        return scores + np.interp(scores, self.knots, self.shifts)

    def apply(self, scores: Floats, variance: Floats) -> Floats:
        """`variance` is the posterior variance of each row's score."""
        if self.method == "none":
            return scores
        if self.typical_variance is None:
            return self.curve(scores)
        weight, limit = np.minimum(variance / self.typical_variance, 1), np.sqrt(variance)
        shift: Floats = np.clip(weight * (self.curve(scores) - scores), -limit, limit)
        return scores + shift


@dataclass(frozen=True)
class Binned:
    link: Link
    scores: Floats
    conversions: Floats
    exposure: Floats

    @classmethod
    def of(cls, link: Link, counts: Tally, half: slice = slice(None)) -> "Binned":
        conversions, exposure = counts.conversions[half].sum(0), counts.exposure[half].sum(0)
        used = exposure > 0
        used[[0, -1]] = False  # the end bins hold every score beyond them, however far
        return cls(link, BIN_SCORES[used], conversions[used], exposure[used])

    @property
    def spread(self) -> float:
        return float(np.sqrt(np.cov(self.scores, aweights=self.exposure, ddof=0)))

    def expected(self, scores: Floats) -> Floats:
        return self.exposure * self.link.rate(scores)

    def level(self, scores: Floats, total: float) -> float:
        """The shift with which `scores` predict `total` conversions."""
        shift = 0.0
        for _ in range(25):
            shift += float(np.log(total / self.expected(scores + shift).sum()))
        return shift

    def likelihood(self, calibration: Calibration) -> float:
        """At the best overall level, so that only the map's shape is judged."""
        scores = calibration.curve(self.scores)
        rate = self.link.rate(scores + self.level(scores, self.conversions.sum()))
        if self.link is Link.LOG:
            return float(self.conversions @ np.log(rate) - self.exposure @ rate)
        failures = np.maximum(self.exposure - self.conversions, 0)
        return float(self.conversions @ np.log(rate) + failures @ np.log1p(-rate))


def platt(bins: Binned) -> Calibration:
    """A straight line in the score (Platt 1999), by Newton's method."""
    centre = bins.exposure @ bins.scores / bins.exposure.sum()
    design = np.stack([np.ones(len(bins.scores)), bins.scores - centre], axis=1)
    line = np.array([bins.level(bins.scores, bins.conversions.sum()), 0])
    for _ in range(25):
        scores = bins.scores + design @ line
        expected = bins.expected(scores)
        weight = expected * (1 - bins.link.rate(scores) * (bins.link is Link.LOGIT))
        curvature = design.T * weight @ design + np.diag([1e-9, 1.0])
        slope = design.T @ (bins.conversions - expected) - np.array([0, line[1]])
        line += np.clip(np.linalg.solve(curvature, slope), -0.5, 0.5)
    ends = bins.scores[[0, -1]]
    return Calibration("platt", ends, line[0] + max(line[1], -0.9) * (ends - centre))


def isotonic(bins: Binned) -> Calibration:
    """The best rising rates for groups of scores, blended with the scores to rise strictly."""
    conversions, expected, exposure, knots = _grouped(bins)
    # Two conversions' worth of trust in the prediction keeps an empty group's rate above 0.
    ratio = (conversions + 2) / (expected + 2)
    rising = _pool_adjacent_violators(bins.link.rate(knots) * ratio, exposure)
    rates = np.minimum(rising, 1 - 1e-6) if bins.link is Link.LOGIT else rising
    return Calibration("isotonic", knots, 0.95 * (bins.link.score(rates) - knots))


def _pool_adjacent_violators(values: Floats, weights: Floats) -> Floats:
    """The rising sequence that is nearest to `values` in weighted least squares."""
    pools: list[Floats] = []
    for pool in np.c_[values * weights, weights, np.ones(len(values))]:
        pools.append(pool)
        while pools[1:] and pools[-2][0] / pools[-2][1] > pools[-1][0] / pools[-1][1]:
            pools.append(pools.pop() + pools.pop())
    total, weight, count = np.array(pools).T
    return np.repeat(total / weight, count.astype(int))


def _grouped(bins: Binned) -> Floats:
    """Conversions, their expectation, exposure and mean score of up to 20 groups of scores."""
    expected = bins.expected(bins.scores + bins.level(bins.scores, bins.conversions.sum()))
    mass = expected / expected.sum() + bins.exposure / bins.exposure.sum()
    group = equal_groups(mass, 20)
    columns = bins.conversions, bins.expected(bins.scores), bins.exposure
    sums = np.array([sum_by(group, c, 20) for c in (*columns, bins.exposure * bins.scores)])
    sums = sums[:, sums[2] > 0]
    sums[3] /= sums[2]
    return sums


def choose_calibration(link: Link, counts: Tally, dispersion: float = 1.0) -> Calibration:
    """The map that helps most on both halves of the held-out rows, if any does."""
    halves = [Binned.of(link, counts, slice(at, at + 1)) for at in (0, 1)]
    if min(half.conversions.sum() for half in halves) < _LEAST_CONVERSIONS / 2:
        return Calibration()
    whole = Binned.of(link, counts)
    needed = max(_LEAST_GAIN * dispersion, _LEAST_SHARE * whole.conversions.sum() / 2)
    conversions, expected, _, _ = _grouped(whole)
    expected *= conversions.sum() / expected.sum()
    if ((conversions - expected) ** 2 / expected).sum() - len(expected) < 4 * needed:
        return Calibration()

    def gain(method: Callable[[Binned], Calibration]) -> float:
        pairs = zip(halves, halves[::-1], strict=True)
        return min(b.likelihood(method(a)) - b.likelihood(Calibration()) for a, b in pairs)

    best, method = max(((gain(m), m) for m in (platt, isotonic)), key=lambda pair: pair[0])
    return replace(method(whole), spread=whole.spread) if best > needed else Calibration()


def dispersion_between(conversions: Floats, expected: Floats) -> float:
    """How much further than by chance ads miss their predictions, at the best overall level.

    An ad's clicks all miss together, so a few large ads are a few witnesses, not thousands.
    """
    expected = expected * conversions.sum() / expected.sum()
    return float(((conversions - expected) ** 2).sum() / expected.sum())


def anchored(
    calibration: Calibration,
    bins: Binned,
    typical_variance: float,
    predicted: Callable[[Calibration], float],
) -> Calibration:
    """The map for the refitted model: the same shape, at the level that keeps its predicted total.

    `bins`, `typical_variance` and the total that is `predicted` under a map are those of the
    held-out rows after the refit, which has already learned whatever change of level they brought.
    Where it also spreads them far wider, they were all new, and say nothing about known ads.
    """
    if not bins.exposure.any() or calibration.spread < 0.7 * bins.spread:
        return Calibration()
    total = predicted(Calibration())

    def moved(level: float) -> Calibration:
        shifts = calibration.shifts + level
        return replace(calibration, shifts=shifts, typical_variance=typical_variance)

    # At one end no shift is above 0 and at the other none is below, so the root lies between.
    ends = -calibration.shifts.max() - 0.1, -calibration.shifts.min() + 0.1
    return moved(_root(lambda level: predicted(moved(level)) - total, *ends))


def _root(function: Callable[[float], float], a: float, b: float) -> float:
    """Between two points whose values differ in sign, to 1e-4, by the Illinois method."""
    at_a, at_b = function(a), function(b)
    while abs(b - a) > 1e-4 and at_a * at_b < 0:
        between = b - at_b * (b - a) / (at_b - at_a)
        value = function(between)
        a, at_a = (b, at_b) if value * at_b < 0 else (a, at_a / 2)
        b, at_b = between, value
    return b if at_a else a

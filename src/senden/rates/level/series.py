"""The posterior over steps, pulses and lag curves for one series of daily conversions.

Given the variances, one more event is a rank-one update of the covariance, so all candidates are
scored at once. Events are added greedily while the best one raises the posterior. The result is
then averaged over the next event or, if the latest one is recent, over every alternative to it.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden.rates.level import evidence

_PULSE_ODDS = {length: 0.006 * length**-1.5 for length in (1, 2, 3, 4, 5, 6, 7, 10, 14)}
"""By length in dates, the prior odds that a pulse starts on a given date. The longer a change has
lasted, the less likely it is to end tomorrow."""
AHEAD = max(_PULSE_ODDS) + 1
"""So many dates after the last, every pulse has ended."""
_STEP_ODDS = 0.004
"""For each day. Higher odds follow a real step sooner, and chase more runs of luck."""
_SIZES = ((0.6, 0.95), (2.0, 0.05))
"""The standard deviations of an event's log size, with their shares. The second is for outages."""
_OUTLIER_ODDS = 0.005
"""Added for a pulse of one date and of the larger size, as real reports have them far more often
than large steps. More makes a large step take longer to be believed."""
_LEVEL_VARIANCE, _WEEKDAY_SD = 4.0, 0.1
_MOST_EVENTS = 6
_FEW = 3
"""Conversions that are too few to say much about a day's rate."""
_RECENT = 14
"""An event that began within so many dates may yet turn out to be lag, a pulse or nothing."""
_MOST_UPSIDE = 0.5
"""In the mean rate, no hypothesis counts as more than this above the mean log rate, or an unlikely
large rise would dominate it."""
_THINNING = 5
_NEGLIGIBLE = 14.0
"""Hypotheses this many nats behind the best are left out of the averages."""


@dataclass(frozen=True)
class SeriesPrior:
    dates: int
    """Events are sought in so many of the latest dates. Time grows with the square of this."""
    pulses: float
    """A factor on the prior odds of pulses."""
    drifts: tuple[tuple[float, float], ...]
    """The walk's standard deviations for one day, with their prior probabilities."""
    noises: tuple[float, ...]
    """The equally likely standard deviations of the daily noise."""
    keeps_walk: bool = False
    """Whether the walk is part of the posterior's `effect`, for want of a model to fit it again."""


@dataclass(frozen=True)
class Series:
    day: Ints
    row_days: int
    observed: Floats
    expected: Floats
    dispersion: float
    error: Floats
    """The variance of the log of `expected`."""
    known: Floats
    """Dates by effects with standard normal coefficients, which are estimated."""
    nuisance: Floats
    """Dates by further such effects, which are only allowed for."""
    lags: Floats
    """Lag curves by dates: the log of the factor on `expected`."""
    lag_prior: Floats


@dataclass(frozen=True)
class Found:
    """An event of the most probable model. Dates are positions in the series."""

    start: int
    end: int | None
    """The first date after it; None while it lasts."""
    size: float
    probability: float
    """Of an event in its direction that also lasts, or else began within three dates."""


@dataclass(frozen=True)
class SeriesPosterior:
    effect: Floats
    """The mean sum of the steps and pulses, on the series' dates and `AHEAD` more."""
    known: Floats
    known_covariance: Floats
    lag_weights: Floats
    level: Floats
    """The random walk, steps and pulses, in the log of the mean count over `expected`."""
    added_variance: float
    """Of the next date's level, beyond that of a plain random walk."""
    mean_correction: float
    """What that variance adds to the log of the mean rate."""
    log_odds: float
    """Of the likeliest event against none or, if more, of a kept walk against the calmest."""
    found: tuple[Found, ...] = ()


@dataclass(frozen=True)
class _Candidates:
    """Events on the dates from `start` to before `end`. The first is empty: no event."""

    start: Ints
    end: Ints
    variance: Floats
    log_odds: Floats


@lru_cache(maxsize=64)
def _candidates(dates: int, prior: SeriesPrior, row_days: int) -> _Candidates:
    starts = np.arange(max(dates - prior.dates, 1), dates)
    lengths = {dates + AHEAD: _STEP_ODDS * row_days}
    lengths |= {n: prior.pulses * odds for n, odds in _PULSE_ODDS.items() if n * row_days <= 31}
    kinds = [
        (n, sd**2, odds * share) for (n, odds), (sd, share) in product(lengths.items(), _SIZES)
    ]
    kinds.append((1, _SIZES[-1][0] ** 2, _OUTLIER_ODDS))
    length, variance, odds = np.repeat(kinds, len(starts), axis=0).T
    start = np.tile(starts, len(kinds))
    end = np.minimum(start + length.astype(int), dates + AHEAD)
    return _Candidates(np.r_[0, start], np.r_[0, end], np.r_[1, variance], np.r_[0, np.log(odds)])


@lru_cache
def _variances(prior: SeriesPrior) -> Floats:
    """Rows of the walk's variances, the noise's, and their log prior probabilities."""
    pairs = product(prior.drifts, prior.noises)
    return np.array([(sd**2, noise**2, np.log(p)) for (sd, p), noise in pairs]).T.copy()


def _cumulated(values: Floats) -> Floats:
    """Sums of the first 0, 1, 2, ... entries along the last axis."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    values.cumsum(axis=-1, out=sums[..., 1:])
    return sums


class _Hypotheses:
    """Every variance, lag curve and further event, given some settled events."""

    def __init__(self, series: Series, prior: SeriesPrior, about: Floats, settled: list[int]):
        """The likelihood is linearised `about` these log ratios of the mean to `expected`."""
        dates = len(series.day)
        self.events = events = _candidates(dates, prior, series.row_days)
        # Linearised far below a large count, the likelihood would put no bound on an effect.
        least = (series.observed - _FEW * series.dispersion) / (3 * series.expected)
        about = np.maximum(about, np.log(np.maximum(least, 1e-300)))
        mean = series.expected * np.exp(about)
        self._working = about + series.observed / mean - 1
        self._sampling = series.dispersion / mean
        self._settled = np.zeros((dates + AHEAD, len(settled)))
        for at, event in enumerate(settled):
            self._settled[events.start[event] : events.end[event], at] = (
                events.variance[event] ** 0.5
            )
        self._known, self._row_days = series.known, series.row_days

        self._drift, noise, log_prior = _variances(prior)
        self._time = (series.day - series.day[0]).astype(float)
        weekdays = np.arange(7 * (series.row_days == 1))[:, None] == series.day % 7
        others = self._settled[:dates].T, series.known.T, series.nuisance.T, _WEEKDAY_SD * weekdays
        effects = np.concatenate([np.full((1, dates), _LEVEL_VARIANCE**0.5), *others])
        noise = self._sampling + series.error + noise[:, None]
        self._precision, log_det = evidence.precisions(
            self._time, self._drift, noise, np.ascontiguousarray(effects)
        )

        self._residuals = self._working - series.lags
        solved = self._residuals @ self._precision
        misfit = (solved * self._residuals).sum(-1) + log_det[:, None]
        plain = log_prior[:, None] + np.log(series.lag_prior) - misfit / 2
        self._plain = plain = plain - plain.max()
        spans = events.start, np.minimum(events.end, dates)
        self._size_variance = evidence.size_variances(self._precision, *spans, events.variance)
        occam = events.log_odds + np.log(self._size_variance / events.variance) / 2
        self._terms = _cumulated(solved), *spans, self._size_variance, occam
        self._best = plain + evidence.best_events(self._terms)
        self.log_odds = float(self._best.max())
        if prior.keeps_walk:
            calm = self._drift == self._drift.min()
            self.log_odds = max(self.log_odds, float(plain[~calm].max() - plain[calm].max()))

    @cached_property
    def _least(self) -> Floats:
        """By variances and lag curves, the log odds below which an event is negligible."""
        best = np.maximum(self._best, self._plain)
        least = best.max() - _NEGLIGIBLE
        return np.where(best > least, least - self._plain, np.inf)

    @cached_property
    def _weights(self) -> tuple[Floats, Floats, float]:
        """`evidence.weight_sums` as probabilities, and the total that they were divided by."""
        by_lag, by_event = evidence.weight_sums(self._terms, self._least)
        total = float(by_lag.sum())
        return by_lag / total, by_event / total, total

    def likeliest(self) -> int:
        """The event with the most posterior probability; 0 for none."""
        return int(self._weights[1][0].sum(axis=0).argmax())

    def next_variance(self) -> tuple[Floats, Floats]:
        """By variances: the dates' weights in the next level, and its variance, with no event."""
        dates = len(self._time)
        settled = self._settled[: dates + 1] @ self._settled[dates] + _LEVEL_VARIANCE
        time = np.append(self._time, self._time[-1] + self._row_days)
        covariance = self._drift[:, None] * time + settled
        gains = np.einsum("gij,gj->gi", self._precision, covariance[:, :-1])
        return gains, covariance[:, -1] - (gains * covariance[:, :-1]).sum(-1)

    def found(self, event: int) -> Found:
        events, (weight, moves, rises) = self.events, self._weights[1].sum(axis=1)
        lasts = events.end >= len(self._time)
        near = np.abs(events.start - events.start[event]) <= 3
        alike, size = lasts if lasts[event] else near & ~lasts, float(moves[event] / weight[event])
        alike[0] = False
        return Found(
            int(events.start[event]),
            None if lasts[event] else int(events.end[event]),
            size,
            float((rises if size > 0 else weight - rises) @ alike),
        )

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        """By variances, and weighted by their probability: the further event's effect, and the
        precision times the residuals that it and the lag leave."""
        (weights, (_, moves, _), _), dates = self._weights, len(self._time)
        width = dates + AHEAD + 1
        first = np.arange(len(moves))[:, None] * width
        changes = sum_by((first + self.events.start).ravel(), moves.ravel(), len(moves) * width)
        changes -= sum_by((first + self.events.end).ravel(), moves.ravel(), len(moves) * width)
        effect = changes.reshape(-1, width).cumsum(axis=1)[:, :-1]
        left = weights @ self._residuals - effect[:, :dates]
        return effect, np.einsum("gij,gj->gi", self._precision, left)

    def fitted(self) -> Floats:
        """The log of the mean count over `expected`, daily noise included."""
        solved: Floats = self._means[1].sum(axis=0)
        return self._working - self._sampling * solved

    def averaged(self, walk_variance: Floats) -> SeriesPosterior:
        """`walk_variance` is `next_variance`'s, from the hypotheses with no settled event."""
        (weights, (_, moves, _), total), (effect, by_grid) = self._weights, self._means
        dates, solved = len(self._time), by_grid.sum(axis=0)
        gains, variance = self.next_variance()
        sums, start, end = _cumulated(gains), self.events.start, self.events.end
        lever = (end > dates) - (sums.take(np.minimum(end, dates), 1) - sums.take(start, 1))
        plain = gains @ self._residuals.T
        plain -= np.vdot(weights, plain) + np.vdot(moves, lever)
        added = (variance - walk_variance)[:, None] + self._size_variance * lever**2
        moments = evidence.next_level_sums(
            self._terms, self._least, plain, lever, added, _MOST_UPSIDE
        )
        added_variance, mean_rate = moments.sum(axis=1) / total
        known, precision = self._known, np.tensordot(weights.sum(axis=1), self._precision, 1)
        events = effect.sum(axis=0) + self._settled @ (solved @ self._settled[:dates])
        walk = np.minimum.outer(self._time, self._time) @ (self._drift @ by_grid)
        return SeriesPosterior(
            events,
            solved @ known,
            np.eye(known.shape[1]) - known.T @ precision @ known,
            weights.sum(axis=0),
            events[:dates] + walk + _LEVEL_VARIANCE * solved.sum(),
            max(float(added_variance), 0.0),
            float(np.log(mean_rate)),
            self.log_odds,
        )


def _log_ratios(series: Series) -> Floats:
    """With a few conversions added to both sides, so that a day without any has a finite log."""
    few = _FEW * series.dispersion
    overall = (series.observed.sum() + few) / (series.expected.sum() + few)
    ratios: Floats = np.log((series.observed + few) / (series.expected + few / overall))
    return ratios


def posterior_if_likely(
    series: Series, prior: SeriesPrior, least_log_odds: float
) -> SeriesPosterior | None:
    """None if the likeliest event has lower odds against none, which is far quicker to tell."""
    first = _first_look(series, prior)
    return None if first.log_odds < least_log_odds else _refined(series, prior, first)


def posterior_of(series: Series, prior: SeriesPrior) -> SeriesPosterior:
    return _refined(series, prior, _first_look(series, prior))


def _first_look(series: Series, prior: SeriesPrior) -> _Hypotheses:
    """A few lag curves are enough to find where to linearise."""
    coarse = _THINNING * np.array(series.lag_prior[::_THINNING], float)
    coarse[0] = series.lag_prior[0]
    thinned = replace(series, lags=series.lags[::_THINNING], lag_prior=coarse)
    return _Hypotheses(thinned, prior, _log_ratios(series), [])


def _refined(series: Series, prior: SeriesPrior, first: _Hypotheses) -> SeriesPosterior:
    about = _log_ratios(series)
    about += (first.fitted() - about).clip(-1, 1)
    plain = last = _Hypotheses(series, prior, about, [])
    found: dict[int, Found] = {}
    while (best := last.likeliest()) and best not in found:
        found[best] = last.found(best)
        last = _Hypotheses(series, prior, about, list(found))
        if len(found) == _MOST_EVENTS:
            break
    latest = max(found, key=lambda event: found[event].start, default=0)
    if latest and found[latest].start >= len(series.day) - _RECENT:
        others = [event for event in found if event != latest]
        last = _Hypotheses(series, prior, about, others) if others else plain
    posterior = last.averaged(plain.next_variance()[1])
    if prior.keeps_walk:
        walk = posterior.level - posterior.effect[:-AHEAD]
        posterior = replace(
            posterior, effect=posterior.effect + np.pad(walk - walk[0], (0, AHEAD), "edge")
        )
    events = sorted(found.values(), key=lambda event: event.start)
    return replace(posterior, log_odds=plain.log_odds, found=tuple(events))

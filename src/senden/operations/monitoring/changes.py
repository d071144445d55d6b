"""Lasting changes of the rate, from the level model's posterior for the log as it now stands.

A model that is retrained every day soon expects a fault. So it gives only the rows' rates relative
to each other, as on one and the same day. Each advertiser, campaign and context label is a series
against the rest of the account. The clearest change is set aside in turn, and the account comes
last, so that one fault gives one alert.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from senden._support.arrays import Floats, Ints, sum_by
from senden.operations.monitoring import words
from senden.operations.monitoring.results import WHOLE
from senden.operations.monitoring.scored import Scored, Watch, days_to_fill, fills_in
from senden.operations.monitoring.timeline import REFERENCE_DAYS, Timeline
from senden.rates.delay.reported import unknown_lag
from senden.rates.level.fit import ACCOUNT, CAMPAIGN
from senden.rates.level.series import Series, SeriesPosterior, posterior_if_likely, posterior_of

DEAD, _OUTAGE_ODDS, _ORDINARY_SD = 0.15, 0.004, 0.25
"""A dead tag keeps at most this share of its conversions, and starts on a given day with these
odds. Its rival is a rate that has moved by about so much."""
_LEAST_DATES, _LEAST_CONVERSIONS, _AD_PRIOR_COUNT = 4, 20, 2.0
_MOST_LABELS, _MOST_SERIES, _MOST_CHANGES = 200, 40, 5
_EVENT_SD, _SEGMENT_LAG_ERROR, _VAGUE_CURVE = 0.7, 0.4, 0.25
"""Of a calendar event's log effect; of a segment's share still to come, given the account's; and
the relative error from which a report's curve has all others as rivals."""


@dataclass(frozen=True)
class Change:
    first_day: int
    factor: float
    probability: float
    observed: float
    expected: float
    """Both since the first day. The expected are at the rate before it."""
    dead: bool = False
    segment: str = WHOLE


def changes_of(watch: Watch, least: float, floor: float) -> tuple[list[Change], Floats]:
    """Segments' changes of at least this probability, beyond `floor` or its inverse, and the
    account's if it is likely. Also the factor by which lag lowers what the last 1, 2, ... dates
    should show."""
    scorer, found = watch.scorer, list[Change]()
    observed, expected = watch.parts.total(_by_ad, watch.timeline, watch.ad_count)
    overall = (observed.sum() + 1) / (expected.sum() + 1)
    weights = (observed + _AD_PRIOR_COUNT) / (expected + _AD_PRIOR_COUNT / overall)
    while len(found) < _MOST_CHANGES and (moved := [*_segments(watch, weights, least, floor)]):
        _, change, others = max(moved, key=lambda entry: entry[0])
        found, weights = [*found, change], weights * others

    day, table = _table(watch, weights, np.zeros(watch.ad_count, np.intp), 1)
    if len(day) < _LEAST_DATES:
        return found, np.ones(1)
    lag, clock = scorer.delay_distribution, watch.timeline.clock
    series = _series(watch, day, table[:, 0], lag.relative_error)
    if fills_in(scorer) and (lag.curve is None or lag.relative_error > _VAGUE_CURVE):
        shares = np.asarray(unknown_lag(clock, REFERENCE_DAYS).shares)
        lags = shares.take(clock.last_day - day, 1, mode="clip") * table[2] / table[1]
        odds = np.r_[len(lags), np.ones(len(lags))]
        series = replace(series, lags=np.r_[series.lags, np.log(lags)], lag_prior=odds)
    posterior = posterior_of(series, ACCOUNT)
    lagged = replace(series, expected=series.expected * np.exp(posterior.lag_weights @ series.lags))
    lag_factors = lagged.expected[::-1].cumsum() / series.expected[::-1].cumsum()
    return found + _lasting(watch, lagged, posterior, 0.5), lag_factors


def _segments(
    watch: Watch, weights: Floats, least: float, floor: float
) -> Iterator[tuple[float, Change, Floats | float]]:
    """Each change, with the log likelihood that its segment's own counts gain, and the ads that
    it leaves. Of two segments, each has the same evidence against the other; only one has moved."""
    tree, encoder = watch.tree, watch.scorer.encoder
    phi = watch.scorer.posterior.variance_function.phi
    sizes = {name: known.size for name, known in encoder.vocabularies.items()}
    columns: dict[int | str, tuple[Ints | str, int]] = {
        name: (name, sizes[name])
        for name in encoder.columns.context
        if sizes.get(name, np.inf) <= _MOST_LABELS
    }
    for depth, level in enumerate(tree.levels[: tree.campaign_depth + 1]):
        columns[depth] = tree.nodes[depth], level.size
    for column, (codes, size) in columns.items():
        day, table = _table(watch, weights, codes, size)
        whole = table.sum(axis=1)
        for code in (np.argsort(-table[0, 1:].sum(axis=1))[:_MOST_SERIES] + 1).tolist():
            own, rest = table[:, code], whole - table[:, code]
            dates = np.minimum(own[1], rest[1]) > 1e-6
            own, rest = own[:, dates], rest[:, dates]
            if dates.sum() < _LEAST_DATES or min(own[0].sum(), rest[0].sum()) < _LEAST_CONVERSIONS:
                continue
            counts = np.r_[own[:1], own[1:] * (rest[0] + phi) / (rest[1] + phi)]
            series = _series(watch, day[dates], counts, _SEGMENT_LAG_ERROR)
            series = replace(series, error=phi / (rest[0] + phi))
            posterior = posterior_if_likely(series, CAMPAIGN, 0)
            for change in _lasting(watch, series, posterior, least):
                starts = [0, int(series.day.searchsorted(change.first_day))]
                seen, due = np.add.reduceat(own[:2], starts, axis=1) + phi
                logs = np.log(seen / due * due.sum() / seen.sum())
                itself = np.exp(2 * (logs[1] - logs[0]) * np.sign(change.factor - 1))
                if itself * floor < 1 or floor < change.factor < 1 / floor:
                    continue
                if isinstance(column, int):
                    name, others = tree.name(column, code), 1.0 * (codes != code)
                else:
                    label = encoder.vocabularies[column].labels[code - 1]
                    name, others = f"{column} {words.label(label)}", 0.0
                yield float(seen @ logs), replace(change, segment=name), others


def _series(watch: Watch, day: Ints, counts: Floats, lag_error: float) -> Series:
    scorer, none, (observed, expected, final) = watch.scorer, np.zeros(len(day)), counts
    events = np.array([none, *(np.isin(day, event.days) for event in scorer.settings.calendar)]).T
    effects = _EVENT_SD * events, lag_error * np.log(expected / final)[:, None]
    data = day, scorer.clock.row_days, observed, expected, scorer.posterior.variance_function.phi
    return Series(*data, none, *effects, none[None], np.ones(1))


def _lasting(
    watch: Watch, series: Series, posterior: SeriesPosterior | None, least: float
) -> list[Change]:
    """An outage or else the latest step, if it is so probable. The level model's likelihood is
    linearised, which understates a run of zeros, so outages have the exact Poisson one."""
    counts = np.array([series.observed, series.expected]) / watch.dispersion
    before = counts.cumsum(axis=1)[:, : -1 - days_to_fill(watch.scorer)]
    seen, due = counts.sum(axis=1, keepdims=True) - before
    due *= (before[0] + 1e-9) / before[1]
    shape = 1 / (_ORDINARY_SD**2 + 1 / (before[0] + 1e-9))
    rival, left = (shape + seen) / (shape + due), np.clip(seen / due, 0.01, DEAD)
    evidence = seen * np.log(left) - due * left + seen - (shape + seen) * np.log(rival)
    odds = _OUTAGE_ODDS * np.exp(np.minimum(evidence, 50)) * (seen <= DEAD * due)
    events = [event for event in posterior.found if event.end is None] if posterior else []
    if (probability := odds.sum() / (1 + odds.sum())) > least:
        at = int(np.argmax(evidence * (odds > 0)))
        factor, dead = seen[at] / due[at], True
    elif events and events[-1].probability > least and events[-1].start <= len(seen):
        at, probability = events[-1].start - 1, events[-1].probability
        factor, dead = np.exp(events[-1].size), False
    else:
        return []
    sums = float(seen[at] * watch.dispersion), float(due[at] * watch.dispersion)
    return [Change(int(series.day[at + 1]), float(factor), float(probability), *sums, dead)]


def _table(watch: Watch, weights: Floats, codes: Ints | str, size: int) -> tuple[Ints, Floats]:
    """The dates; and by code and date, the conversions, those expected by now, and in the end.
    `codes` are the ads', or name a column."""
    table = watch.parts.total(_by_day, watch.timeline, weights, codes, size)
    used = np.flatnonzero(table[1].any(axis=0))
    return watch.timeline.clock.last_day + 1 - table.shape[2] + used, table[..., used]


def _by_ad(part: Scored, timeline: Timeline, ads: int) -> Floats:
    columns = part.clicks.conversions, part.usual * part.arrived
    return np.array([sum_by(part.ad, c * timeline.compared(part.slot), ads) for c in columns])


def _by_day(
    part: Scored, timeline: Timeline, weights: Floats, codes: Ints | str, size: int
) -> Floats:
    days, weight = timeline.reference.stop + 2, weights[part.ad] * timeline.compared(part.slot)
    code = part.clicks.codes[codes] if isinstance(codes, str) else codes[part.ad]
    day = np.clip(part.clicks.day - timeline.clock.last_day + days - 1, 0, days - 1)
    final, cells = part.usual * weight, code.astype(np.intp) * days + day
    columns = part.clicks.conversions * (weight > 0), final * part.arrived, final
    return np.array([sum_by(cells, c, size * days) for c in columns]).reshape(3, size, days)

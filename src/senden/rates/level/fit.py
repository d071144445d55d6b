"""The level of the account and of its campaigns, from one table.

Campaigns come first, each against the rest of the account, so that a large one's fall is not taken
for everybody's. The account's series then has their events in its expected counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from senden._support.arrays import Floats, Ints
from senden._support.threads import in_threads
from senden.data.events.clock import Clock
from senden.data.features.encoder import Encoder
from senden.rates.level.over_time import LevelEvent, LevelOverTime
from senden.rates.level.series import (
    AHEAD,
    Series,
    SeriesPosterior,
    SeriesPrior,
    posterior_if_likely,
    posterior_of,
)
from senden.rates.level.table import AdDays, LevelTable, table_of
from senden.settings.calendar import CalendarEvent

ACCOUNT = SeriesPrior(
    120, 1.0, ((0.008, 0.6), (0.03, 0.3), (0.1, 0.1)), noises=(0.02, 0.07, 0.18, 0.45)
)
CAMPAIGN = SeriesPrior(56, 0.5, ((0.012, 0.8), (0.04, 0.2)), noises=(0.04, 0.14, 0.4))
_MOST_CAMPAIGNS, _LEAST_CONVERSIONS, _LEAST_DATES = 40, 30, 6
"""Smaller or shorter series could show no event, and would only cost time."""
_LEAST_LOG_ODDS = -3.0
"""A campaign whose likeliest event has less follows the account, which saves time."""
_TIE_BREAK = 0.03
"""More would let an event of the whole account decide which campaign has moved."""
_CAMPAIGN_LAG_ERROR = 0.4
"""The relative standard error of a campaign's share still to come, given the account's."""
_NAME_SD, _OCCURRENCE_SD = 0.7, 0.2
"""Of a calendar event's log effect: what all of its name share, and what is its own."""
_AROUND_EVENTS, _MOST_DATES, _MOST_DAYS_AHEAD = 14, 500, 730
"""Of older dates, only those so near to a calendar event are used, up to so many in all."""
_OVERLAP, _MOST_EARLIER = 14, 730
"""Earlier dates, up to so many, are fitted in windows that each reach this far into the next."""
_LIKELY = 0.9
"""The probability from which an event is mentioned to the user."""


@dataclass(frozen=True)
class LagPrior:
    """What is believed of the share that has arrived, beyond what the table takes it to be."""

    relative_error: float = 0.0
    """Of the conversions still to come, where the curve is known."""
    shares: Floats | None = None
    """Where it is not: equally likely curves, by days before `last_day`. Together they are as
    likely as no lag at all."""
    last_day: int = 0


@dataclass(frozen=True)
class LevelFit:
    level: LevelOverTime
    lag_weights: Floats
    """The posterior probability of no lag, and then of each of the prior's curves."""
    lag_shift: Floats
    """By the level's days: the log share that has arrived, less the one that the table took."""


def fit_level(
    cells: AdDays,
    encoder: Encoder,
    clock: Clock,
    calendar: Sequence[CalendarEvent],
    lag: LagPrior,
    dispersion: float = 1.0,
    keeps_walk: bool = False,
    lag_only: bool = False,
) -> LevelFit | None:
    """None for a log that is too short or too thin to show a change. With `lag_only`, the
    account's earlier windows are left out, since they have no say in the lag."""
    if cells.observed[cells.exposure > 0].sum() < _LEAST_CONVERSIONS * min(dispersion, 1):
        return None
    table = table_of(cells, encoder, _MOST_CAMPAIGNS)
    if len(table.day) < _LEAST_DATES:
        return None
    used = _dates_used(table.day, calendar)
    day, arrived = table.day[used], table.arrived[used]
    ahead = day[-1] + clock.row_days * np.arange(1, AHEAD + 1)
    last_day = max([ahead[-1], *(event.days.stop for event in calendar)])
    days = np.arange(
        min(day[0], table.day[-_MOST_EARLIER:][0]) - 1,
        min(last_day, ahead[-1] + _MOST_DAYS_AHEAD) + 1,
    )
    future = days >= min(ahead[0], clock.day)

    def by_day(dates: Ints, posterior: SeriesPosterior) -> Floats:
        """The shift and the variance."""
        later = dates[-1] + clock.row_days * np.arange(1, AHEAD + 1)
        effect = np.r_[0, posterior.effect][np.r_[dates, later].searchsorted(days, "right")]
        beyond = days >= min(later[0], clock.day)
        shift = effect + beyond * posterior.mean_correction
        return np.array([shift, beyond * posterior.added_variance])

    of_account, of_campaign = (replace(p, keeps_walk=keeps_walk) for p in (ACCOUNT, CAMPAIGN))
    latest = table.on(slice(-of_campaign.dates, None))
    campaigns = _campaigns(latest, clock.row_days, dispersion, of_campaign)
    earlier = _earlier_effects(table, clock.row_days, dispersion, of_campaign)
    own = {row: np.zeros((2, len(days))) for row in sorted({*campaigns, *earlier})}
    for row, effect in earlier.items():
        own[row][0] += _stepwise(table.day, effect, days)
    for row, fit in campaigns.items():
        own[row] += by_day(*fit)
    totals = _totals(table, {row: _stepwise(days, own[row][0], table.day) for row in own})
    observed, expected = totals.observed[0, used], totals.expected[0, used]
    lags, lag_prior = _lags(lag, day, arrived)
    known = _calendar_effects(calendar, days, clock.row_days)
    nuisance = lag.relative_error * np.log(arrived)[:, None]
    series = day, clock.row_days, observed, expected, dispersion, np.zeros(len(day))
    account = posterior_of(
        Series(*series, known[day - days[0]], nuisance, lags, lag_prior), of_account
    )
    shared = by_day(day, account)
    shared[0] += known @ account.known
    if not lag_only:
        ordinary = totals.expected * np.exp(_stepwise(days, known @ account.known, table.day))
        before = _earlier_account(replace(totals, expected=ordinary), clock, dispersion, of_account)
        shared[0] += _stepwise(table.day, before, days)
    shared[1] += future * ((known @ account.known_covariance) * known).sum(axis=1)
    rows = [shared, *(shared + shift for shift in own.values())]
    shift, variance = np.array(rows, np.float32).swapaxes(0, 1).copy()

    events = _events(0, day, account, clock)
    for row in sorted(campaigns):
        events += _events(int(table.campaigns[row]), *campaigns[row], clock)
    lag_shift, shown = np.zeros(len(days), np.float32), slice(-ACCOUNT.dates, None)
    lag_shift[day - days[0]] = account.lag_weights @ lags
    fitted = np.exp(account.level + known[day - days[0]] @ account.known)
    fitted *= expected / table.expected.sum(axis=0)[used]
    level = LevelOverTime(
        int(days[0]),
        table.column,
        table.campaigns[list(own)],
        shift,
        variance,
        tuple(events),
        day[shown],
        observed[shown],
        (table.expected.sum(axis=0) / table.arrived)[shown],
        (arrived * np.exp(account.lag_weights @ lags))[shown],
        fitted[shown],
    )
    return LevelFit(level, account.lag_weights, lag_shift)


def _stepwise(day: Ints, values: Floats, wanted: Ints) -> Floats:
    """The value of the latest day up to each wanted one, or else the first."""
    return values[np.maximum(day.searchsorted(wanted, "right") - 1, 0)]


def _totals(table: LevelTable, effects: dict[int, Floats]) -> LevelTable:
    """The account as one row, with the campaigns' effects in its expected counts."""
    expected, observed = table.expected.copy(), table.observed.sum(axis=0, keepdims=True)
    level = (observed[0] + 1) / (expected.sum(axis=0) + 1)
    for row, effect in effects.items():
        # The ads' own effects already hold the mean of these factors.
        factor = np.exp(effect)
        expected[row] *= factor / np.average(factor, weights=expected[row] * level)
    return replace(table, observed=observed, expected=expected.sum(axis=0, keepdims=True))


def _earlier_windows(table: LevelTable, length: int) -> Iterator[tuple[LevelTable, int]]:
    """Windows before the latest `length` dates, each with the day on which the next begins."""
    count = len(table.day)
    for stop in range(count - length, max(count - _MOST_EARLIER, 0), -length):
        yield table.on(slice(max(stop - length, 0), stop + _OVERLAP)), int(table.day[stop])


def _joined(dates: Ints, posterior: SeriesPosterior, day: Ints, until: int) -> Floats:
    """A window's effect on each `day`, less that on the day from which the next takes over."""
    effect = _stepwise(dates, posterior.effect, np.minimum(np.r_[day, until], until))
    return effect[:-1] - effect[-1:]


def _earlier_effects(
    table: LevelTable, row_days: int, dispersion: float, prior: SeriesPrior
) -> dict[int, Floats]:
    """By row and date. An old outage would else return to the forecast as it left the window."""
    effects: dict[int, Floats] = {}
    whole = replace(prior, dates=prior.dates + _OVERLAP)
    for window, until in _earlier_windows(table, prior.dates):
        for row, fit in _campaigns(window, row_days, dispersion, whole).items():
            effects[row] = effects.get(row, 0) + _joined(*fit, table.day, until)
    return effects


def _earlier_account(
    totals: LevelTable, clock: Clock, dispersion: float, prior: SeriesPrior
) -> Floats:
    whole = replace(prior, dates=prior.dates + _OVERLAP)

    def effect(earlier: tuple[LevelTable, int]) -> Floats:
        window, until = earlier
        zeros = np.zeros((1, len(window.day)))
        counts = window.day, clock.row_days, window.observed[0], window.expected[0], dispersion
        series = Series(*counts, zeros[0], zeros.T, zeros.T, zeros, np.ones(1))
        return _joined(window.day, posterior_of(series, whole), totals.day, until)

    effects = in_threads(effect, [*_earlier_windows(totals, prior.dates)])
    return sum(effects, np.zeros(len(totals.day)))


def _dates_used(day: Ints, calendar: Sequence[CalendarEvent]) -> Ints:
    used = np.arange(len(day)) >= len(day) - ACCOUNT.dates
    for event in calendar:
        used |= (day >= event.days.start - _AROUND_EVENTS) & (
            day < event.days.stop + _AROUND_EVENTS
        )
    return np.flatnonzero(used)[-_MOST_DATES:]


def _lags(lag: LagPrior, day: Ints, arrived: Floats) -> tuple[Floats, Floats]:
    if lag.shares is None:
        return np.zeros((1, len(day))), np.ones(1)
    curves, ages = lag.shares.shape
    shares = np.r_[np.ones((1, ages)), lag.shares][:, np.clip(lag.last_day - day, 0, ages - 1)]
    return np.log(shares / arrived), np.r_[0.5, np.full(curves, 0.5 / curves)]


def _calendar_effects(calendar: Sequence[CalendarEvent], days: Ints, row_days: int) -> Floats:
    """Days by effects: one for each name, and one for each occurrence.

    A weekly or monthly row has an event's effect by the share of its days that the event covers.
    """
    covered = np.zeros((len(days), len(calendar)))
    for at, event in enumerate(calendar):
        overlap = np.minimum(days + row_days, event.days.stop) - np.maximum(days, event.days.start)
        covered[1:-1, at] = np.maximum(overlap[1:-1], 0) / row_days
    names = np.array([event.name.casefold() for event in calendar], str)
    by_name = np.minimum(covered @ (names[:, None] == np.unique(names)), 1)
    return np.concatenate([_NAME_SD * by_name, _OCCURRENCE_SD * covered], axis=1)


def _campaigns(
    table: LevelTable, row_days: int, dispersion: float, prior: SeriesPrior
) -> dict[int, tuple[Ints, SeriesPosterior]]:
    """By the table's row, the dates and their posterior."""
    expected, fits = table.expected.copy(), {}

    def fitted(row: int) -> tuple[Ints, SeriesPosterior] | None:
        others = np.arange(len(expected)) != row
        rest, rest_expected = (counts[others].sum(axis=0) for counts in (table.observed, expected))
        dates = np.flatnonzero((table.expected[row] > 0) & (rest_expected > 0))
        observed, rest = table.observed[row, dates], rest[dates] + dispersion
        least = _LEAST_CONVERSIONS * min(dispersion, 1)
        if len(dates) < _LEAST_DATES or min(observed.sum(), rest.sum()) < least:
            return None
        usual = table.expected[row, dates] * rest / (rest_expected[dates] + dispersion)
        counts = table.day[dates], row_days, observed, usual, dispersion, dispersion / rest
        nuisance = _CAMPAIGN_LAG_ERROR * np.log(table.arrived[dates])[:, None]
        no_lag = np.zeros((1, len(dates))), np.ones(1)
        series = Series(*counts, nuisance[:, :0], nuisance, *no_lag)
        posterior = posterior_if_likely(series, prior, _LEAST_LOG_ODDS)
        return (dates, posterior) if posterior else None

    def clarity(row: int) -> float:
        """Of two campaigns, each has the same evidence against the other. The tie goes to the one
        whose own counts gain more log likelihood from the events."""
        dates, posterior = alone[row]
        observed, effect = table.observed[row, dates], posterior.effect[: len(dates)]
        mean = np.average(np.exp(effect), weights=table.expected[row, dates])
        gain = float(observed @ effect - observed.sum() * np.log(mean))
        return posterior.log_odds + _TIE_BREAK * gain

    alone = {row: fit for row in range(len(table.campaigns)) if (fit := fitted(row))}
    # One campaign's event shows in the others as its opposite, so the clearest is taken out first.
    stale = False
    for row in sorted(alone, key=clarity, reverse=True):
        if fit := fitted(row) if stale else alone[row]:
            dates, posterior = fit
            expected[row, dates] *= np.exp(posterior.effect[: len(dates)])
            fits[row] = table.day[dates], posterior
            stale = stale or prior.keeps_walk or bool(posterior.found)
    return fits


def _events(campaign: int, day: Ints, fit: SeriesPosterior, clock: Clock) -> list[LevelEvent]:
    return [
        LevelEvent(
            campaign,
            int(day[event.start]),
            None if event.end is None else clock.day_after(int(day[event.end - 1])) - 1,
            float(np.exp(event.size)),
            event.probability,
        )
        for event in fit.found
        if event.probability >= _LIKELY
    ]

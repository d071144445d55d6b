"""For recent days of clicks: the conversions so far, and the final number to expect.

An ad's day with n trials, of whose conversions the share r has arrived, has m = n·(1 − r)·p still
to come, at the rate p. The sum M over any ads and days is taken as negative binomial, with

    Var = φ·M + Σ_campaigns (0.7 · Σ m·s)² + (e·M)².

φ is the dispersion, s the relative standard error of p, and e that of the delay distribution.
Where missing conversions may be late or lost, M is the mean of both cases, and the interval runs
from the lower bound of one to the upper bound of the other.

Arrays have one entry for each ad and day of the daily aggregates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import polars as pl

from senden._support.arrays import Floats, Ints, sum_by
from senden._support.display import NotebookDisplay
from senden._support.errors import InputError, suggestion
from senden._support.negative_binomial import quantiles
from senden.data.account.table import AD, DAY, RESULT
from senden.data.events.clock import DAY as ONE_DAY
from senden.data.events.clock import Clock
from senden.data.features.labels import node_codes
from senden.data.link import Link
from senden.model import Model
from senden.rates.delay.distribution import Watermark
from senden.rates.level.table import campaign_column
from senden.rates.scorer import Scorer

PENDING, ERROR = "@pending", "@error"
_IF_LOST, _IF_LATE = "@if lost", "@if late"
_RECENCY_SCALE = 0.25
"""The share of the window in which a row's weight in its ad's mean rate falls by a factor of e.
Less follows the ad's present mix of traffic more closely, from fewer rows."""
_FIGURES = ("so_far", "expected", "expected_low", "expected_high")
_CAMPAIGN, _DATE = "@campaign", "@date"
_SHARED_ERROR = 0.7
"""The part of a row's error that its whole campaign shares; the rest averages out."""


def pending_of(model: Model) -> pl.DataFrame:
    """The daily aggregates with `PENDING`, and the `ERROR` that the rate's uncertainty gives it."""
    days = model.aggregates.days
    trials, exposure, seen = (days[n].to_numpy() for n in ("trials", "exposure", "conversions"))
    rate, relative_error = _rates(model, days[AD].to_numpy(), days[DAY].to_numpy())
    pending = np.maximum(trials - exposure, 0) * rate
    if model.scorer.link is Link.LOGIT:  # only the clicks that have not converted still can
        rate = np.minimum(rate, 0.99)
        pending *= np.maximum(trials - seen, 0) / np.maximum(trials - exposure * rate, 1e-9)
    mark, if_lost = model.scorer.delay_distribution.silence, pending
    if mark and mark.lost and model.delay != "ignore":
        if_lost = pending * _kept_after_fall(model.scorer, mark, days[DAY].to_numpy())
    mean = pending + (mark.lost if mark else 0) * (if_lost - pending)
    columns = {PENDING: mean, ERROR: mean * relative_error, _IF_LOST: if_lost, _IF_LATE: pending}
    return days.with_columns(**columns)


def _kept_after_fall(scorer: Scorer, mark: Watermark, day: Ints) -> Floats:
    """Of a day's conversions that are not yet recorded, the share that a fall would leave."""
    clock, curve = scorer.clock, scorer.delay_distribution.curve
    assert curve is not None
    middle = (
        clock.midnight(clock.day) + (day - clock.day + 0.5 * (not clock.dated_clicks)) * ONE_DAY
    )
    then, now = (1 - curve.share((time - middle) / ONE_DAY) for time in (mark.since, clock.as_of))
    kept: Floats = (1 - mark.share) * now
    return kept / np.maximum(kept + mark.share * then, 1e-9)


def _rates(model: Model, ad: Ints, day: Ints) -> tuple[Floats, Floats]:
    """Each cell's rate and its relative error: the ad's mean, times the day's effect on all ads."""
    assert model.update_state is not None and model.update_state.coreset is not None
    scorer, coreset = model.scorer, model.update_state.coreset
    encoder, first = scorer.encoder, int(np.r_[coreset.day, day].min())
    score, variance = scorer.glmm_scores(coreset)
    # Other learners' calibrations belong to their own scores.
    mapped = model.learner == "hierarchical" or scorer.calibration.method == "odds"
    rate = scorer.rate(score, variance) if mapped else scorer.link.rate(score)
    age = np.maximum(scorer.clock.age(coreset), 0)
    weight = coreset.trials * np.exp(-np.minimum(age / (_RECENCY_SCALE * scorer.clock.horizon), 20))

    def by_ad(values: Floats) -> Floats:
        """An ad with no row in the sample takes its nearest ancestor's mean."""
        means = np.full(2, weight @ values / weight.sum())
        for level in encoder.levels:
            total, mass = (
                sum_by(coreset.codes[level.name], c, level.size) for c in (weight * values, weight)
            )
            means = np.divide(total, mass, out=means[level.parents], where=mass > 0)
        return means

    usual, length = by_ad(rate), int(np.r_[coreset.day, day].max()) - first + 1
    predicted, at_ad_means = (
        sum_by(coreset.day - first, coreset.trials * c, length)
        for c in (rate, usual[encoder.ads(coreset)])
    )
    effect = np.divide(predicted, at_ad_means, out=np.ones(length), where=at_ad_means > 0)
    ads = np.ones(len(model.aggregates.ads), int)
    if encoder.levels:
        ads = node_codes(encoder.levels, model.aggregates.ads)[encoder.levels[-1].name]
    relative_error = np.sqrt(np.expm1(np.minimum(by_ad(variance), 2)))
    return usual[ads[ad]] * effect[day - first], relative_error[ads[ad]]


@dataclass(frozen=True)
class Count:
    so_far: float
    expected: float
    """By the end of the window, with a 90% interval."""
    expected_low: float
    expected_high: float


@dataclass(frozen=True, eq=False)
class Nowcast(NotebookDisplay):
    """Each frame has `trials` and the columns of a `Count`. Days are those of the clicks."""

    as_of: datetime
    path: tuple[str, ...]
    """The hierarchy's columns down to the level that was asked for."""
    table: pl.DataFrame
    """By `path` and `day`."""
    groups: pl.DataFrame
    """By `path`, with the most conversions to come first."""
    days: pl.DataFrame
    total: Count
    """Of the days listed."""
    whole_log: Count
    notes: tuple[str, ...]
    by_result_type: dict[str, Count] = field(default_factory=dict)
    """`total` for each, where there are several. The other sums then add unlike things."""


def expects_more(model: Model) -> bool:
    """Whether the model's rates allow for conversions that are still to come."""
    return model.scorer.delay_distribution.curve is not None and model.delay != "ignore"


def nowcast_of(model: Model, by: str | None = None, days: int | None = None) -> Nowcast:
    """The conversions to expect from recent days, from the model alone.

    Args:
        model: One that has a delay curve and a log with times. Any other raises `InputError`.
        by: A column of `[columns] hierarchy`. By default the campaign's, or else the first.
        days: How many of the latest days to list, 1 or more. By default, all with an open window.

    Example, in a project's folder:
        import senden
        from senden.nowcast import nowcast_of

        print(nowcast_of(senden.Project("senden.toml").train(), days=7).total)
    """
    scorer, clock = model.scorer, model.scorer.clock
    if days is not None and days < 1:
        raise InputError(f"A nowcast needs at least 1 day, not {days}.")
    if (
        scorer.delay_distribution.curve is None
        or model.update_state is None
        or model.update_state.coreset is None
    ):
        raise InputError(
            "There is nothing to nowcast: the model expects no late conversions. It learns them "
            "from conversion times, from repeated downloads of a report, or from [delay] arrived."
        )
    path = _path(scorer.settings.columns.hierarchy, by)
    cells = _open_cells(model, pending_of(model), path)
    listed = _latest(cells, days, clock)

    def summed(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
        return _summed(rows, keys, scorer)

    def dated(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.rename({_DATE: "click_day" if "day" in frame.columns else "day"})

    still_open = _count(summed(cells))
    closed = model.account.conversions - still_open.so_far
    groups = summed(listed, *path)
    types = summed(listed.drop_nulls(RESULT), RESULT) if RESULT in cells.columns else groups.clear()
    to_come = pl.col("expected") - pl.col("so_far")
    return Nowcast(
        clock.moment,
        path,
        dated(summed(listed, *path, _DATE)),
        groups.sort(to_come, descending=True, maintain_order=True),
        dated(summed(listed, _DATE)),
        _count(summed(listed)) if days else still_open,
        Count(*(closed + figure for figure in vars(still_open).values())),
        model.notes,
        {one[RESULT][0]: _count(one) for one in types.iter_slices(1)} if len(types) > 1 else {},
    )


def to_come_by_day(
    model: Model, pending: pl.DataFrame, days: int | None
) -> tuple[pl.DataFrame, Count]:
    """A `Nowcast`'s `days`, and its `total` over so many, for some of `pending_of`'s rows."""
    cells = _open_cells(model, pending, ())
    total = _summed(_latest(cells, days, model.scorer.clock), (), model.scorer)
    return _summed(cells, [_DATE], model.scorer).rename({_DATE: "day"}), _count(total)


def _open_cells(model: Model, pending: pl.DataFrame, path: Sequence[str]) -> pl.DataFrame:
    """The rows whose window is open, with their campaign, `path` and result type."""
    scorer, curve = model.scorer, model.scorer.delay_distribution.curve
    assert curve is not None
    campaigns = _path(scorer.settings.columns.hierarchy, None)
    campaign = pl.struct(campaigns).rank("dense") if campaigns else pl.lit(0)
    result_type = pl.selectors.by_name(RESULT, require_all=False)
    ads = model.aggregates.ads.select(AD, *path, campaign.alias(_CAMPAIGN), result_type)
    first_day = scorer.clock.day - math.ceil(max(scorer.clock.horizon, curve.edges[-1]))
    counts = {"@seen": pl.col("conversions"), "@n": pl.col("trials")}
    date = pl.col(DAY).cast(pl.Int32).cast(pl.Date).alias(_DATE)
    cells = pending.filter(pl.col(DAY) >= first_day)
    cells = cells.select(AD, DAY, PENDING, ERROR, _IF_LOST, _IF_LATE, date, **counts)
    return cells.join(ads, AD, maintain_order="left")


def _latest(cells: pl.DataFrame, days: int | None, clock: Clock) -> pl.DataFrame:
    return cells.filter(pl.col(DAY) > clock.last_day - days) if days else cells


def _path(hierarchy: tuple[str, ...], by: str | None) -> tuple[str, ...]:
    """Without `by`, down to the level that is called a campaign, or else the widest."""
    if by is None:
        by = campaign_column(hierarchy)
    elif by not in hierarchy:
        raise InputError(f"{by!r} is not in [columns] hierarchy. {suggestion(by, hierarchy)}")
    return hierarchy[: hierarchy.index(by) + 1] if by else ()


def _summed(cells: pl.DataFrame, keys: Sequence[str], scorer: Scorer) -> pl.DataFrame:
    """What is to come is negative binomial: sampling noise, and errors in the rates and delays."""
    sums = pl.col("@n", "@seen", PENDING, _IF_LOST, _IF_LATE).sum()
    shared = cells.group_by(*keys, _CAMPAIGN, maintain_order=True).agg(sums, pl.col(ERROR).sum())
    squares = (pl.col(ERROR) ** 2).sum()
    frame = (
        shared.group_by(keys).agg(sums, squares).sort(keys)
        if keys
        else shared.select(sums, squares)
    )
    so_far, mean = frame["@seen"].to_numpy(), frame[PENDING].to_numpy()
    cases = np.maximum(frame.select(_IF_LOST, _IF_LATE).to_numpy().T, 1e-9)
    squared_error = _SHARED_ERROR**2 * frame[ERROR].to_numpy() / np.maximum(mean, 1e-9) ** 2
    squared_error += scorer.delay_distribution.relative_error**2
    ratio = scorer.posterior.dispersion + squared_error * cases
    low, high = map(quantiles, (0.05, 0.95), cases, ratio)
    if scorer.link is Link.LOGIT:  # a click converts once
        high = np.minimum(high, frame["@n"].to_numpy() - so_far)
    figures = 0, mean, np.minimum(low, mean), np.maximum(high, mean)
    columns = (pl.Series(name, so_far + more) for name, more in zip(_FIGURES, figures, strict=True))
    return frame.select(*keys, trials="@n").with_columns(columns)


def _count(total: pl.DataFrame) -> Count:
    return Count(*total.select(_FIGURES).row(0))

"""Sums by ad and day, stored with a model so that allocating never reads the log.

Ads are held by their labels, not by an encoder's codes, so that two logs' aggregates add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from senden._support.arrays import Array, Floats, Ints, distinct, run_starts, sum_by
from senden.data.account.run_rate import LATELY
from senden.data.account.status import Meaning, is_off, meanings
from senden.data.account.table import (
    ACCOUNT_ID,
    AD,
    BUDGET_NAME,
    CURRENCY,
    DAILY_HISTORY,
    DAY,
    RESULT,
    SEVERAL,
    SPEND_HISTORY,
    STATUS,
    STATUS_COLUMN,
    TITLE,
    Account,
    title_column,
)
from senden.data.events.clicks import BUDGET, COST, HOUR, LOST_TO_BUDGET, VALUE, Clicks
from senden.data.events.clock import Clock, days_per_row
from senden.data.features.dataset import Dataset
from senden.data.features.encoder import Encoder
from senden.data.features.labels import paths_of
from senden.rates.delay.distribution import DelayDistribution
from senden.settings import LogSettings
from senden.tables.cells import DASHES

TRIALS, _ON = "@trials", "@on"
_MIX_ROWS = 96
"""Contexts kept for each ad. More describe its traffic more exactly, in a larger model file."""
_LAPSE = 5
"""Values count as unrecorded over a run of days on which this many cells were expected to have
one, and none did. By chance that happens about once in e⁵ runs; more would miss short outages."""
_MOST_UNSUMMED = 2_000_000
"""Rows gathered before equal keys are added up. Fewer sort the same rows more often."""
_COUNTS = ("trials", "exposure", "conversions", "value", "valued")
_REPEATED = {"budget": BUDGET, "lost_to_budget": LOST_TO_BUDGET}
"""A campaign's figures, which each of its rows repeats."""
_SUMS = (*_COUNTS, "cost", *_REPEATED)


@dataclass(frozen=True, eq=False)
class DailyAggregates:
    """`AD` is a row number in `ads`."""

    ads: pl.DataFrame = field(default_factory=pl.DataFrame)
    """As `Account.ads`."""
    days: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Sums by `AD` and `DAY`. `exposure` is trials times the share of their conversions that has
    had time to arrive, and `valued` counts the conversions whose value is known."""
    variants: pl.DataFrame = field(default_factory=pl.DataFrame)
    """`TRIALS` by `AD` and attributes, on the last `DAY` of each ad that ran lately."""
    mix: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Recent `TRIALS` by `AD` and context."""
    hours: Floats = field(default_factory=lambda: np.zeros(24))
    """Recent trials by hour of the day."""
    download_ends: tuple[int, ...] = ()
    """The date of each download's last row."""

    def account(self, encoder: Encoder, clock: Clock) -> Account:
        first_day = encoder.calendar.first_day if encoder.calendar else 0
        days = self.days
        if "budget" not in days.columns:  # stored by 0.2.0, whose clock knew no fortnights
            dates = days[DAY].unique().sort()[int(first_day < days[DAY].to_numpy().min()) :]
            if clock.dated_clicks and clock.row_days == 1:
                clock = replace(clock, row_days=days_per_row(dates))
        days = days.with_columns(**{name: np.nan for name in _REPEATED if name not in days.columns})
        shared = pl.selectors.by_name(BUDGET_NAME, require_all=False).replace([*DASHES, "0"], None)
        ads, hierarchy = self.ads.with_columns(shared), encoder.columns.hierarchy
        return Account(ads, days, hierarchy, clock, first_day, self.hours, self.download_ends)

    @property
    def last_day(self) -> int:
        return int(self.days[DAY].to_numpy().max(initial=0))

    def before(self, day: int) -> "DailyAggregates":
        """Without the clicks from `day` on, which must lie within the attribution window."""
        return replace(self, days=self.days.filter(pl.col(DAY) < day))

    def __add__(self, later: "DailyAggregates") -> "DailyAggregates":
        """Both logs' rows. To restate days, add those from a day on to `before(day)`."""
        labels = AD, STATUS, STATUS_COLUMN, RESULT, CURRENCY, TITLE, BUDGET_NAME, ACCOUNT_ID
        path = [name for name in self.ads.columns if name.partition(":")[0] not in labels]
        both = pl.concat([self.ads, later.ads], how="diagonal")
        number = (pl.struct(path).rank("dense") - 1) if path else pl.col(AD) * 0
        both = both.with_columns(number.cast(pl.UInt32).alias(AD))
        numbers = both[AD][: len(self.ads)], both[AD][len(self.ads) :]

        def stacked(*frames: pl.DataFrame) -> pl.DataFrame:
            renumbered = (
                frame.with_columns(new.gather(frame[AD]), pl.selectors.enum().cast(pl.String))
                for frame, new in zip(frames, numbers, strict=True)
            )
            return pl.concat(renumbered, how="diagonal")

        decay = float(np.exp(min(self.last_day - later.last_day, 0) / LATELY))
        variants = stacked(self.variants, later.variants)
        mix = stacked(self.mix.with_columns(pl.col(TRIALS) * decay), later.mix)
        return DailyAggregates(
            _latest(both).sort(AD),
            _summed(stacked(self.days, later.days), _SUMS),
            _summed(_on_last_day(variants), [TRIALS]),
            thinned(_summed(mix, [TRIALS]), AD, _MIX_ROWS),
            self.hours * decay + later.hours,
            tuple(sorted({*self.download_ends, *later.download_ends})),
        )


@dataclass(frozen=True)
class _PartitionAggregates:
    """One partition's aggregates, in the encoder's codes."""

    days: pl.DataFrame
    states: pl.DataFrame
    variants: pl.DataFrame
    mix: pl.DataFrame
    hours: Floats

    def __add__(self, other: "_PartitionAggregates") -> "_PartitionAggregates":
        mine, theirs = ((a.days, a.states, a.variants, a.mix) for a in (self, other))
        days, states, variants, mix = map(pl.concat, zip(mine, theirs, strict=True))
        both = _PartitionAggregates(days, states, variants, mix, self.hours + other.hours)
        return both.summed() if len(days) + len(mix) > _MOST_UNSUMMED else both

    def summed(self) -> "_PartitionAggregates":
        return _PartitionAggregates(
            _summed(self.days, _SUMS),
            self.states.unique(),
            _summed(_on_last_day(self.variants), [TRIALS]),
            _summed(self.mix, [TRIALS]),
            self.hours,
        )


def aggregate_daily(data: Dataset, delay_distribution: DelayDistribution) -> DailyAggregates:
    encoder, clock = data.encoder, data.clock
    last_day = min(encoder.calendar.last_day, clock.last_day) if encoder.calendar else 0
    summed = data.parts.total(
        _aggregate_partition, encoder, clock, delay_distribution, last_day, data.log
    ).summed()
    codes = np.arange(1, encoder.ad_count)
    ads = pl.DataFrame({AD: (codes - 1).astype(np.uint32)})
    ads = ads.hstack(paths_of(encoder.levels, codes).get_columns())
    latest = _latest(summed.states.sort(pl.all()))
    ads = ads.join(latest.drop(DAY, _ON), on=AD, how="left", maintain_order="left")
    if data.log.account_id in encoder.columns.hierarchy:
        ads = ads.with_columns(ads[data.log.account_id].alias(ACCOUNT_ID))
    kept = SPEND_HISTORY if data.log.cost else DAILY_HISTORY
    oldest = last_day - max(kept, int(clock.horizon) + 2, 3 * clock.row_days)
    days = _without_lapses(summed.days).with_columns(pl.col(DAY).clip(lower_bound=oldest))
    mix = thinned(summed.mix, AD, _MIX_ROWS)
    return DailyAggregates(
        ads,
        _summed(days, _SUMS).cast(dict.fromkeys(_COUNTS, pl.Float32)),
        _labelled(summed.variants, encoder),
        _labelled(mix, encoder),
        summed.hours,
        data.download_ends,
    )


def _aggregate_partition(
    clicks: Clicks,
    encoder: Encoder,
    clock: Clock,
    delay_distribution: DelayDistribution,
    last_day: int,
    log: LogSettings,
) -> _PartitionAggregates:
    if clicks.time.max(initial=0) >= clock.as_of:
        clicks = clicks.take(clicks.time < clock.as_of)
    ad = encoder.ads(clicks)
    changes = (ad[1:] != ad[:-1]) | (clicks.day[1:] != clicks.day[:-1])
    starts = np.flatnonzero(np.r_[True, changes][: len(ad)])
    sizes = np.diff(np.r_[starts, len(ad)])
    cells = pl.DataFrame({AD: ad[starts].astype(np.uint32) - 1, DAY: clicks.day[starts]})

    def total(column: Array | None) -> Floats:
        if column is None:
            return np.zeros(len(starts))
        return np.add.reduceat(column, starts, dtype=np.float64)

    trials, conversions = total(clicks.trials), total(clicks.conversions)
    first = clicks.take(starts)
    if clock.timed and not clock.whole_days:
        first = replace(first, time=(total(clicks.time) / sizes).astype(np.int64))
    if VALUE in clicks.numbers:
        value, valued = total(clicks.values), conversions
    else:
        has_value = ~np.isnan(clicks.arrivals.value)
        known, weights = clicks.arrivals.take(has_value), clicks.arrival_weights[has_value]
        cell = starts.searchsorted(known.row, "right") - 1
        value, valued = sum_by(cell, known.value, len(starts)), sum_by(cell, weights, len(starts))
    exposure = trials * delay_distribution.arrived(first, clock, encoder)
    sums = [trials, exposure, conversions, value, valued, total(clicks.numbers.get(COST))]
    for name in _REPEATED.values():
        stated, unknown = clicks.numbers.get(name), np.full(len(starts), np.nan)
        sums.append(unknown if stated is None else np.fmax.reduceat(stated, starts))

    recent = cells[DAY].to_numpy() > last_day - LATELY
    final = np.r_[ad[starts][1:] != ad[starts][:-1], True][: len(starts)]
    rows, last_rows = (np.flatnonzero(np.repeat(m, sizes)) for m in (recent, recent & final))

    def counted(at: Array, columns: dict[str, Array]) -> pl.DataFrame:
        columns = {AD: ad, **columns, TRIALS: clicks.trials}
        frame = pl.DataFrame({n: c[at] for n, c in columns.items()}, nan_to_null=True)
        typed = pl.col(AD).cast(pl.UInt32) - 1, pl.col(TRIALS).cast(pl.Float64)
        return frame.with_columns(typed)

    described = clicks.codes | clicks.numbers
    attributes = {DAY: clicks.day} | {n: described[n] for n in encoder.columns.attributes}
    context = {name: clicks.codes[name] for name in encoder.columns.context}
    return _PartitionAggregates(
        cells.with_columns(**{n: pl.Series(s) for n, s in zip(_SUMS, sums, strict=True)}),
        _states(clicks, starts, cells, encoder, log),
        _summed(counted(last_rows, attributes), [TRIALS]),
        _summed(counted(rows if context else rows[:0], context), [TRIALS]),
        sum_by(clicks.codes[HOUR][rows], clicks.trials[rows], 25)[1:],
    )


def _states(
    clicks: Clicks, starts: Ints, cells: pl.DataFrame, encoder: Encoder, log: LogSettings
) -> pl.DataFrame:
    """The cells' labels. A blank, as in a result type without results, says nothing."""
    levels, cells = encoder.columns.hierarchy, cells.with_columns(pl.lit(False).alias(_ON))
    columns = {RESULT: log.result_type, CURRENCY: log.currency, TITLE: log.name}
    columns |= {BUDGET_NAME: log.budget_name, ACCOUNT_ID: log.account_id}
    for level in levels:
        if level in log.names:
            columns[TITLE if level == levels[-1] else title_column(level)] = log.names[level]
    known = {name: column for name, column in columns.items() if column in encoder.vocabularies}
    statuses = [column for column in log.statuses if column in encoder.vocabularies]
    if not (known or statuses):
        return cells.clear()
    cell = np.repeat(np.arange(len(starts)), np.diff(np.r_[starts, len(clicks)]))
    codes = {column: clicks.codes[column] for column in (*known.values(), *statuses) if column}
    rows = pl.DataFrame({AD: cell, **codes}).unique()

    def text(column: str) -> pl.Series:
        return encoder.vocabularies[column].text(rows[column].to_numpy()).replace("", None)

    states = cells[rows[AD]].with_columns(**{n: text(c) for n, c in known.items() if c})
    if BUDGET_NAME in known:  # here a blank says that the campaign has left its shared budget
        states = states.with_columns(pl.col(BUDGET_NAME).fill_null(""))
    if not statuses:
        return states
    words = [text(column) for column in statuses]
    meant = np.array([meanings(column) for column in words])
    deciding, greatest = meant.argmax(axis=0), meant.max(axis=0)
    return states.with_columns(
        pl.Series(_ON, (greatest != Meaning.BLANK) & ~is_off(greatest)),
        pl.concat(words).gather(deciding * len(rows) + np.arange(len(rows))).alias(STATUS),
        pl.when(pl.Series(greatest != Meaning.BLANK))
        .then(pl.Series(statuses).gather(deciding))
        .alias(STATUS_COLUMN),
    )


def _latest(states: pl.DataFrame) -> pl.DataFrame:
    """Each ad's last labels, and all its result types.

    Within a day the rows that are on come last, so that an inactive namesake switches nothing off.
    """
    labels = [pl.exclude(AD, RESULT).drop_nulls().last()]
    if RESULT in states.columns:
        types = pl.col(RESULT).drop_nulls().str.split(SEVERAL).explode().drop_nulls()
        labels.append(types.unique().sort().str.join(SEVERAL).replace("", None))
    return states.group_by(AD).agg(labels).select(states.columns)


def _summed(frame: pl.DataFrame, sums: Sequence[str]) -> pl.DataFrame:
    """Sorted by the other columns, and added up in a fixed order."""
    keys = [name for name in frame.columns if name not in sums]
    frame = frame.sort(keys, maintain_order=True)
    starts = run_starts(pl.select(frame[keys].to_struct().rle_id()).to_series().to_numpy())
    totals = {}
    for name in sums:
        combine = np.fmax if name in _REPEATED else np.add
        totals[name] = pl.Series(combine.reduceat(frame[name].to_numpy(), starts))
    return frame[keys][starts].with_columns(**totals)


def _without_lapses(days: pl.DataFrame) -> pl.DataFrame:
    """Where no ad has a value for longer than chance allows, values were not being recorded."""
    day, converts = days[DAY].to_numpy(), days["valued"].to_numpy() > 0
    day = day - day.min(initial=np.iinfo(day.dtype).max)
    converting, earning = (sum_by(day, c, 0) for c in (converts, days["value"].to_numpy() > 0))
    share = (earning.sum() + 1) / (converting[earning > 0].sum() + 1)
    stretch = np.cumsum(earning > 0)
    missed = sum_by(stretch, converting * (earning == 0), 0)[stretch] * share
    lapsed = (earning == 0) & (missed >= _LAPSE)
    return days.with_columns(pl.col("valued") * ~lapsed[day])


def _on_last_day(variants: pl.DataFrame) -> pl.DataFrame:
    return variants.filter(pl.col(DAY) == pl.col(DAY).max().over(AD))


def thinned(mix: pl.DataFrame, owner: str, limit: int) -> pl.DataFrame:
    """A systematic sample of at most `limit` rows for each owner, with the same total weight."""
    weight = pl.col(TRIALS)
    step = weight.sum().over(owner) / limit
    reached = weight.cum_sum().over(owner) / step
    drawn = (reached + 0.5).floor() - (reached - weight / step + 0.5).floor()
    kept = pl.when(pl.len().over(owner) > limit).then(drawn * step).otherwise(weight)
    return mix.filter(weight > 0).with_columns(kept.alias(TRIALS)).filter(weight > 0)


def _labelled(frame: pl.DataFrame, encoder: Encoder) -> pl.DataFrame:
    columns = []
    for name in frame.columns:
        if name in encoder.vocabularies:
            codes, text = frame[name].to_numpy(), encoder.vocabularies[name].text
            columns.append(text(codes).cast(pl.Enum(text(distinct(codes)))).alias(name))
        elif name in encoder.columns.context:
            columns.append(pl.Series(name, np.r_[np.nan, encoder.bins[name].means])[frame[name]])
    return frame.with_columns(columns)

"""What each ad did on each day, and what follows for today: whether it runs, and on how much."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from senden._support.arrays import Array, Floats, Ints, Mask, distinct, find, sum_by
from senden.data.account.run_rate import LATELY, RunRate
from senden.data.account.status import depth_of, is_off, meanings
from senden.data.events.clock import HOUR_LENGTH, Clock, date_of
from senden.settings.log import PLATFORM

AD, DAY = "@ad", "@day"
STATUS, STATUS_COLUMN, RESULT, CURRENCY = "@status", "@status_column", "@result", "@currency"
BUDGET_NAME, ACCOUNT_ID = "@budget_name", "@account_id"
"""A budget has a name only if it is shared."""
TITLE = "@title"
"""The last level's name. That of a level above is in `title_column(level)`."""
SEVERAL = " + "
"""Joins the result types of an ad whose rows have more than one."""
DAILY_HISTORY = 28
"""Days beyond both this and the attribution window are summed into one."""
SPEND_HISTORY = 120
"""The same for a log with costs, whose past budgets show how returns fall."""
_ALL_BUT_OVER = 0.05
"""A day of a click log counts as whole if no more than this of its usual traffic is to come."""
_TAKEN_UP = 0.5
"""An absent ad has ended if the others have gained this share of its spend. Higher keeps more ended
ads in the plan; lower gives up more that a download merely lacks."""


def title_column(level: str) -> str:
    return f"{TITLE}:{level}"


@dataclass(frozen=True, eq=False)
class Account:
    """Arrays have an entry for each row of `ads`. Money is in one currency, if rates are stated."""

    ads: pl.DataFrame
    """`AD`, which is the row's number; the path; and the ad's latest status, currency, names,
    shared budget and account, and its result type, each only if the log has them."""
    days: pl.DataFrame
    """By `AD` and `DAY`: trials, conversions, cost and value; the `budget` that held the ad, and
    the share of impressions `lost_to_budget`, both NaN if unknown. The oldest day sums all
    those before it."""
    hierarchy: tuple[str, ...]
    clock: Clock
    first_day: int
    hours: Floats
    """Recent trials by hour of the day."""
    download_ends: tuple[int, ...]
    """The date of each download's last row."""

    @cached_property
    def last_day(self) -> int:
        return int(self.last_row.max(initial=0))

    @cached_property
    def last_row(self) -> Ints:
        """The date of each ad's last row, even if all its figures are 0."""
        return self._last(np.ones(len(self.days), bool))

    @cached_property
    def off(self) -> Mask:
        return is_off(meanings(self._statuses[STATUS]))

    @cached_property
    def _statuses(self) -> pl.DataFrame:
        """Each ad's own latest, unless a later row of another ad shows a level above it as off."""
        own = self.labels(STATUS), self.labels(STATUS_COLUMN), pl.Series(DAY, self.last_row)
        ads = self.ads.select(*self.hierarchy, *own)
        off_words = own[0].filter(is_off(meanings(own[0]))).unique().implode()
        for column in own[1].drop_nulls().unique().sort():
            if node := self.hierarchy[: depth_of(column, self.hierarchy)]:
                stops = (pl.col(STATUS_COLUMN) == column) & pl.col(STATUS).is_in(off_words)
                latest = pl.col(DAY) == pl.max(DAY).over(node)
                status = pl.when(stops & latest).then(STATUS).max().over(node)
                follows = status.is_not_null() & ~latest
                ads = ads.with_columns(
                    pl.when(follows).then(status).otherwise(STATUS).alias(STATUS),
                    pl.when(follows)
                    .then(pl.lit(column))
                    .otherwise(STATUS_COLUMN)
                    .alias(STATUS_COLUMN),
                )
        return ads

    @cached_property
    def missing(self) -> Mask:
        """Ran to the end of one download, and is not in the later ones, nor is its money."""
        ends, latest = np.array(self.download_ends, np.int64), self.last_day
        earlier = ends[ends < latest]
        earlier = earlier[(earlier > latest - LATELY) | (earlier == earlier.max(initial=0))]
        absent = np.isin(self.last_row, earlier)
        if self.hierarchy[:1] == (PLATFORM,):  # each is fetched on its own, even into one table
            rows = self.ads.select(PLATFORM, pl.Series(DAY, self.last_row))
            own_end = rows.select(pl.max(DAY).over(PLATFORM)).to_series().to_numpy()
            absent = (absent | (self.last_row == own_end)) & (self.last_row < latest)
        absent &= ~self.off
        volume = self.run_rate.cost if self.run_rate.cost.any() else self.run_rate.trials
        daily = volume / self.run_rate.lengths
        present = ~absent[self._recent]
        now = daily[present, self.run_rate.spend_period].sum()
        missing = np.zeros(len(self.ads), bool)
        for ads, period in self._by_last_period(absent):
            if now - daily[present, period].sum() < _TAKEN_UP * daily[ads, period].sum():
                missing[self._recent[ads]] = daily[ads, period] > 0
        return missing

    @cached_property
    def spend(self) -> Floats:
        """A day's; in a log without dates, the whole log's. A missing ad keeps its last."""
        spend = self.by_ad(self.run_rate.spend)
        for ads, period in self._by_last_period(self.missing):
            spend[self._recent[ads]] = self.run_rate.until(ads, period).spend
        return spend * ~self.off

    @cached_property
    def budget(self) -> Floats:
        """The latest daily budget of the campaign or ad set that holds each ad; NaN if unknown."""
        known = self.days.filter(pl.col("budget").is_not_nan()).sort(DAY)
        latest = known.unique(AD, keep="last")
        budget = np.full(len(self.ads), np.nan)
        budget[latest[AD].to_numpy()] = latest["budget"].to_numpy()
        return budget

    @cached_property
    def running(self) -> Mask:
        """An ad without a trial all week runs only if it is still spending, as a new one may be."""
        since = self._dates[self.run_rate.spend_period]
        clicked = self._last(self._cells("trials") > 0) > min(self.last_day - LATELY, since - 1)
        active = (clicked | (self._last_active >= since)) & (self.by_ad(self.run_rate.ended) == 0)
        running: Mask = (active & ~self.off) | self.missing
        return running

    def left_out(self) -> pl.DataFrame:
        """`AD` and `reason` for each ad that is not running, the latest to have run first."""
        source = pl.col(STATUS_COLUMN).fill_null("Its status")
        last = pl.col(DAY).cast(pl.Int32).cast(pl.Date).cast(pl.String)
        reason = (
            pl.when("off")
            .then(pl.format("{} is {}.", source, STATUS))
            .when(~pl.col("clicked"))
            .then(pl.lit("It has had no trials, and is not spending."))
            .when(pl.col(DAY) <= int(self._cells(DAY).min()), self._oldest_is_sum)
            .then(pl.format("It last ran on or before {}.", last))
            .otherwise(pl.format("It has not run since {}.", last))
        )
        clicked = sum_by(self._cells(AD), self._cells("trials"), len(self.ads)) > 0
        known = {name: self._statuses[name] for name in (STATUS, STATUS_COLUMN)}
        ran = {"off": self.off, "clicked": clicked, DAY: np.maximum(self._last_active, 0)}
        table = pl.DataFrame({AD: self.ads[AD], **known, **ran}).filter(~self.running)
        return table.sort(DAY, descending=True, maintain_order=True).select(AD, reason=reason)

    def labels(self, column: str) -> pl.Series:
        """A column of `ads`; all null if the log has nothing for it."""
        if column in self.ads.columns:
            return self.ads[column]
        return pl.Series(column, dtype=pl.String).clear(len(self.ads))

    def names(self, level: str) -> pl.Series:
        """The latest name of each ad's node on a level that holds ids; null if it has none."""
        if level == self.hierarchy[-1]:
            return self.labels(TITLE)
        node = self.hierarchy[: self.hierarchy.index(level) + 1]
        columns = self.labels(title_column(level)).alias(TITLE), pl.Series(DAY, self.last_row)
        latest = pl.col(TITLE).sort_by(DAY, TITLE).drop_nulls().last().over(node)
        return self.ads.select(*node, *columns).select(latest).to_series()

    def spend_notes(self) -> Iterator[str]:
        """Where in the file today's spend is to be found."""
        if not self.clock.timed:
            yield "The log has no dates, so spend is for its whole period, not for a day."
            return
        run_rate, used = self.run_rate, self.run_rate.spend_period
        date = date_of(self._dates[used])
        unfinished = used == 0 and run_rate.last_part < 1
        stopped = (self.by_ad(run_rate.spend) * self.off).sum()
        less = f", less {stopped:,.2f} of ads that are now off" * bool(stopped >= 0.005)
        if self.clock.row_days > 1:
            days = run_rate.lengths[used] * (run_rate.last_part if unfinished else 1)
            span = f"{'about' if unfinished and not run_rate.unseen else 'the'} {days:.0f} days"
            yield f"Today's spend is the mean of {span} from {date}{less}."
        else:
            scaled = ", scaled to a whole day" * unfinished
            yield f"Today's spend is that of {date}{scaled}{less}."
        if run_rate.last_part < 1 and not run_rate.unseen:
            yield (
                f"The log's last {'day' if self.clock.row_days == 1 else 'period'} has "
                f"{run_rate.last_part:.0%} of the usual spend, and is taken to be incomplete. "
                "If you lowered all budgets and the report does not show it, give the new total."
            )

    @cached_property
    def run_rate(self) -> RunRate:
        """With a row for each ad that has a cell in `_dates`. `by_ad` gives every ad an entry."""
        dates, day = self._dates, self._cells(DAY)
        row, is_recent = find(self._recent, self._cells(AD))
        column = np.searchsorted(-dates, -day)
        oldest = np.zeros(len(self._recent))
        np.maximum.at(oldest, row[is_recent], column[is_recent])
        used, shape = is_recent & (day >= dates[-1]), (len(self._recent), len(dates))
        cell = (row * shape[1] + column)[used]
        trials, cost = (
            sum_by(cell, self._cells(name)[used], shape[0] * shape[1]).reshape(shape)
            for name in ("trials", "cost")
        )
        ends = np.array([self.clock.day_after(int(date)) for date in dates])
        lengths = np.minimum(ends, np.r_[ends[0], dates[:-1]]) - dates
        if self._oldest_is_sum and dates[-1] == day.min():
            lengths[-1] = dates[-2] - self.first_day
        began = np.arange(shape[1]) <= oldest[:, None]
        budget = np.full(shape, np.nan)
        budget.flat[cell] = self._cells("budget")[used]
        return RunRate(trials, cost, began, budget, lengths.astype(np.float64), self._unseen)

    def by_ad(self, figure: Floats | Mask) -> Floats:
        """One of `run_rate`'s figures, and 0 for the other ads."""
        found = np.zeros(len(self.ads))
        found[self._recent] = figure
        return found

    def _cells(self, column: str) -> Array:
        return self.days[column].to_numpy()

    def _last(self, cells: Mask) -> Ints:
        last = np.full(len(self.ads), np.iinfo(np.int32).min, np.int64)
        np.maximum.at(last, self._cells(AD)[cells], self._cells(DAY)[cells].astype(np.int64))
        return last

    @cached_property
    def _last_active(self) -> Ints:
        return self._last((self._cells("trials") > 0) | (self._cells("cost") > 0))

    @cached_property
    def _oldest_is_sum(self) -> bool:
        return bool(self.first_day < self._cells(DAY).min() < self.last_day)

    @cached_property
    def _dates(self) -> Ints:
        """The first day of each recent period, the latest first."""
        dates = distinct(self._cells(DAY)).astype(np.int64)[::-1]
        if self.clock.row_days > 1:
            return dates[:-1] if self._oldest_is_sum and len(dates) > 2 else dates
        return np.arange(self.last_day, dates[dates > self.last_day - DAILY_HISTORY][-1] - 1, -1)

    @cached_property
    def _recent(self) -> Ints:
        return np.flatnonzero(self.last_row >= self._dates[-1])

    def _by_last_period(self, chosen: Mask) -> Iterator[tuple[Mask, int]]:
        """The chosen rows of `run_rate`, grouped by the period of their last cell."""
        last, chosen = self.last_row[self._recent], chosen[self._recent]
        for date in np.unique(last[chosen]):
            yield chosen & (last == date), int(np.searchsorted(-self._dates, -date))

    @property
    def _unseen(self) -> float:
        """The part of the last day's traffic that comes after the as-of time, or that
        of the last week or month that comes after the report's stated end."""
        end = self.clock.day_after(self.last_day)
        if self.last_day < self.clock.stated_end < end:
            return (end - self.clock.stated_end) / (end - self.last_day)
        if not (self.clock.timed and self.hours.any()):
            return 0.0
        left = max(self.clock.midnight(self.last_day + 1) - self.clock.as_of, 0) / HOUR_LENGTH
        to_come = np.interp(left, range(25), np.r_[0, self.hours[::-1].cumsum()])
        part = float(to_come / self.hours.sum())
        return min(part, 0.99) if part > _ALL_BUT_OVER else 0.0

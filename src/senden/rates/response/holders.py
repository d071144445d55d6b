"""The campaigns, ad sets and shared budgets that hold the account's money, and their history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from senden._support.arrays import Array, Floats, Ints, Mask, distinct, sum_by
from senden._support.errors import InputError, suggestion
from senden._support.threads import in_threads
from senden.data.account.table import ACCOUNT_ID, AD, BUDGET_NAME, DAY, Account
from senden.rates.level.table import campaign_column
from senden.settings.log import PLATFORM
from senden.tables import casefolded

_SAME_BUDGET = 1.001
_BLOCK = 300
"""Holders whose grids fit in the processor's cache together."""


@dataclass(frozen=True, eq=False)
class Holders:
    account: Account
    of_ad: Ints
    """The holder of each of the account's ads."""
    ad_depth: Ints
    """How many levels of the hierarchy name each ad's campaign or ad set."""
    _columns: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.first_ad)

    @cached_property
    def first_ad(self) -> Ints:
        """The ad whose labels stand for each holder: the latest to have a row."""
        order = np.lexsort((-self.account.last_row, self.of_ad))
        return order[np.unique(self.of_ad[order], return_index=True)[1]]

    def total(self, by_ad: Floats | Mask) -> Floats:
        return sum_by(self.of_ad, by_ad, len(self))

    @cached_property
    def running(self) -> Mask:
        return self.total(self.account.running) > 0

    @cached_property
    def missing(self) -> Mask:
        """The latest download lacks all that it runs."""
        present = self.total(self.account.running & ~self.account.missing)
        missing: Mask = self.running & (present == 0)
        return missing

    @cached_property
    def budget(self) -> Floats:
        """The latest; NaN if the log has none."""
        latest = self.account.last_row == self.account.last_row[self.first_ad][self.of_ad]
        budget = np.full(len(self), np.nan)
        np.fmax.at(budget, self.of_ad[latest], self.account.budget[latest])
        return np.where(budget > 0, budget, np.nan)

    @cached_property
    def days(self) -> Ints:
        """The first day of each whole period of the history."""
        account = self.account
        days = distinct(account.days[DAY].to_numpy()).astype(np.int64)
        days = days[int(account.first_day < days[0] and len(days) > 1) :]
        days = days[: -1 if account.run_rate.last_part < 1 and len(days) > 1 else None]
        return np.arange(days[0], days[-1] + 1) if self.daily else days

    @property
    def daily(self) -> bool:
        return self.account.clock.row_days == 1

    @cached_property
    def lengths(self) -> Floats:
        """Of each period, in days."""
        ends = [self.account.clock.day_after(int(day)) for day in self.days]
        return (np.minimum(ends, np.r_[self.days[1:], ends[-1]]) - self.days).astype(np.float64)

    @property
    def next_day(self) -> int:
        """The first that the history lacks."""
        return int(self.days[-1] + self.lengths[-1])

    def history(self, column: str) -> Floats:
        """A column of the account's days, summed."""
        if column not in self._columns:
            cell, kept = self._cells
            cells = self.account.days[column].to_numpy()[kept].astype(np.float64)
            self._columns[column] = sum_by(cell, cells, len(self) * len(self.days))
        return self._columns[column].reshape(len(self), -1)

    def stated(self, column: str) -> Floats:
        """A column that each of a holder's rows repeats; NaN where it is unknown."""
        if column not in self._columns:
            found = np.full(len(self) * len(self.days), np.nan)
            if column in self.account.days.columns:
                cell, kept = self._cells
                cells = self.account.days[column].to_numpy()[kept]
                known = ~np.isnan(cells)
                np.fmax.at(found, cell[known], cells[known])
            self._columns[column] = found
        return self._columns[column].reshape(len(self), -1)

    @cached_property
    def spend(self) -> Floats:
        """By period, for each of its days."""
        spend: Floats = np.maximum(self.history("cost"), 0) / self.lengths
        return spend

    def fading(self, half_life: float) -> Floats:
        """Weights by holder and period, from 1 on the last period in which the holder spent."""
        last = np.where(self.spend > 0, self.days, self.days[0]).max(axis=1, keepdims=True)
        age = last - self.days
        return np.where(age >= 0, 0.5 ** (np.abs(age) / half_life), 0.0)

    @cached_property
    def _cells(self) -> tuple[Ints, Mask]:
        day = self.account.days[DAY].to_numpy()
        kept = (day >= self.days[0]) & (day <= self.days[-1])
        holder = self.of_ad[self.account.days[AD].to_numpy()[kept]]
        return holder * len(self.days) + self.days.searchsorted(day[kept]), kept


def campaign_depth(hierarchy: tuple[str, ...]) -> int:
    levels = [level for level in hierarchy if level != PLATFORM] or list(hierarchy)
    return hierarchy.index(campaign_column(levels)) + 1 if levels else 0


def holders_of(
    account: Account, level: str | None, levels: tuple[tuple[str, str], ...] = ()
) -> Holders:
    """`levels` pairs a platform with its own level. The log's budgets may show it to be another."""
    hierarchy, ads = account.hierarchy, account.ads
    campaign = campaign_depth(hierarchy)
    depth = np.full(len(ads), _depth(level, hierarchy) if level else campaign)
    platforms = account.labels(PLATFORM)
    for platform, own_level in levels:
        depth[(platforms == platform).fill_null(False).to_numpy()] = _depth(own_level, hierarchy)
    if not np.isnan(account.budget).all():
        depth = _where_budgets_are(account, depth, campaign)

    shared = account.labels(BUDGET_NAME)
    scope = [account.labels(name) for name in (PLATFORM, ACCOUNT_ID)]
    in_budget = _numbered(pl.DataFrame([*scope, shared]))
    own = _nodes(account, depth)
    key = np.where(shared.is_null().to_numpy(), own, own.max() + 1 + in_budget)
    return Holders(account, np.unique(key, return_inverse=True)[1], depth)


def _depth(level: str, hierarchy: tuple[str, ...]) -> int:
    names = [casefolded(name) for name in hierarchy]
    if casefolded(level) not in names:
        raise InputError(
            f"[budget] names the level {level!r}, which is not in the hierarchy. "
            f"{suggestion(level, hierarchy)}"
        )
    return names.index(casefolded(level)) + 1


def _where_budgets_are(account: Account, depth: Ints, campaign: int) -> Ints:
    """Ad sets without budgets share their campaign's, and rows that disagree each have one."""
    budget, last = account.budget, account.last_row
    campaigns = _nodes(account, np.full(len(depth), campaign))
    platforms = _numbered(account.labels(PLATFORM).to_frame())
    stated = (sum_by(of, ~np.isnan(budget), 0)[of] > 0 for of in (campaigns, platforms))
    depth = np.where(~next(stated) & next(stated), np.minimum(depth, campaign), depth)
    for _ in account.hierarchy:
        node = _nodes(account, depth)
        rows = pl.DataFrame({"node": node, "last": last, "budget": budget}, nan_to_null=True)
        now = pl.col("budget").filter(pl.col("last") == pl.max("last"))
        differ = (now.max() > _SAME_BUDGET * now.min()).over("node").fill_null(False)
        deeper = rows.select(differ).to_series().to_numpy() & (depth < len(account.hierarchy) - 1)
        if not deeper.any():
            break
        depth = depth + deeper
    return depth


def _nodes(account: Account, depth: Ints) -> Ints:
    levels = [
        pl.when(pl.Series(depth > at)).then(pl.col(level))
        for at, level in enumerate(account.hierarchy)
    ]
    return _numbered(account.ads.select(*levels, pl.Series("@depth", depth)))


def _numbered(rows: pl.DataFrame) -> Ints:
    return rows.to_struct().rank("dense").to_numpy().astype(np.intp) - 1


def in_blocks(work: Callable[..., Sequence[Floats]], *arrays: Array) -> list[Floats]:
    """`work(*arrays)`, where holders are independent rows: in threads, and within the cache."""
    blocks = zip(*(np.array_split(one, len(one) // _BLOCK + 1) for one in arrays), strict=True)
    results = in_threads(lambda block: work(*block), list(blocks))
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def row_means(values: Floats, weights: Floats | Mask, otherwise: float) -> Floats:
    total = weights.sum(axis=1)
    return np.where(
        total > 0, (values * weights).sum(axis=1) / np.maximum(total, 1e-300), otherwise
    )

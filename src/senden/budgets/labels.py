"""What each holder is called, on which platform it is, and in which currency."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from senden._support.arrays import Floats, Mask
from senden.budgets.platform_rules import Depth
from senden.data.account.table import BUDGET_NAME, CURRENCY
from senden.data.events.money import currency_code
from senden.rates.response.holders import Holders, campaign_depth
from senden.settings import LogSettings
from senden.settings.log import PLATFORM

SHARED = "shared_budget"


@dataclass(frozen=True, eq=False)
class HolderLabels:
    holders: Holders
    log: LogSettings
    name_columns: Mapping[str, str]
    """For each level that has one, the log's column of its names."""
    only_platform: str | None

    @cached_property
    def levels(self) -> tuple[str, ...]:
        return self.holders.account.hierarchy[: int(self.holders.ad_depth.max())]

    @cached_property
    def by_ad(self) -> pl.DataFrame:
        """The levels down to the ad's holder, and their names."""
        account, depth = self.holders.account, self.holders.ad_depth
        columns = [pl.Series("@holder", self.holders.of_ad)]
        for at, level in enumerate(self.levels):
            named = [account.ads[level].cast(pl.String)]
            if level in self.name_columns and self.name_columns[level] not in self.levels:
                named.append(account.names(level).alias(self.name_columns[level]))
            columns += [column.set(pl.Series(depth <= at), None) for column in named]
        return pl.DataFrame(columns)

    @cached_property
    def paths(self) -> pl.DataFrame:
        """A row for each holder. That of a shared budget lists its running campaigns."""
        shared = self.of_first_ad(BUDGET_NAME).alias(SHARED)
        paths = self.by_ad[self.holders.first_ad]
        if shared.null_count() < len(shared):
            shown = self.holders.account.running | ~self.holders.running[self.holders.of_ad]
            listed = pl.exclude("@holder").drop_nulls().unique(maintain_order=True).str.join(" + ")
            members = self.by_ad.filter(shown).group_by("@holder").agg(listed.replace("", None))
            paths = members.sort("@holder").with_columns(shared)
        return paths.drop("@holder") if paths.width > 1 else pl.DataFrame({"campaign": ["all"]})

    @cached_property
    def id_paths(self) -> list[tuple[str, ...]]:
        """What tells the holders apart for good: their labels in the hierarchy."""
        return self._paths({level: pl.col(level) for level in self.levels})

    @cached_property
    def numbers(self) -> dict[tuple[str, ...], int]:
        """The holder that has each of `id_paths`."""
        return {path: at for at, path in enumerate(self.id_paths)}

    @cached_property
    def name_paths(self) -> list[tuple[str, ...]]:
        names = {level: self.name_columns.get(level, level) for level in self.levels}
        return self._paths({level: pl.coalesce(name, level) for level, name in names.items()})

    @cached_property
    def titles(self) -> list[str]:
        """The names from the campaign down, after the platform where there are several."""
        start = max(campaign_depth(self.holders.account.hierarchy) - 1, 0)
        platform = self.levels[:1] == (PLATFORM,) and start > 0
        return [
            " › ".join(path[:platform] + (path[start:] or path[-1:])) for path in self.name_paths
        ]

    @cached_property
    def platforms(self) -> list[str | None]:
        own = self.of_first_ad(PLATFORM).to_list()
        return [name or self.only_platform for name in own]

    @cached_property
    def depths(self) -> list[Depth]:
        deep = self.holders.ad_depth > campaign_depth(self.holders.account.hierarchy)
        return ["ad_set" if one else "campaign" for one in deep[self.holders.first_ad]]

    @cached_property
    def currencies(self) -> list[str | None]:
        """Each holder's own."""
        codes = [label and currency_code(label) for label in self.of_first_ad(CURRENCY)]
        known = set(codes) - {None}
        usual = known.pop() if len(known) == 1 else self.log.stated_currency
        return [code or usual for code in codes]

    @cached_property
    def exchange_rates(self) -> Floats:
        """What a unit of each holder's own currency is worth in the plan's."""
        rates = {currency_code(code): rate for code, rate in self.log.exchange_rates.items()}
        return np.array([rates.get(code or "", 1.0) for code in self.currencies], float)

    @cached_property
    def currency(self) -> str | None:
        """That of the plan's amounts."""
        if self.log.exchange_rates:
            rates = self.log.exchange_rates.items()
            return next((code.upper() for code, rate in rates if rate == 1), None)
        return next(filter(None, self.currencies), None)

    def of_first_ad(self, column: str) -> pl.Series:
        return self.holders.account.labels(column).cast(pl.String)[self.holders.first_ad]

    def named(self, name: str | tuple[str, ...]) -> Mask:
        """The holders whose path, or else whose parents' path, ends with the name."""
        end = (name,) if isinstance(name, str) else tuple(name)
        both = list(zip(self.id_paths, self.name_paths, strict=True))
        for above in range(len(self.levels) + 1):
            found = [
                any(path[: len(path) - above][-len(end) :] == end for path in paths)
                for paths in both
            ]
            if any(found):
                return np.array(found)
        members = (self.by_ad[column] == end[-1] for column in self.by_ad.columns[1:])
        shares = pl.DataFrame(list(members)).select(pl.any_horizontal(pl.all())).to_series()
        sharing: Mask = self.holders.total(shares.fill_null(False).to_numpy()) > 0
        sharing &= self.of_first_ad(BUDGET_NAME).is_not_null().to_numpy()
        return sharing

    def _paths(self, columns: Mapping[str, pl.Expr]) -> list[tuple[str, ...]]:
        if not columns:
            return [("all",)]
        rows = self.paths.select(**columns).rows()
        own = self.of_first_ad(BUDGET_NAME), self.of_first_ad(PLATFORM)
        return [
            tuple(label for label in ((platform, shared) if shared else row) if label is not None)
            for row, shared, platform in zip(rows, *own, strict=True)
        ]

"""A plan's rows, joined to the campaigns and ads that spend each budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import polars as pl

from senden.budgets.labels import HolderLabels
from senden.budgets.plan import BudgetPlan
from senden.budgets.table import actual_periods
from senden.data.account.table import BUDGET_NAME
from senden.data.events.clock import date_of
from senden.model import Model


def has_budgets(model: Model) -> bool:
    """Whether the log is of a kind for which budgets can be planned."""
    return bool(model.scorer.log.cost and model.scorer.clock.timed)


@dataclass(frozen=True, eq=False)
class BudgetRows:
    model: Model
    plan: BudgetPlan

    @cached_property
    def labels(self) -> HolderLabels:
        return self.model.budget_holders(self.plan.options)

    @cached_property
    def table(self) -> pl.DataFrame:
        """The plan's figures, with `name`, `parents`, `holder`, and the `path` of the campaign or
        ad set. A shared budget has an empty path."""
        plan, labels, holders = self.plan, self.labels, self.labels.holders
        own = [labels.numbers[path] for path in plan.paths]
        ads, shared = holders.first_ad[own], labels.of_first_ad(BUDGET_NAME).is_not_null()[own]
        rows = self._ads[ads].rows() if self._ads.width else [()] * len(own)
        paths = [
            [] if is_shared else list(row[:depth])
            for row, depth, is_shared in zip(rows, holders.ad_depth[ads], shared, strict=True)
        ]
        names = [labels.name_paths[at] or ("(blank)",) for at in own]
        why = pl.col("reason").str.replace("^(?:Keep|Pause): ", "")  # the action stands beside it
        return plan.table.drop(labels.paths.columns).with_columns(
            name=pl.Series([path[-1] for path in names]),
            parents=pl.Series([" › ".join(path[:-1]) for path in names]),
            holder=pl.Series(own),
            path=pl.Series(paths, dtype=pl.List(pl.String)),
            is_shared=shared,
            reason=why.str.head(1).str.to_uppercase() + why.str.slice(1),
        )

    @property
    def actual_dates(self) -> tuple[date, date]:
        """The first and last day that the actual figures sum."""
        holders = self.labels.holders
        return date_of(holders.days[actual_periods(holders)]), date_of(holders.next_day - 1)

    def is_held_by(self, path: Sequence[str]) -> bool:
        return bool(path) and list(path) in self.table["path"].to_list()

    def spent_by(self, path: Sequence[str]) -> pl.DataFrame:
        """The rows of the budgets from which a campaign or an ad spends."""
        if not path:
            return self.table
        under = (pl.nth(at) == label for at, label in enumerate(path))
        chosen = self._ads.select(pl.all_horizontal(under)).to_series().to_numpy()
        holders = pl.Series(self.labels.holders.of_ad[chosen])
        return self.table.filter(pl.col("holder").is_in(holders.implode()))

    @cached_property
    def _ads(self) -> pl.DataFrame:
        account = self.labels.holders.account
        return account.ads.select(pl.col(account.hierarchy).cast(pl.String).fill_null(""))

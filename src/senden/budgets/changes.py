"""A plan's changes, each as its platform knows it: by ids, and in the account's own currency."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from senden._support.arrays import Floats, Mask
from senden.budgets.bulk import BudgetChange
from senden.budgets.labels import HolderLabels
from senden.data.account.table import ACCOUNT_ID, BUDGET_NAME
from senden.data.events.budget_columns import is_daily
from senden.rates.response.holders import campaign_depth

_DAYS_OF_SPEND = 5
"""A budget of unknown type is a day's if it comes to fewer of its holder's busiest days."""


def changes_of(
    labels: HolderLabels, now: Floats, budget: Floats, changed: Mask
) -> Iterator[BudgetChange]:
    holders, account = labels.holders, labels.holders.account
    campaign = campaign_depth(account.hierarchy)
    shared, account_ids = labels.of_first_ad(BUDGET_NAME), labels.of_first_ad(ACCOUNT_ID)
    doubtful = _may_not_be_daily(labels)

    def identity(ad: int, depth: int) -> tuple[str | None, str | None]:
        """The id and the name."""
        if not 0 < depth <= len(labels.levels):
            return None, None
        level, row = labels.levels[depth - 1], labels.by_ad.row(ad, named=True)
        if level in labels.log.ids or level in labels.name_columns:
            return row[level], row.get(labels.name_columns.get(level, ""))
        return None, row[level]

    for at in map(int, np.flatnonzero(changed)):
        ads, rate = [int(holders.first_ad[at])], labels.exchange_rates[at]
        present, unknown = round(float(now[at] / rate), 2), np.isnan(holders.budget[at])
        if shared[at] and not budget[at]:  # a budget cannot be paused, only its campaigns
            members = labels.by_ad.with_row_index("@ad").filter(
                pl.Series(account.running), pl.col("@holder") == at
            )
            ads = members.unique(labels.levels, keep="first", maintain_order=True)["@ad"].to_list()
        for ad in ads:
            own = holders.ad_depth[ad]
            campaign_id, campaign_name = identity(ad, campaign)
            ad_set_id, ad_set_name = identity(ad, own if own > campaign else 0)
            yield BudgetChange(
                platform=labels.platforms[at],
                depth=labels.depths[at],
                account_id=account_ids[at],
                campaign_id=campaign_id,
                campaign_name=campaign_name,
                ad_set_id=ad_set_id,
                ad_set_name=ad_set_name,
                shared_budget=shared[at],
                currency=labels.currencies[at],
                budget_now=None if unknown else present,
                assumed_budget=present if unknown else None,
                may_not_be_daily=bool(doubtful[at]),
                budget_next=round(float(budget[at] / rate), 2),
                pause=not budget[at],
            )


def _may_not_be_daily(labels: HolderLabels) -> Mask:
    """The log's budgets are blank where their stated type is another."""
    holders, log = labels.holders, labels.log
    platform = np.unique([name or "" for name in labels.platforms], return_inverse=True)[1]
    blank = np.isnan(holders.budget)
    if not platform.any() and log.budget and (log.budget_type or is_daily(log.budget)):
        return blank
    unspent = holders.budget > _DAYS_OF_SPEND * holders.spend.max(axis=1)
    doubtful: Mask = unspent | (blank & np.isin(platform, platform[~blank]))
    return doubtful

"""What following `spend_next` earns, in simulated accounts whose returns fall as spend rises.

    python benchmarks/spend.py [--seeds 0 10] [--case NAME]

Each figure is the profit gained over leaving budgets alone, as a share of what knowing every ad's
true curve would gain, summed over the seeds. The worst seed's gain is a share of spend.
"""

import argparse
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from senden import Project
from senden._support.arrays import Floats
from senden.simulate.auction import Advertiser, Auction, Policy, profit_of


@dataclass(frozen=True)
class Case:
    auction: Auction
    every: int = 1
    worth: float | None = None
    """If given, senden is told the value of a conversion."""
    budgeted: bool = False
    """Whether senden is given the first total as its budget."""


CASES = {
    "standard": Case(Auction()),
    "weekly": Case(Auction(), every=7),
    "brand": Case(Auction(brand_lead=8)),
    "brand-budget": Case(Auction(brand_lead=8), budgeted=True),
    "thin": Case(Auction(spend=200)),
    "large": Case(Auction(spend=50_000)),
    "tuned": Case(Auction(cpa_sd=0.1, duds=0)),
    "steep": Case(Auction(elasticity=(0.3, 0.6))),
    "flat": Case(Auction(elasticity=(0.85, 0.95))),
    "valued": Case(Auction(), worth=1.0),
    "overspent": Case(Auction(), worth=0.7),
}


def unchanged(advertiser: Advertiser, budgets: Floats, value: float) -> Floats:
    return budgets


def all_knowing(advertiser: Advertiser, budgets: Floats, value: float) -> Floats:
    return advertiser.best_budgets(value)


def cpa_rule(advertiser: Advertiser, budgets: Floats, value: float) -> Floats:
    """By the last 14 days: up 20% if CPA is 20% under the account's, down 20% if 20% over it, and
    off after three CPAs without a conversion. The total is kept."""
    recent = advertiser.report().filter(pl.col("day") > pl.max("day") - pl.duration(days=14))
    sums = recent.group_by("ad").agg(pl.sum("cost", "conversions"))
    sums = advertiser.names.join(sums, "ad", "left", maintain_order="left").fill_null(0)
    cost, won = sums["cost"].to_numpy(), sums["conversions"].to_numpy()
    due = cost * won.sum() / cost.sum()
    factor = np.select([(won == 0) & (due > 3), due < 0.8 * won, due > 1.2 * won], [0, 1.2, 0.8], 1)
    moved = advertiser.spent(budgets) * factor
    return moved * budgets.sum() / moved.sum()


def following(case: Case) -> Policy:
    # As in a project's record.
    earlier: WeakKeyDictionary[Advertiser, pl.DataFrame] = WeakKeyDictionary()

    def policy(advertiser: Advertiser, budgets: Floats, value: float) -> Floats:
        model = Project(advertiser.auction.settings(), log=advertiser.report()).train()
        options = {"value": case.worth and value}
        options["budget"] = advertiser.auction.spend if case.budgeted else None
        advice = earlier[advertiser] = model.plan(earlier=earlier.get(advertiser), **options).table
        budgets = budgets.copy()
        budgets[advice["ad"].cast(int).to_numpy()] = advice["spend_next"].to_numpy()
        return budgets

    return policy


def compare(case: Case, seeds: range) -> str:
    def profits(policy: Policy, every: int) -> Floats:
        auctions = (replace(case.auction, seed=seed) for seed in seeds)
        return np.array([profit_of(policy, one, every, case.worth or 1) for one in auctions])

    base = profits(unchanged, 1)
    possible = (profits(all_knowing, 1) - base).sum()
    gains = {
        "senden": profits(following(case), case.every) - base,
        "daily rule": profits(cpa_rule, 1) - base,
        "weekly rule": profits(cpa_rule, 7) - base,
    }
    spend = case.auction.spend
    figures = (
        f"{name} {gain.sum() / possible:.0%} (worst {gain.min() / spend:+.0%})"
        for name, gain in gains.items()
    )
    return f"{possible / len(seeds) / spend:.0%} of spend to gain; {', '.join(figures)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 10))
    parser.add_argument("--case", choices=CASES, nargs="+", default=CASES)
    given = parser.parse_args()
    for name in given.case:
        print(f"{name}: {compare(CASES[name], range(*given.seeds))}", flush=True)

"""Accounts as they really are, on which a plain ranking would give bad advice."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from pytest import approx

from senden import Project
from senden.data.account.run_rate import weekday_factors
from senden.simulate.auction import Auction, profit_of

USUAL = {"s/a": (100, 0.05, 2), "s/b": (60, 0.04, 2), "s/c": (30, 0.05, 2.5), "t/d": (80, 0.04, 2)}
SPEND = [200, 120, 75, 160]
day = pl.col("day")


@pytest.fixture
def advice(trained):
    def allocate(rows, log=None, **options):
        table = trained(rows, cost="spend", **(log or {})).allocate(**options)
        return {row["ad"]: row for row in table.iter_rows(named=True)}

    return allocate


def column(advised, name):
    return [row[name] for row in advised.values()]


def paced(factors):
    return {name: (np.round(clicks * factors), *rest) for name, (clicks, *rest) in USUAL.items()}


@pytest.mark.parametrize("brand_ads", [1, 6])
def test_a_brands_cheap_conversions_pause_no_other_ad(report, advice, brand_ads):
    brand = {f"brand/{n}": (150, 0.15, 0.5) for n in range(brand_ads)}
    assert "pause" not in column(advice(report(USUAL | brand)), "action")


def test_an_ad_that_pays_is_not_paused_however_good_the_others(report, advice):
    ads = {f"brand/{n}": (900, 0.15, 0.5) for n in range(3)} | {"s/a": USUAL["s/a"]}
    assert advice(report(ads), value=80)["a"]["spend_next"] == 150


def test_an_ad_that_does_not_take_up_its_raises_gets_no_more(report, advice):
    cut = paced(np.r_[np.ones(24), 0.9, 0.8, 0.7, 0.6])
    stuck = advice(report(cut | {"brand/x": (300, 0.15, 0.5)}, 28))["x"]
    assert stuck["spend_next"] == approx(150, rel=0.05)  # the ceiling is not certain
    assert "unable to grow" in stuck["reason"]
    growing = np.round(300 * 1.2 ** np.r_[np.zeros(24), 1, 2, 3, 3])
    assert advice(report(cut | {"brand/x": (growing, 0.15, 0.5)}, 28))["x"]["action"] == "scale"


def test_an_ad_that_has_just_doubled_must_first_prove_itself(report, advice):
    def best(clicks):
        rows = report({"best": (clicks, 0.055, 1), "other": (3000, 0.05, 1)}, 28)
        dearer = pl.when(clicks=4000).then(2**0.4).otherwise(1)
        row = advice(rows.with_columns(pl.col("spend") * dearer))["best"]
        return row["spend_next"] / row["spend_now"]

    assert best(2000) > 1.05
    assert best([2000] * 26 + [4000] * 2) < 1


def test_the_price_of_clicks_alone_neither_scales_nor_pauses(report, advice):
    advised = advice(report(USUAL | {"junk/x": (8, 0, 0.1), "dear/y": (1, 0.15, 15)}, 28))
    assert [advised[ad]["action"] for ad in "xy"] == ["keep testing"] * 2
    assert advised["x"]["spend_next"] < 1.2 * advised["x"]["spend_now"]


def test_a_sunday_is_not_taken_for_every_day(report, advice):
    week = np.array([0.4, 1.1, 1.1, 1.1, 1.1, 1.1, 1.1])  # the log starts and ends on a Sunday
    rows = report(paced(np.resize(week, 29)), 29)
    saturday = rows.filter(day == date(2026, 3, 28))["spend"].to_list()
    assert column(advice(rows), "spend_now") == approx(saturday)


def test_weekday_factors_are_not_found_in_noise_or_in_growth():
    noise = np.random.default_rng(0).lognormal(0, 0.2, (200, 28))
    assert np.mean([np.abs(weekday_factors(totals) - 1) for totals in noise]) < 0.03
    assert weekday_factors(1.1 ** np.arange(28)) == approx(np.ones(7))


@pytest.mark.parametrize(("every", "days"), [("1w", 57), ("1w", 53), ("1mo", 122), ("1mo", 100)])
def test_whole_and_unfinished_weeks_and_months_give_a_days_spend(report, advice, every, days):
    rows = report(USUAL, days).group_by(day.dt.truncate(every), "group", "ad").sum()
    assert column(advice(rows), "spend_now") == approx(SPEND, rel=0.03)


def test_an_unfinished_month_serves_where_other_ads_spend_in_it(report, advice):
    ads = {"old": ([100] * 61 + [0] * 10, 0.05, 1), "new": ([0] * 61 + [100] * 10, 0.05, 1)}
    rows = report(ads, 71).group_by(day.dt.truncate("1mo"), "group", "ad").sum()
    assert advice(rows)["new"]["spend_now"] == approx(100)


@pytest.mark.parametrize("stated_in", ["day", "Reporting ends"])
def test_an_unfinished_month_has_the_days_that_the_report_states(report, trained, stated_in):
    ads = {"old": ([100] * 61 + [0] * 9, 0.05, 1), "new": ([0] * 61 + [150] * 9, 0.05, 1)}
    months = report(ads, 70).group_by(day.dt.truncate("1mo"), "group", "ad")
    rows = months.agg(pl.sum("clicks", "conversions", "spend"), day.max().alias("Reporting ends"))
    if stated_in == "day":
        rows = rows.with_columns(day=pl.format("{} - {}", day, "Reporting ends"))
    else:
        rows = rows.with_columns(day.alias("Reporting starts"))
    plan = trained(rows, cost="spend").plan()
    assert plan.table["spend_now"].sum() == approx(150)
    assert "Today's spend is the mean of the 9 days from 2026-05-01." in plan.notes


def test_a_download_at_noon_gives_a_whole_days_spend(report, trained):
    plan = trained(report(paced(np.r_[np.ones(20), 0.3])), cost="spend").plan()
    assert plan.table["spend_now"].to_list() == approx(SPEND, rel=0.01)
    assert "taken to be incomplete" in plan.notes[-1]


@pytest.mark.parametrize("repeated", [False, True], ids=["each day's", "the present on every day"])
def test_a_cut_of_every_budget_is_no_unfinished_day(report, trained, repeated):
    def spend_now(last_spend, last_budget):
        rows = report(paced(np.r_[np.ones(20), last_spend]))
        cut = pl.when(repeated | (day == day.max())).then(last_budget).otherwise(1)
        rows = rows.with_columns(budget=pl.max("spend").over("ad") * cut)
        return trained(rows, cost="spend", budget="budget").plan().totals.spend_now

    assert spend_now(0.5, 0.5) == approx(sum(SPEND) / 2)
    assert spend_now(0.5, 1) == spend_now(0.2, 0.5) == approx(sum(SPEND))


@pytest.mark.parametrize(("last", "spend"), [(9, 40), (30, 30)])
def test_a_small_accounts_last_day_is_unfinished_only_beyond_chance(report, advice, last, spend):
    assert advice(report({"a": ([40] * 20 + [last], 0.05, 1)}))["a"]["spend_now"] == spend


def test_an_ad_that_stopped_is_not_restarted_where_spend_is_erratic(report, advice):
    jumpy = np.random.default_rng(0).lognormal(0, 0.5, (4, 21))
    ads = {f"s/{n}": (np.round(100 * clicks), 0.05, 1) for n, clicks in enumerate(jumpy)}
    assert "ended" not in advice(report(ads | {"s/ended": ([100] * 19 + [0, 0], 0.09, 1)}))


def test_missing_costs_make_no_ad_look_free(report, advice):
    rows = report(USUAL | {"organic/free": (300, 0.05, 0)})
    advised = advice(rows.with_columns(pl.when(day < date(2026, 3, 20)).then("spend")))
    assert advised.pop("free")["spend_next"] == 0
    assert column(advised, "spend_now") == approx(SPEND)
    assert column(advised, "expected_cost") == approx([2, 2, 2.5, 2], rel=0.01)


@pytest.mark.parametrize("recorded", [day < date(2026, 3, 8), day > date(2026, 3, 15)])
def test_days_without_values_do_not_make_a_loss(report, advice, recorded):
    rows = report(USUAL).with_columns(worth=pl.when(recorded).then(70 * pl.col("conversions")))
    first = advice(rows, {"value": "worth"})["a"]
    assert first["expected_value"] / first["cvr"] == approx(70, rel=1e-3)


def test_one_huge_order_does_not_crown_its_ad(report, advice):
    huge = pl.when(ad="c", day=date(2026, 3, 9)).then(30_000).otherwise(70 * pl.col("conversions"))
    returns = column(
        advice(report(USUAL).with_columns(worth=huge), {"value": "worth"}), "expected_roas"
    )
    assert returns[2] < 2 * returns[0]


def test_last_years_costs_fade(report, advice):
    rows = report({"a": (100, 0.05, 1)}, 365)
    dearer = pl.when(day > date(2027, 1, 17)).then(400.0).otherwise("spend")
    assert advice(rows.with_columns(spend=dearer))["a"]["expected_cost"] == approx(3.25, abs=0.4)


def test_following_the_advice_earns_more_where_returns_fall():
    auction = Auction(ads=45, spend=9000, warm_up=14, days=14, brand_lead=6, elasticity=(0.4, 0.8))

    def profit(policy):
        return sum(profit_of(policy, replace(auction, seed=seed), every=2) for seed in (0, 1))

    def following(advertiser, budgets, value):
        project = Project(auction.settings(), log=advertiser.report())
        table = project.train(model="hierarchical").allocate()
        budgets = budgets.copy()
        budgets[table["ad"].cast(int).to_numpy()] = table["spend_next"].to_numpy()
        return budgets

    unchanged = profit_of(lambda advertiser, budgets, value: budgets, auction)
    best = profit_of(lambda advertiser, budgets, value: advertiser.best_budgets(value), auction)
    assert profit_of(following, auction) - unchanged > 0.25 * (best - unchanged)


def test_a_campaigns_busy_day_is_not_taken_for_growth(report, advice):
    clicks = np.round(300 * np.random.default_rng(1).lognormal(0, 0.5, (3, 21)))
    clicks[:, -1] = 900, 300, 100
    costs = 1.0, 1.2, 1.45
    ads = {f"c{n}/{n}": (clicks[n], 0.05, cost) for n, cost in enumerate(costs)}
    advised = advice(report(ads))
    assert advised["0"]["spend_next"] > advised["0"]["spend_now"]
    assert advised["2"]["spend_next"] < advised["2"]["spend_now"]


def test_other_ads_do_not_absorb_a_brands_daily_demand(report, advice):
    def others(last):
        brand = {"brand/x": ([1000] * 27 + [last], 0.2, 0.5)}
        rest = {f"c{n}/{n}": (100, 0.04, 2) for n in range(3)}
        budget = dict.fromkeys(rest, 200.0) | {"brand/x": 2000.0}
        advised = advice(report(rest | brand, 28, budget=budget), {"budget": "budget"}, value=80)
        return sum(advised[ad]["spend_next"] for ad in "012")

    assert [others(850), others(1200)] == approx([600, 600])


def test_a_brand_that_earlier_advice_wore_down_goes_back_to_what_it_spent(report, advice):
    demand = np.tile([1.1, 0.9, 1.1, 0.9, 1.1, 0.9, 1], 4)
    brand = {"brand/x": (np.round(demand * np.repeat([1000, 970, 940, 900], 7)), 0.6, 0.5)}
    advised = advice(report(USUAL | brand, 28), value=80)
    assert advised.pop("x")["spend_next"] == approx(500, rel=0.02)
    assert sum(column(advised, "spend_next")) == approx(sum(SPEND), rel=0.02)


@pytest.mark.parametrize(("follows", "scale"), [(True, 1), (False, 1), (True, 0.7)])
def test_the_total_of_a_followed_allocation_is_kept(tmp_path, report, follows, scale):
    (tmp_path / "senden.toml").write_text(
        '[log]\npath = "log.csv"\ntime = "day"\ntrials = "clicks"\nconversions = "conversions"\n'
        'cost = "spend"\n[columns]\nhierarchy = ["group", "ad"]'
    )

    def allocated(good, poor):
        report({"a/good": (good, 0.06, 1), "b/poor": (poor, 0.04, 1)}, len(good)).write_csv(
            tmp_path / "log.csv"
        )
        project = Project(tmp_path / "senden.toml")
        project.train(model="hierarchical")
        first, again = project.allocate_to(None, None), project.plan()
        assert first.totals == again.totals
        return first

    before = [1000] * 21
    assert allocated(before, before).table["spend_next"].to_list() == [1250, 750]
    good, poor = (1050 * scale, 750 * scale) if follows else (850, 950)
    plan = allocated([*before, good, good], [*before, poor, poor])
    kept = follows and scale == 1
    assert plan.totals.spend_next == (2000 if kept else 1800 * scale)
    assert any("its total is kept" in note for note in plan.notes) == kept

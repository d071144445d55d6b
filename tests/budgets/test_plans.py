"""Plans under each of the user's limits."""

import json
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

from senden import InputError, Project
from senden.budgets.bulk import write_bulk_files
from senden.operations.budget_rows import BudgetRows
from senden.report.budgets import plan_section
from senden.simulate.campaigns import CampaignAccount, CampaignMarket

START = date(2026, 3, 2)


def trained(account, report=None, **sections):
    settings = account.settings()
    for name, keys in sections.items():
        settings[name] = settings.get(name, {}) | keys if isinstance(keys, dict) else keys
    report = account.report() if report is None else report
    return Project(settings, log=report).train(model="hierarchical")


@pytest.fixture(scope="module")
def account():
    return CampaignAccount(CampaignMarket(warm_up=45, seed=2))


@pytest.fixture(scope="module")
def model(account):
    return trained(
        account,
        account.report().with_columns(value=pl.col("conversions") * 90.0),
        log={"value": "value"},
    )


def row(plan, name):
    return plan.table.row(by_predicate=pl.col("campaign") == name, named=True)


def steady(campaigns, days=28, **columns):
    """Each campaign is its name, daily cost, daily conversions and any further cells."""
    rows = [
        {"day": START + timedelta(day), "campaign": name, "ad": f"{name} ad", "clicks": 200}
        | {"cost": float(cost), "budget": float(cost), "conversions": won, **columns, **dict(*more)}
        for day in range(days)
        for name, cost, won, *more in campaigns
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def test_the_plan_has_the_documented_columns_and_the_files_own_sums(account, model):
    table, report = model.budget().table, account.report()
    documented = (
        "campaign budget_now budget_next spend_now spend_expected conversions_expected "
        "conversions_expected_low conversions_expected_high marginal_cpa limited_by reason"
    )
    assert set(documented.split()) < set(table.columns)
    lately = report.filter(pl.col("day") > report["day"].max() - timedelta(28))
    sums = lately.group_by("campaign").agg(pl.sum("cost", "conversions"), pl.last("budget"))
    both = table.join(sums, on="campaign")
    assert both["actual_spend"].to_list() == pytest.approx(both["cost"].to_list())
    assert both["actual_cpa"].to_list() == pytest.approx(
        (both["cost"] / both["conversions"]).to_list(), abs=0.01
    )
    assert both["budget_now"].to_list() == both["budget"].to_list()


def test_the_plan_is_the_optimum_that_a_general_solver_finds(model):
    plan = model.budget(daily=3000)
    problem, _, bounds, solution = plan._inputs
    bounds = bounds.stepped(0.72, 1.28)

    def value(scale):
        return (problem.conversions(scale * bounds.now) * problem.value).sum() / 1e4

    best = minimize(
        lambda scale: -value(scale),
        np.ones(len(bounds.now)),
        bounds=np.c_[bounds.low, bounds.high] / bounds.now[:, None],
        constraints={
            "type": "ineq",
            "fun": lambda s: 1 - problem.curves.spend.at(s * bounds.now).sum() / 3000,
        },
    )
    assert value(solution.budget / bounds.now) == pytest.approx(-best.fun, rel=2e-3)
    assert plan.totals.value_expected > plan.totals.value_now * 3000 / plan.totals.spend_now


def test_following_the_plans_gains_and_keeps_the_total():
    account = CampaignAccount(CampaignMarket(warm_up=42, days=35, seed=5))
    first = account.budgets
    for _ in range(4):
        advice = dict(trained(account).budget().table["campaign", "budget_next"].rows())
        for _ in range(7):
            account.run_day(np.array([advice[name] for name in account.names]))
    week = range(account.day, account.day + 7)
    (spend, _, won), (held_spend, _, held_won) = (
        np.sum([account.expected(budgets, day) for day in week], axis=(0, 2))
        for budgets in (account.budgets, first)
    )
    # Without a record of plans, each one estimates the present total anew, to about 2%.
    assert spend == pytest.approx(held_spend, rel=0.06)
    assert won / spend > 1.05 * held_won / held_spend


@pytest.mark.parametrize("seed", range(12))
def test_limits_hold_and_words_agree_with_numbers(model, seed):
    rng, present = np.random.default_rng(seed), model.budget()
    total = present.totals.spend_now * rng.choice([0.3, 0.85, 1, 1.1, 1.8])
    locked, floored, capped = (
        present.table.row(int(at), named=True) for at in rng.choice(10, 3, replace=False)
    )
    step = [None, 0.1, 0.5][seed % 3]
    limits = [
        {"name": locked["campaign"], "locked": True},
        {"name": floored["campaign"], "floor": floored["budget_now"] * 0.97},
        {"name": capped["campaign"], "cap": capped["budget_now"] * 1.02},
    ]
    plan = model.budget(daily=total, max_step=step, limit=limits)
    assert row(plan, locked["campaign"])["budget_next"] == locked["budget_now"]
    assert row(plan, floored["campaign"])["budget_next"] >= limits[1]["floor"]
    assert row(plan, capped["campaign"])["budget_next"] <= limits[2]["cap"]
    met = plan.totals.spend_expected == pytest.approx(total, rel=0.011)
    assert met != any(note.startswith("The plan spends") for note in plan.notes)
    widened = any("needs changes of over" in note for note in plan.notes)
    for one in plan.table.to_dicts():
        change = one["budget_next"] / one["budget_now"] - 1
        assert widened or abs(change) <= (step or 0.28) + 1e-9
        assert one["action"] == ("raise" if change > 0 else "cut" if change < 0 else "keep")
        assert one["reason"].lower().startswith(one["action"]) or one["limited_by"] == "locked"
        assert (
            one["conversions_expected_low"]
            < one["conversions_expected"]
            < one["conversions_expected_high"]
        )


@pytest.mark.parametrize("factor", [0.1, 0.5, 1.6])
def test_a_total_beyond_one_step_is_still_met(model, factor):
    total = factor * model.budget().totals.spend_now
    assert model.budget(daily=total).totals.spend_expected == pytest.approx(total, rel=0.01)


def test_a_target_lowers_spend_only_as_far_as_it_must(model):
    free = model.budget().totals
    cpa = free.spend_expected / free.conversions_expected
    tight = model.budget(target_cpa=0.97 * cpa).totals
    assert tight.spend_expected / tight.conversions_expected == pytest.approx(0.97 * cpa, rel=0.005)
    by_roas = model.budget(target_roas=90 / (0.97 * cpa)).totals
    assert by_roas.spend_expected == pytest.approx(tight.spend_expected, rel=0.02)
    loose = model.budget(target_cpa=1.3 * cpa)
    assert loose.totals.spend_expected == pytest.approx(free.spend_expected, rel=0.005)
    assert "The total holds spend back" in loose.notes[0]
    assert "out of this plan's reach" in model.budget(target_cpa=0.3 * cpa).notes[0]


def test_with_a_margin_the_last_money_just_pays(model):
    plan = model.budget(margin=0.4, max_step=0.9)
    free = plan.table.filter(pl.col("limited_by") == "margin", pl.col("action") != "keep")
    assert len(free) > 2
    assert (0.4 * free["marginal_roas"]).to_list() == pytest.approx([1] * len(free), rel=0.05)


def test_what_if_passes_through_the_plan_and_its_returns_fall(model):
    plan = model.budget()
    now = plan.what_if([plan.totals.daily]).row(0, named=True)
    assert now["conversions"] == pytest.approx(plan.totals.conversions_expected, rel=0.005)
    assert not now["extrapolated"]
    curve = plan.what_if()
    assert (curve["conversions"].diff() > 0).all()
    assert (curve["cpa"].diff() > 0).all()
    assert curve["extrapolated"][0] and curve["extrapolated"][-1]
    assert not plan.what_if([1e9])["reachable"][0]


def test_a_steady_account_keeps_its_total_and_leaves_out_small_changes(account):
    plan = trained(
        account,
        steady([("a", 500, 50), ("b", 500, 50), ("c", 100, 10)]).with_columns(
            clicks=pl.col("cost") * 2
        ),
    ).budget()
    assert plan.table["action"].to_list() == ["keep"] * 3
    assert plan.table["spend_expected"].to_list() == pytest.approx([500, 500, 100], rel=0.01)


def test_a_month_is_paced_by_what_it_has_spent_and_by_its_sales(account):
    report = steady([("a", 600, 20), ("b", 400, 12)], days=40)  # to 10 April
    plan = trained(account, report).budget(monthly=32_000)
    assert (plan.pacing.spent, plan.pacing.days_left) == (pytest.approx(10_000), 20)
    assert plan.totals.spend_expected == pytest.approx(1100, rel=0.005)

    sale = pl.col("day").is_between(date(2026, 3, 16), date(2026, 3, 20))
    report = report.with_columns(pl.col("conversions") * (1 + sale))
    calendar = [
        {"name": "Sale", "start": date(2026, month, 16), "end": date(2026, month, 20)}
        for month in (3, 4)
    ]
    model = trained(account, report, calendar=calendar)
    assert model.budget(monthly=32_000).pacing.daily == pytest.approx(22_000 / (15 + 2 * 5))
    assert model.budget(monthly=9000).table["action"].to_list() == ["pause"] * 2
    with pytest.raises(InputError, match="since 2026-03-01 is unknown"):
        trained(account, report.head(30)).budget(monthly=30_000)


def test_a_campaign_that_surely_wastes_its_money_pauses(account):
    model = trained(account, steady([("a", 500, 20), ("b", 500, 18), ("waste", 100, 0)]))
    plan = model.budget()
    assert (row(plan, "waste")["action"], row(plan, "waste")["budget_next"]) == ("pause", 0)
    assert plan.totals.spend_expected == pytest.approx(1100, rel=0.01)
    assert row(model.budget(limit=[{"name": "waste", "floor": 80}]), "waste")["budget_next"] == 80


def test_a_shared_budget_is_one_holder_and_what_is_off_is_listed(account):
    shared = {"pot": "Pot", "budget": 500.0}
    campaigns = [
        ("a", 300, 20, shared),
        ("b", 200, 15, shared),
        ("c", 500, 10),
        ("d", 90, 9, {"status": "Paused"}),
    ]
    report = steady(campaigns, pot="", status="Enabled")
    model = trained(account, report, log={"budget_name": "pot", "status": "status"})
    plan = model.budget()
    assert plan.table["campaign", "shared_budget", "budget_now", "action"].sort(
        "campaign"
    ).rows() == [
        ("a + b", "Pot", 500, "raise"),
        ("c", None, 500, "cut"),
    ]
    assert plan.left_out.rows() == [("d", None, "status is Paused.")]
    for name in "Pot", "b":
        assert (
            row(model.budget(limit=[{"name": name, "locked": True}]), "a + b")["action"] == "keep"
        )


def test_ad_sets_without_budgets_share_their_campaigns(account):
    own, held = {"campaign": "own"}, {"campaign": "held", "budget": None}
    sets = [("x", 100, 9, own), ("y", 200, 4, own), ("v", 100, 5, held), ("w", 100, 5, held)]
    report = steady(sets).with_columns(ad_set=pl.col("ad").str.head(1))
    columns = {"hierarchy": ["campaign", "ad_set", "ad"]}
    for level in "ad_set", "campaign":  # rows that disagree show the campaign to hold no budget
        table = trained(account, report, columns=columns, budget={"level": level}).budget().table
        assert set(table["campaign", "ad_set", "budget_now"].rows()) == {
            ("own", "x", 100),
            ("own", "y", 200),
            ("held", None, None),
        }


def test_platforms_keep_their_own_currency_unit_and_minimum(account):
    yen = {"platform": "Yahoo! JAPAN", "currency": "JPY"}
    campaigns = [
        ("good", 300, 30),
        ("yen", 45_000, 14, yen),
        ("small", 55, 2, {"platform": "TikTok"}),
    ]
    report = steady(campaigns, platform="Google Ads", currency="USD")
    log = {"currency": "currency", "exchange_rates": {"USD": 1, "JPY": 0.0067}}
    plan = trained(
        account, report, log=log, columns={"hierarchy": ["platform", "campaign", "ad"]}
    ).budget()
    changes = {change.campaign_name: change for change in plan.changes}
    assert (changes["yen"].currency, changes["yen"].budget_now) == ("JPY", 45_000)
    assert changes["yen"].budget_next % 100 == 0 < changes["yen"].budget_next < 45_000
    assert (changes["small"].budget_next, row(plan, "small")["limited_by"]) == (50, "minimum")
    assert plan.totals.currency == "USD"


def test_result_types_are_compared_only_by_their_values(account):
    campaigns = [("sales", 300, 6), ("more sales", 300, 3), ("leads", 100, 50, {"result": "lead"})]
    model = trained(account, steady(campaigns, result="purchase"), log={"result_type": "result"})
    plan = model.budget()
    assert (row(plan, "leads")["action"], plan.totals.conversions_expected) == ("keep", None)
    with pytest.raises(InputError, match="different results"):
        model.budget(target_cpa=50)
    valued = Project(
        account.settings() | {"allocation": {"values": {"purchase": 100, "lead": 0.9}}}
    )
    assert row(model.budget(valued.settings), "leads")["action"] == "cut"


def test_a_weekly_report_gives_daily_budgets(account):
    report = account.report().filter(pl.col("day") < START + timedelta(42))
    weekly = report.group_by(pl.col("day").dt.truncate("1w"), "campaign", "ad").agg(
        pl.sum("clicks", "cost", "conversions"), pl.last("budget")
    )
    by_week, by_day = (trained(account, rows).budget() for rows in (weekly, report))
    assert by_week.first_day == by_day.first_day == START + timedelta(42)
    assert by_week.totals.spend_now == pytest.approx(by_day.totals.spend_now, rel=0.05)


def test_without_budgets_the_advice_is_what_it_would_spend(account):
    plan = trained(account, account.report().drop("budget"), log={"budget": None}).budget()
    assert plan.table["budget_now"].is_null().all()
    assert all(change.budget_now is None for change in plan.changes)
    lower = plan.table.filter(pl.col("action") != "raise")
    assert lower["spend_expected"].to_list() == pytest.approx(
        lower["budget_next"].to_list(), rel=0.1
    )


def test_without_budgets_a_change_shows_the_estimate_that_it_starts_from(account):
    model = trained(account, account.report().drop("budget"), log={"budget": None})
    plan = model.budget()
    page = plan_section(BudgetRows(model, plan)).body
    cells = json.loads(re.search(r'{"count":.*}', page)[0])["cells"]
    moved = pl.DataFrame(cells).filter(pl.col("action").is_in(["raise", "cut"]))
    assert set(moved["action"]) == {"raise", "cut"}
    for before, after, reason in moved["estimated", "budget_next", "reason"].rows():
        verb, change = "Raise" if after > before else "Cut", abs(after / before - 1)
        assert reason.startswith(f"{verb} by {change:.0%} from an estimated {before:,.2f}:")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"daily": 1, "monthly": 30}, "only one of daily and monthly"),
        ({"daily": float("nan")}, "daily total is nan"),
        ({"margin": 35}, "write a share"),
        ({"dayly": 5}, "daily"),
        ({"limit": [{"name": "Campain 1", "locked": True}]}, "Campaign 1"),
        ({"limit": [{"name": "Campaign 1", "floor": 9, "cap": 5}]}, "above its cap"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(InputError, match=message):
        model.budget(**options)


@pytest.mark.parametrize("days", [1, 2, 5])
def test_a_very_short_report_gives_a_plan(account, days):
    plan = trained(account, steady([("a", 500, 20), ("b", 500, 5)], days=days)).budget()
    assert plan.totals.spend_expected == pytest.approx(1000, rel=0.02)
    assert np.isfinite(plan.what_if()["conversions"].to_numpy()).all()


def test_raises_for_a_far_higher_total_cannot_overspend_it_by_much(account):
    model = trained(account, account.report().drop("budget"), log={"budget": None})
    total = 10 * model.budget().totals.spend_now
    plan = model.budget(daily=total)
    assert plan.totals.spend_expected < total < plan.table["budget_next"].sum() < 1.26 * total
    assert any(note.startswith("The plan spends") for note in plan.notes)


@pytest.mark.parametrize(
    ("good", "poor", "total"),
    [(500, 400, 975), (450, 450, 900), (500, 200, 700), (500, 0, 500)],
    ids=["a raise unspent", "all cut alike", "a deep cut", "one ended"],
)
def test_without_budgets_only_a_change_that_was_meant_moves_the_total(account, good, poor, total):
    lately = pl.col("day") >= START + timedelta(42)
    cost = pl.when(~lately).then(500.0).when(campaign="a").then(good).otherwise(poor)
    report = steady([("a", 500, 20), ("b", 500, 15)], days=56).with_columns(cost=cost)
    model = trained(account, report.filter(pl.col("cost") > 0), log={"budget": None})
    assert model.budget().totals.daily == pytest.approx(total, rel=0.01)


def test_a_campaign_that_demand_seems_to_limit_keeps_room_for_its_busy_days(account):
    cost = pl.when(pl.col("day").dt.weekday() > 5, campaign="brand").then(200).otherwise("cost")
    report = steady([("brand", 620, 90), ("a", 500, 10), ("b", 500, 10)]).with_columns(cost=cost)
    brand = row(trained(account, report, log={"budget": None}).budget(), "brand")
    assert brand["budget_next"] > 620
    assert brand["spend_expected"] == pytest.approx(500, rel=0.06)


@pytest.mark.parametrize("typed", [True, False])
def test_a_budget_that_may_be_a_lifetimes_is_not_uploaded_as_a_days(account, typed, tmp_path):
    lifetime = {"budget": 15_000.0, "type": "Campaign total"}
    report = steady([("11", 500, 30), ("12", 500, 10, lifetime)], type="Daily")
    log = {"ids": ["campaign"], "budget_type": "type" if typed else None}
    model = trained(account, report, log=log, budget={"platform": "Google Ads"})
    plan = model.budget(limit=[{"name": "12", "cap": 400}])
    files = write_bulk_files(plan.changes, tmp_path)
    assert pl.read_csv(files.files[0].path)["Campaign ID"].to_list() == [11]
    assert ["a daily one" in one.reason for one in files.unwritten] == [True]


def test_an_unknown_budget_is_at_least_the_platforms_minimum_and_spends_no_more_for_that(account):
    campaigns = [("large", 300, 6), ("at the minimum", 49, 5), ("far below", 10, 1)]
    report = steady(campaigns, currency="USD").drop("budget")
    log, budget = {"budget": None, "currency": "currency"}, {"platform": "TikTok"}
    plan = trained(account, report, log=log, budget=budget).budget()
    assert plan.totals.spend_now == pytest.approx(359, rel=0.01)
    below = row(plan, "far below")
    assert (below["budget_next"], below["limited_by"]) == (50, "demand")
    assert below["spend_expected"] == pytest.approx(10, rel=0.02)
    assert row(plan, "at the minimum")["action"] == "raise"

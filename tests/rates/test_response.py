"""Response curves against known truth, and their parts against independent calculations."""

import numpy as np
import polars as pl
import pytest

from senden import Project
from senden.rates.response.holders import holders_of, in_blocks
from senden.rates.response.local_level import fit_local_level
from senden.rates.response.returns import fit_response
from senden.simulate.campaigns import CampaignAccount, CampaignMarket


def curves_of(account, report, **log):
    settings = account.settings()
    settings["log"] |= log
    model = Project(settings, log=report).train(model="hierarchical")
    curves = fit_response(holders_of(model.history.account, None))
    names = model.history.account.ads["campaign"][curves.holders.first_ad].to_list()
    return curves, np.array([account.names.index(name) for name in names])


@pytest.fixture(scope="module")
def explored():
    """Budgets that move often and far, so that the truth can be told."""
    account = CampaignAccount(CampaignMarket(spend=30_000, warm_up=14, days=84, seed=3))
    usual, rng = account.budgets, np.random.default_rng(0)
    for day in range(70):
        budgets = usual * rng.uniform(0.6, 1.4, len(usual)) if day % 3 == 0 else account.budgets
        account.run_day(usual if day > 65 else budgets)
    return account, *curves_of(account, account.report())


def next_week(account, budgets):
    days = range(account.day, account.day + 7)
    return np.mean([account.expected(budgets, day) for day in days], axis=0)


def test_elasticities_are_recovered_where_budgets_limit_spend(explored):
    account, curves, at = explored
    error = (curves.elasticity - account.elasticity[at])[~account.exhausted[at]]
    assert np.abs(error).max() < 0.15
    assert np.abs(error).mean() < np.abs(account.elasticity - 0.7).mean()


def test_a_higher_budget_is_spent_only_where_demand_allows(explored):
    account, curves, at = explored
    growth = curves.spend.at(1.25 * curves.spend.budget) / curves.spend_now
    assert growth[account.exhausted[at]].max() < 1.04
    assert np.median(growth[~account.exhausted[at]]) > 1.2


@pytest.mark.parametrize("factor", [0.4, 1, 1.25])
def test_next_weeks_spend_and_clicks_are_forecast(explored, factor):
    account, curves, at = explored
    spend, clicks, _ = next_week(account, factor * account.budgets)[:, at]
    forecast = curves.spend.at(factor * curves.spend.budget)
    assert np.abs(np.log(forecast / spend)).mean() < 0.05
    assert np.abs(np.log(curves.clicks(forecast) / clicks)).mean() < 0.09


def test_the_marginal_is_the_slope_of_conversions(explored):
    curves = explored[1]
    spend = curves.spend_now[:, None] * np.array([0.3, 1, 2])
    rise = curves.conversions(spend * 1.0001) - curves.conversions(spend * 0.9999)
    assert curves.marginal(spend) == pytest.approx(rise / (0.0002 * spend), rel=1e-3)


def test_impressions_lost_to_the_budget_show_the_ceiling_without_a_budget_column(explored):
    account = explored[0]
    exhausted = pl.col("campaign").is_in(np.array(account.names)[account.exhausted].tolist())
    report = account.report().with_columns(lost=pl.when(exhausted).then(0.0).otherwise(0.5))
    curves, at = curves_of(account, report.drop("budget"), budget=None, lost_to_budget="lost")
    growth = curves.spend.at(1.5 * curves.spend.budget) / curves.spend_now
    assert growth[account.exhausted[at]].max() < 1.2 < 1.4 < growth[~account.exhausted[at]].min()


def test_the_filter_agrees_with_generalised_least_squares():
    rng = np.random.default_rng(1)
    days, drift, noise = np.arange(0, 280, 7), 0.02, 0.2
    x, sampling = rng.normal(0, 0.3, len(days)), rng.uniform(0.002, 0.01, len(days))
    y = 0.4 * x + rng.normal(0, 0.05, len(days))
    sampling[5] = np.inf
    fit = fit_local_level(y[None], x[None], sampling[None], days, (drift,), (noise,), 0.2)

    seen = np.isfinite(sampling)
    level = 1 + drift**2 * np.minimum.outer(days, days)
    precision = np.linalg.inv((level + np.diag(noise**2 / 7 + sampling))[np.ix_(seen, seen)])
    centred = (x - x.mean())[seen]
    assert fit.information[0] == pytest.approx(centred @ precision @ centred, rel=1e-3)
    assert fit.score[0] == pytest.approx(centred @ precision @ y[seen], rel=1e-3)
    latest = level[-1, seen] @ precision @ y[seen]
    assert fit.level[0] == pytest.approx(latest + noise**2 / 14, abs=1e-4)


def test_a_report_that_repeats_the_present_budget_shows_no_false_ceiling():
    account = CampaignAccount(CampaignMarket(warm_up=42, exhausted=0, seed=4))
    budgets = account.budgets * np.tile([1.28, 0.72], 5)
    for _ in range(5):
        account.run_day(budgets)
    report = account.report().with_columns(pl.last("budget").over("campaign"))
    curves, at = curves_of(account, report)
    for factor in 1, 1.25:
        forecast = curves.spend.at(factor * curves.spend.budget)
        assert np.abs(np.log(forecast / next_week(account, factor * budgets)[0, at])).mean() < 0.08


def test_a_new_campaign_that_has_grown_into_its_budget_spends_no_more_than_that():
    account = CampaignAccount(CampaignMarket(campaigns=3, warm_up=21, exhausted=0))
    ramp = [9, 225, 239, 403, 432, 410, 452, 452, 452, 452]
    days = account.report()["day"].unique().sort()[-len(ramp) :]
    new = {"day": days, "campaign": "Campaign 1", "ad": "new", "budget": 453.0, "clicks": ramp}
    new = pl.DataFrame(new).with_columns(
        cost=pl.col("clicks") * 1.0, conversions=pl.col("clicks") // 30
    )
    others = account.report().filter(pl.col("campaign") != "Campaign 1")
    curves, at = curves_of(account, pl.concat([others, new]))
    assert 400 < curves.spend_now[at == 0][0] < 460


def test_blocks_of_holders_are_joined_in_order():
    spend, scale = np.random.default_rng(0).random((701, 3)), np.arange(701.0)
    sums, scaled = in_blocks(lambda a, b: (a.sum(axis=1), a * b[:, None]), spend, scale)
    assert (sums == spend.sum(axis=1)).all() and (scaled == spend * scale[:, None]).all()


def forecast_of(spends):
    """A day's spend, by campaign, where `spends` says on which days each spent its 10."""
    campaign, day = np.nonzero(spends)
    columns = {"campaign": campaign, "day": pl.Series(20_000 + day).cast(pl.Date)}
    report = pl.DataFrame(columns | {"clicks": 5, "cost": 10.0, "sales": day % 2})
    log = {"time": "day", "trials": "clicks", "conversions": "sales", "cost": "cost"}
    settings = {"log": log | {"window": "0d"}, "columns": {"hierarchy": ["campaign"]}}
    account = Project(settings, log=report).train(model="hierarchical").history.account
    curves = fit_response(holders_of(account, None))
    return curves.spend_now[np.argsort(account.ads["campaign"].cast(int)[curves.holders.first_ad])]


def test_campaigns_that_spend_on_few_days_are_forecast_at_their_mean():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.1, 0.5, 200)
    spends = rng.random((200, 42)) < chance[:, None]
    assert forecast_of(spends).sum() == pytest.approx(10 * chance.sum(), rel=0.1)


def test_a_pause_or_a_launch_is_not_a_low_rate_but_a_schedule_is():
    spends = np.ones((10, 56), bool)
    spends[0, 35:47] = spends[1, :54] = False
    spends[2] = np.arange(56) % 7 >= 5
    assert forecast_of(spends)[:4] == pytest.approx([10, 10, 20 / 7, 10], rel=0.1)

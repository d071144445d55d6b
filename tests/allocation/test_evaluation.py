import numpy as np
import polars as pl
import pytest
from pytest import approx

from senden import InputError, Project
from senden.allocation.off_policy import Logged, estimate

RATES, LOGGED, NEW = np.array([[0.02, 0.05, 0.1], [0.6, 0.3, 0.1], [0.1, 0.2, 0.7]])
COLUMNS = {"action": "ad", "reward": "won", "propensity": "chance"}


def logged(rows, seed=0):
    chance = np.random.default_rng(seed)
    ad = chance.choice(3, rows, p=LOGGED)
    return pl.DataFrame(
        {"ad": ad, "won": 1.0 * (chance.random(rows) < RATES[ad]), "chance": LOGGED[ad]}
    )


def shares(values=NEW, **columns):
    return pl.DataFrame({"ad": range(len(values)), "share": values, **columns})


def test_estimates_are_unbiased_and_their_intervals_cover():
    logs = (logged(4000, seed).to_dict().values() for seed in range(300))
    found = [estimate(Logged(*(c.to_numpy() for c in log), np.zeros(3, int), NEW)) for log in logs]
    for name in "inverse_propensity", "self_normalised", "doubly_robust", "lift":
        truth = (NEW - LOGGED * (name == "lift")) @ RATES
        mean, low, high = np.array([[*vars(getattr(f, name)).values()] for f in found]).T
        assert mean.mean() == approx(truth, abs=0.002)
        assert np.mean((low < truth) & (truth < high)) == approx(0.9, abs=0.045)
    assert found[0].effective_rows == approx(4000 / (NEW**2 / LOGGED).sum(), rel=0.1)


def test_doubly_robust_survives_wrong_propensities():
    log = logged(200_000).with_columns(chance=1 / 3)
    found = Project({}).evaluate(log, shares(), **COLUMNS)
    assert found.doubly_robust.estimate == approx(NEW @ RATES, rel=0.05)
    assert found.inverse_propensity.estimate < 0.5 * NEW @ RATES
    assert "propensities are wrong" in found.notes[0]


@pytest.mark.parametrize(
    ("rows", "values", "verdict"),
    [
        (20_000, NEW, "better"),
        (20_000, [1.0, 0, 0], "worse"),
        (20_000, LOGGED, "no clear difference"),
        (500, NEW, "too thin"),
        (20_000, [0.5, 0, 0, 0.5], "not covered"),
    ],
)
def test_verdicts(rows, values, verdict):
    assert Project({}).evaluate(logged(rows), shares(values), **COLUMNS).verdict == verdict


def test_shares_of_spend_become_shares_of_trials():
    spend = NEW * [1, 2, 4]
    table = shares(spend / spend.sum(), expected_cost=[1, 2, 4])
    one, other = (Project({}).evaluate(logged(999), t, **COLUMNS) for t in (table, shares()))
    assert one.doubly_robust.estimate == approx(other.doubly_robust.estimate)


def test_bad_tables_are_named():
    with pytest.raises(InputError, match="row 1: chance is 0"):
        Project({}).evaluate(logged(9).with_columns(chance=0), **COLUMNS)
    with pytest.raises(InputError, match=r"sum to 2, not 1.*--by"):
        Project({}).evaluate(logged(9), shares([1.0, 1.0]), **COLUMNS)
    with pytest.raises(InputError, match="--propensity"):
        Project({}).evaluate(logged(9), action="ad", reward="won")


def test_open_bandit_is_too_thin_to_decide(senden, shared):
    log = shared / "data/open_bandit/bts.csv"
    options = "--action item_id --reward click --propensity propensity_score --by position"
    found = senden("evaluate", log, *options.split(), "--json")
    rows = pl.read_csv(log)
    by_hand = (rows["click"] / rows["propensity_score"]).mean() / rows["item_id"].n_unique()
    assert found["inverse_propensity"]["estimate"] == approx(by_hand)
    assert "too thin to decide" in found["summary"]


def test_pending_clicks_are_not_failures_even_where_one_ad_converts_slowly():
    rng, count = np.random.default_rng(0), 100_000
    slow, clicked = rng.random(count) < 0.5, rng.uniform(0, 21, count)
    won = clicked + rng.exponential(np.where(slow, 4, 1))
    won[(won > 21) | (rng.random(count) > np.where(slow, 0.11, 0.1))] = np.nan
    log = pl.DataFrame({"ad": 1 * slow, "at": clicked, "won": won, "chance": 0.5}).fill_nan(None)
    log = log.with_columns((pl.col("at", "won") * 86_400e6).cast(int).cast(pl.Datetime))
    project = Project({"log": {"time": "at", "converted_at": "won"}})
    for share, rate in ([1.0, 0.0], 0.1), ([0.0, 1.0], 0.11):
        found = project.evaluate(log, shares(share), action="ad", propensity="chance")
        assert found.self_normalised.estimate == approx(rate, rel=0.05)
        assert "may still convert" in found.notes[0]


@pytest.mark.parametrize(
    ("outcome", "reward", "delay"),
    [
        ({"converted": "flag"}, "flag", {}),
        (
            {"converted": "flag"},
            "paid",
            {"arrived": {"1d": 0.28, "3d": 0.63, "7d": 0.9, "12d": 0.98}},
        ),
        ({"converted_at": "won"}, "paid", {}),
    ],
)
def test_young_flags_and_values_may_still_turn(outcome, reward, delay):
    rng, count = np.random.default_rng(0), 60_000
    clicked = rng.uniform(0, 24, count)
    won = clicked + rng.exponential(3, count)
    won[(won > 24) | (rng.random(count) > 0.2)] = np.nan
    log = pl.DataFrame({"ad": np.arange(count) % 2, "at": clicked, "won": won}).fill_nan(None)
    log = log.with_columns((pl.col("at", "won") * 86_400e6).cast(int).cast(pl.Datetime), chance=0.5)
    log = log.with_columns(flag=log["won"].is_not_null(), paid=log["won"].is_not_null() * 1.0)
    project = Project({"log": {"time": "at", "value": "paid", **outcome}, "delay": delay})
    found = project.evaluate(log, action="ad", reward=reward, propensity="chance")
    assert log["flag"].mean() < 0.18
    assert found.self_normalised.estimate == approx(0.2, rel=0.05)

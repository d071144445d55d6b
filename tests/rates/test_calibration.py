"""Calibration corrects what the model did not know, and leaves alone what it has measured."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq, isotonic_regression

from senden import Project
from senden.operations.store.model_file import load_model, save_model
from senden.rates import calibration
from senden.rates.calibration import Calibration
from senden.rates.explanation.contributions import contributions

SETTINGS = {
    "log": {"time": "day", "trials": "trials", "conversions": "conversions", "window": "0d"},
    "columns": {"hierarchy": ["ad"]},
}


def report(rates, trials, chance, days=20):
    ads = pl.DataFrame({"ad": [f"ad {at}" for at in range(len(rates))], "trials": trials})
    return pl.concat(
        ads.with_columns(
            day=date(2026, 5, 1) + timedelta(day), conversions=chance.binomial(trials, rates)
        )
        for day in range(days)
    )


def wild_map(chance):
    """Strictly increasing, with shifts of several units."""
    knots, mapped = np.sort(chance.uniform(-20, 0, (2, 6)))
    return Calibration("isotonic", knots, mapped - knots, 1.0, 10 ** chance.uniform(-8, 0))


def with_map(model, calibration):
    return replace(model, scorer=replace(model.scorer, calibration=calibration))


@pytest.fixture(scope="module")
def measured():
    rates, trials = np.geomspace(1e-5, 3e-3, 12), np.tile([10**9, 10**7, 10**4], 4)
    log = report(rates, trials, np.random.default_rng(0))
    return Project(SETTINGS, log=log).train(), log.select("ad").head(12).filter(rates * trials > 1)


@pytest.mark.parametrize("seed", range(20))
def test_no_map_moves_a_measured_rate_out_of_its_interval(measured, seed):
    model, ads = measured
    before, after = (
        with_map(model, calibration).predict(ads)
        for calibration in (Calibration(), wild_map(np.random.default_rng(seed)))
    )
    assert (after["cvr"] != before["cvr"]).any()
    for one, other in ((before, after), (after, before), (after, after)):
        assert ((one["cvr_low"] < other["cvr"]) & (other["cvr"] < one["cvr_high"])).all()


def test_explanations_and_stored_models_have_the_same_limit(measured, tmp_path):
    model, ads = with_map(measured[0], wild_map(np.random.default_rng(0))), measured[1]
    predicted, plain = model.predict(ads), with_map(model, Calibration()).predict(ads)
    moved = np.log(predicted["cvr"] / plain["cvr"]).to_numpy()
    explained = pl.concat(contributions(model, ads, "score"))
    assert explained["part: calibration"].to_numpy() == pytest.approx(moved)
    save_model(model, tmp_path / "model")
    assert load_model(tmp_path / "model").predict(ads).equals(predicted)


def test_a_shift_is_weighed_by_the_rows_variance():
    calibration = Calibration("platt", np.zeros(1), np.array([0.2]), typical_variance=0.1)
    variance = np.array([0.0, 0.001, 0.05, 0.1, 4.0])
    assert calibration.apply(np.zeros(5), variance) == pytest.approx([0, 0.002, 0.1, 0.2, 0.2])


def test_a_map_stored_without_a_variance_applies_in_full():
    stored = Calibration("platt", np.zeros(1), np.array([2.0]))
    assert stored.apply(np.zeros(1), np.array([1e-6])) == 2


@pytest.mark.parametrize("seed", range(5))
def test_tiny_rates_are_predicted_as_measured(seed):
    chance = np.random.default_rng(seed)
    rates = 10 ** chance.permutation(np.linspace(-9, -6, 8))
    log = report(rates, (chance.uniform(30, 500, 8) / rates).astype(np.int64), chance)
    predicted = Project(SETTINGS, log=log).train().predict(log.select("ad").head(8))
    assert predicted["cvr"].to_numpy() == pytest.approx(rates, rel=0.15, abs=0)


def test_the_isotonic_fit_and_the_root_agree_with_scipy():
    values, weights = np.random.default_rng(0).lognormal(size=(2, 20))
    values += np.arange(20) / 5
    rising = isotonic_regression(values, weights=weights).x
    assert calibration._pool_adjacent_violators(values, weights) == pytest.approx(rising)
    for function in (lambda x: np.exp(x) - 2), (lambda x: np.clip(x, -0.1, 0.2) - 0.19):
        root = brentq(function, -3, 4)
        assert calibration._root(function, -3, 4) == pytest.approx(root, abs=1e-4)

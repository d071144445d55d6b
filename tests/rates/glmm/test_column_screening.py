import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from senden import Project
from senden.rates.glmm import column_screening
from senden.rates.training.pipeline import train_and_trial
from senden.simulate.market import excess_log_loss

ROWS, WIDTH = 8_000, 60
NAMES = [f"c{at}" for at in range(WIDTH)]


def table(seed=0):
    """Numbers in the even columns and labels in the odd ones, over 20 days."""
    chance = np.random.default_rng(seed)
    columns = {
        name: chance.integers(4, size=ROWS) if at % 2 else chance.normal(size=ROWS)
        for at, name in enumerate(NAMES)
    }
    return columns | {"ad": chance.integers(8, size=ROWS), "day": np.arange(ROWS) * 20 // ROWS}


def project_of(columns, score, delay=0.0):
    won = np.random.default_rng(9).random(ROWS) < expit(score)
    log = pl.DataFrame(columns).with_columns(
        pl.col("ad", *NAMES[1::2]).cast(pl.String), day=pl.datetime(2026, 3, pl.col("day") + 1)
    )
    minutes = pl.Series((delay * np.ones(ROWS) * 60).astype(int))
    log = log.with_columns(
        won=pl.when(pl.Series(won)).then(pl.col("day") + pl.duration(minutes=minutes))
    )
    settings = {
        "log": {"converted_at": "won", "time": "day", "window": "1d" if np.any(delay) else "0d"},
        "columns": {"hierarchy": ["ad"], "context": NAMES, "categorical": NAMES[1::2]},
    }
    return Project(settings, log=log), log


@pytest.fixture(scope="module")
def sparse():
    """Each of the first six columns matters in another way."""
    c = table()
    c["c4"] = 0.8 * c["c0"] + 0.6 * c["c4"]  # masks its own effect
    score = c["c0"] - 0.8 * c["c4"] + 0.5 * (c["c1"] == 2) + 0.25 * c["c2"] ** 2 - 2
    score += 0.4 * (-1.0) ** (c["c3"] + c["ad"])  # no main effect
    hours = np.random.default_rng(1).exponential(np.where(c["c5"] == 0, 4.0, 0.5))
    project, log = project_of(c, score, hours)
    return project.train(model="hierarchical"), log, expit(score)


def test_effects_of_every_shape_pass_and_most_noise_does_not(sparse):
    model, _, _ = sparse
    assert model.scorer.ignored.isdisjoint(NAMES[:5])
    assert len(model.scorer.ignored) > 40
    assert any(f"leaves out {len(model.scorer.ignored)} columns" in note for note in model.notes)


def test_a_column_that_moves_only_the_delay_stays_in_the_delay_model(sparse):
    for stage in sparse[0].scorer.delay_distribution.log_hazard_ratios:
        assert "c5" in stage.structure.features
        assert len(stage.structure.features) < 15


def test_an_ignored_column_changes_no_rate(sparse):
    model, log, _ = sparse
    shuffled = log[:500].with_columns(pl.col(*model.scorer.ignored).reverse())
    assert model.predict(shuffled)["cvr"].equals(model.predict(log[:500])["cvr"])


def test_many_faint_effects_are_kept_together(monkeypatch):
    columns = table()
    score = 0.05 * sum(columns[name] for name in NAMES[::2]) - 2  # each about 1.4 standard errors
    project, log = project_of(columns, score)

    def excess():
        rates = project.train(model="hierarchical").predict(log)["cvr"].to_numpy()
        return excess_log_loss(expit(score), rates)

    screened = excess()
    monkeypatch.setattr(column_screening, "_MOST_UNSCREENED", WIDTH)
    assert screened < 1.1 * excess()


def test_a_column_of_the_last_days_is_in_the_final_model_but_not_in_validation():
    columns = table()
    columns["c1"] *= columns["day"] >= 18
    project, _ = project_of(columns, 2.0 * (columns["c1"] == 1) - 2)
    model, ((_, trial),) = train_and_trial(project.dataset(), "hierarchical")
    assert "c1" in trial.ignored - model.scorer.ignored


def test_a_wide_log_without_conversions_trains():
    project, _ = project_of(table(), np.full(ROWS, -50.0))
    assert project.train().scorer.ignored == set(NAMES)


def test_differences_between_ads_lend_noise_no_effect():
    columns = table()
    project, _ = project_of(columns, 5.0 * (columns["ad"] % 2) - 2.5)
    assert len(project.train(model="hierarchical").scorer.ignored) > 45

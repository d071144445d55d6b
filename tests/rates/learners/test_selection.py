import subprocess
import sys
from dataclasses import replace
from importlib import import_module

import numpy as np
import polars as pl
import pytest

from senden import InputError, Project
from senden.operations.store.model_file import load_model, save_model
from senden.rates.censored_likelihood import Target
from senden.rates.learners.sample import (
    SampleLimits,
    joined,
    loss_of,
    sample_parts,
    training_sample,
)
from senden.rates.learners.trees import selection
from senden.rates.learners.trees.screening import interacting_numbers, many_interactions
from senden.rates.training.pipeline import train_and_trial
from senden.rates.training.splits import splits_of
from senden.rates.training.trainer import Trainer
from senden.simulate.market import Market, excess_log_loss
from senden.simulate.patterns import settings_with_numbers, simulate_with


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("triple", {"format", "device", "placement"}), ("surface", {"basket", "recency"})],
)
def test_trees_are_added_for_the_pattern_that_is_there(pattern, names):
    world = simulate_with(Market(rows=60_000, seed=1), pattern)
    project = Project(settings_with_numbers(world.market), log=world.log())
    plain, boosted = project.train(model="hierarchical"), project.train()
    assert {column.name for column in boosted.scorer.head.layout.columns} == names
    truth = world.future["true_cvr"].to_numpy()
    before, after = (
        excess_log_loss(truth, model.predict(world.future)["cvr"].to_numpy())
        for model in (plain, boosted)
    )
    assert after < 0.9 * before


def test_held_out_rows_overrule_a_false_alarm(world, monkeypatch):
    monkeypatch.setattr(
        selection, "residual_patterns", lambda *_: [["format", "device", "audience"]]
    )
    assert Project(world.market.settings(), log=world.log()).train().learner == "hierarchical"


@pytest.fixture
def two_folds(monkeypatch):
    """For tests that select many times, and in which the number of folds plays no part."""
    monkeypatch.setattr(selection, "_FOLDS", 2)


def table_of_numbers(score, rows=3_000):
    chance = np.random.default_rng(0)
    numbers = chance.normal(size=(2 * rows, 5))
    truth = 1 / (1 + np.exp(-score(numbers)))
    table = pl.DataFrame(numbers, list("abcde")).with_columns(won=chance.random(2 * rows) < truth)
    settings = {"log": {"converted": "won"}, "columns": {"context": list("abcde")}}
    return Project(settings, log=table[:rows]), table[rows:], truth[rows:]


def corner(numbers):
    return 5.0 * (numbers[:, :4] > -0.5).all(axis=1) - 3


@pytest.mark.usefixtures("two_folds")
def test_cross_validation_awards_trees_that_the_residuals_hide(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "residual_patterns", lambda *_: [])
    project, rows, truth = table_of_numbers(corner)
    plain, blended = project.train(model="hierarchical"), project.train()
    assert blended.learner == "hierarchical+lightgbm"
    before, after = (model.predict(rows)["cvr"].to_numpy() for model in (plain, blended))
    assert excess_log_loss(truth, after) < 0.6 * excess_log_loss(truth, before)
    assert blended.validation.metrics.log_loss < plain.validation.metrics.log_loss
    save_model(blended, tmp_path / "model")
    assert (load_model(tmp_path / "model").predict(rows)["cvr"].to_numpy() == after).all()


@pytest.mark.parametrize("strength", [0, 0.7])
def test_many_interacting_labels_invite_trees(strength):
    chance = np.random.default_rng(0)
    signs = chance.choice([-1, 1], size=(3000, 6))
    score = strength * (signs * np.roll(signs, 1, axis=1)).sum(axis=1)
    table = pl.DataFrame(signs.astype(str), list("abcdef"))
    table = table.with_columns(won=chance.logistic(size=3000) < score)
    project = Project(
        {"log": {"converted": "won"}, "columns": {"context": list("abcdef")}}, log=table
    )
    trainer = Trainer(data := project.dataset(), "hierarchical")
    assert many_interactions(data, trainer.fit(data).posterior) == bool(strength)


def test_trees_lose_where_effects_add_up():
    project, _, _ = table_of_numbers(lambda x: x[:, 0] - x[:, 1] / 2 - 1)
    assert project.train().learner == "hierarchical"


@pytest.mark.parametrize(("second", "invited"), [(0.0, False), (0.3, True)])
def test_a_large_log_tries_trees_only_if_two_numbers_matter(second, invited):
    project, _, _ = table_of_numbers(lambda x: x[:, 0] + second * x[:, 1] - 1, rows=20_000)
    posterior = project.train(model="hierarchical").scorer.posterior
    data = project.dataset()
    assert bool(interacting_numbers(data, posterior, data.account.conversions)) == invited


def choice_in(head):
    return head.kind, getattr(head, "share", None), len(head.trees.leaves)


@pytest.mark.usefixtures("two_folds")
def test_validation_outcomes_have_no_say_in_the_trees_that_ship():
    chance = np.random.default_rng(1)
    numbers, day = chance.normal(size=(4_000, 5)), np.arange(4_000) // 400
    won = chance.random(4_000) < 1 / (1 + np.exp(-corner(numbers)))
    shuffled = np.r_[won[day < 8], chance.permutation(won[day >= 8])]
    table = pl.DataFrame(numbers, list("abcde")).with_columns(
        day=pl.date(2026, 3, pl.Series(day + 1))
    )
    log = {"converted": "won", "time": "day", "window": "0d"}
    settings = {"log": log, "columns": {"context": list("abcde")}}
    real, noise = (
        Project(settings, log=table.with_columns(won=y)).train() for y in (won, shuffled)
    )
    assert "2026-03-09" in real.validation.split
    assert choice_in(real.scorer.head) == choice_in(noise.scorer.head)
    # The trees shine on the one set of validation rows, and do harm on the other.
    assert real.validation.metrics.log_loss < 0.7 * real.validation.metrics.constant_log_loss
    assert noise.validation.metrics.log_loss > noise.validation.metrics.constant_log_loss


@pytest.mark.usefixtures("two_folds")
def test_a_folds_outcomes_have_no_say_in_the_model_that_predicts_them():
    data = table_of_numbers(corner, rows=1_000)[0].dataset()
    split = splits_of(data)[3]

    def flipped(clicks):
        won = clicks.conversions
        return replace(clicks, conversions=np.where(split.held(clicks), 1 - won, won))

    one, other = (
        train_and_trial(replace(data, parts=parts))[1][3][1]
        for parts in (data.parts, data.parts.lazily(flipped))
    )
    assert choice_in(one.head) == choice_in(other.head)
    rows = next(data.parts.map(lambda clicks: clicks))
    assert (one.estimate(rows).cvr == other.estimate(rows).cvr).all()


def test_leave_one_out_scores_lose_what_new_rows_lose():
    chance = np.random.default_rng(0)
    ad = np.tile(np.arange(2_000), 5)
    truth = 1 / (1 + np.exp(1 - chance.normal(size=2_000)))[ad]
    table = pl.DataFrame({"ad": ad.astype(str), "won": chance.random(len(ad)) < truth})
    settings = {"log": {"converted": "won"}, "columns": {"hierarchy": ["ad"]}}
    project = Project(settings, log=table)
    trainer = Trainer(data := project.dataset(), "hierarchical")
    scorer = trainer.fit(data)
    sample = training_sample(data, trainer.targets, trainer.fitter.scores())
    fitted, left_out = (
        loss_of(data.link, scores, sample.target) / len(ad)
        for scores in (sample.glmm_score, selection.leave_one_out(data, sample, scorer.posterior))
    )
    rate = project.train(model="hierarchical").predict(table)["cvr"].to_numpy()
    new = -np.mean(truth * np.log(rate) + (1 - truth) * np.log1p(-rate))
    assert fitted < 0.9 * new
    assert left_out == pytest.approx(new, rel=0.025)


def test_an_ordinary_log_imports_no_other_learner():
    program = """
import sys
from senden import Project
from senden.simulate.market import Market, simulate
world = simulate(Market(rows=30_000))
Project(world.market.settings(), log=world.log()).train().predict(world.future)
print({"lightgbm", "torch", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_a_missing_openmp_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("lightgbm", "senden.rates.learners.trees.grow"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(InputError, match=r"libgomp1.*--model hierarchical"):
        import_module("senden.rates.learners.trees.grow")


def test_a_sample_is_bounded_and_keeps_the_totals(world):
    data = Project(world.market.settings(), log=world.log()).dataset()
    targets = data.parts.lazily(lambda clicks: Target.of(clicks.conversions, clicks.trials))
    base = data.parts.lazily(lambda clicks: np.zeros(len(clicks)))
    sample = joined(sample_parts(data, targets, base, SampleLimits(800, 10, 0, 4_000)))
    assert len(sample) < 5_100
    assert sample.conversions == pytest.approx(data.account.conversions, rel=0.1)
    assert sample.target.weight.sum() == pytest.approx(data.account.trials, rel=0.05)


def test_trees_are_judged_beside_a_fit_to_all_rows(world, monkeypatch):
    monkeypatch.setattr("senden.rates.training.trainer.share_of_failures", lambda *_: 0.03)
    monkeypatch.setattr(selection, "many_interactions", lambda *_: True)
    data = Project(world.market.settings(), log=world.log()).dataset()
    trainer, exact = Trainer(data), Trainer(data, "hierarchical")
    assert trainer.fit(data, final=False).head.kind == exact.fit(data).head.kind
    rough, whole = (next(fitted.scores().map(np.asarray)) for fitted in (trainer, exact))
    assert (rough - whole).std() < 0.1


def test_trees_that_lose_on_the_validation_rows_are_dropped(world, monkeypatch):
    def overgrown(data, targets, scores, *_):
        columns = selection.labelled_inputs(data, selection.MAX_LABELS)
        codes = training_sample(data, targets, scores).clicks.codes
        layout = selection.Layout(tuple(selection.column_of(f, codes[f.name], 50) for f in columns))
        return selection.Choice(selection.Candidate(layout, {"learning_rate": 0.5}, ()), 1, 30, 99)

    monkeypatch.setattr(selection, "select", overgrown)
    project = Project(world.market.settings(), log=world.log())
    chosen, plain = project.train(), project.train(model="hierarchical")
    assert chosen.learner == "hierarchical"
    assert chosen.validation.metrics.log_loss == pytest.approx(plain.validation.metrics.log_loss)

"""Rough fits on a sample of the failures, and the index that passes go through."""

import numpy as np
import polars as pl
import pytest

from senden import Project
from senden.data.link import Link
from senden.rates.censored_likelihood import Target
from senden.rates.glmm.case_control import CaseControl, share_of_failures
from senden.rates.glmm.conjugate_gradients import Curvature
from senden.rates.glmm.fit import LOOSE, TIGHT, GlmmFitter
from senden.rates.glmm.term_selection import starting_terms
from senden.simulate.market import Market, simulate


@pytest.fixture(scope="module")
def data():
    world = simulate(Market(rows=30_000, base_rate=0.04, advertisers=4, branching=(3, 2, 2)))
    return Project(world.market.settings(), log=world.log()).dataset()


def fitted(data, targets, share, *tolerances):
    features, sample = data.encoder.features, share and CaseControl(data.parts, share)
    terms = starting_terms(features, data.account.conversions)
    fitter = GlmmFitter(data.parts, features, Link.LOGIT, terms, sample=sample)
    for closeness in tolerances:
        fitter.fit(targets, closeness)
    return fitter, np.concatenate(list(fitter.scores().map(Link.LOGIT.rate)))


def censored(clicks):
    arrived = np.where(clicks.day % 2, 0.3, 1.0)
    known = np.random.default_rng(0).random(len(clicks)) < arrived
    return Target.of(clicks.conversions * known, clicks.trials, arrived)


def predicted_in_part(clicks):
    return Target.of(np.maximum(clicks.conversions, 0.02), clicks.trials)


@pytest.mark.parametrize("target", [censored, predicted_in_part])
def test_a_rough_fit_is_unbiased_and_the_last_fit_is_that_of_all_rows(data, target):
    targets = data.parts.transform(target)
    whole = fitted(data, targets, None, TIGHT)[1]
    rough, last = (fitted(data, targets, 0.2, *t)[1] for t in ([LOOSE], [LOOSE, TIGHT]))
    assert rough.mean() == pytest.approx(whole.mean(), rel=0.05)
    assert np.log(last / whole).std() < 0.03 < np.log(rough / whole).std() < 0.15


def test_only_large_logs_of_rare_conversions_are_sampled():
    assert share_of_failures(1_000, 150_000) == share_of_failures(1e6, 1e7) == 1
    assert share_of_failures(1e5, 1e7) == pytest.approx(0.06, rel=0.02)


def test_the_index_holds_each_row_s_own_nodes(data):
    fitter, _ = fitted(data, data.parts.transform(censored), None, LOOSE)
    (clicks,), (index,) = (p.map(lambda part: part) for p in (data.parts, fitter.index))
    posterior = fitter.posterior()
    nodes = index.at(np.arange(len(clicks)))
    assert index.by_run.shape[1] < len(clicks) / 2
    for at, term in enumerate(posterior.structure.terms):
        leaf, structure = term.components[-1], posterior.structure
        keys = structure.keys[structure.number[leaf]][nodes[:, at] - structure.nodes(leaf).start]
        assert (keys == leaf.keys(clicks, fitter.features)).all()
    summed = posterior.effect[nodes].sum(axis=1, dtype=float) + posterior.intercept
    assert index.scores(posterior.effect, posterior.intercept) == pytest.approx(summed)
    assert next(fitter.scores().map(np.asarray)) == pytest.approx(summed, abs=1e-5)


def test_the_sketch_keeps_its_size_when_terms_are_added(monkeypatch):
    rng, rows = np.random.default_rng(0), 300_000
    a, b = rng.integers(6, size=(2, rows))
    converted = rng.random(rows) < Link.LOGIT.rate(rng.normal(0, 0.5, (6, 6))[a, b])
    log = pl.DataFrame({"a": a, "b": b, "converted": converted})
    columns = {"context": ["a", "b"], "categorical": ["a", "b"]}
    data = Project({"log": {"converted": "converted"}, "columns": columns}, log=log).dataset()
    targets = data.parts.transform(lambda clicks: Target.of(clicks.conversions, clicks.trials))
    fitter, sizes, of = fitted(data, targets, None, LOOSE)[0], [], Curvature.of
    monkeypatch.setattr(Curvature, "of", lambda s: sizes.append(len(of(s).weight)) or of(s))
    assert fitter.search(targets)
    fitter.fit(targets, LOOSE)
    assert max(sizes) < rows / 2


def test_a_fit_to_the_sample_starts_with_the_ads_near_their_rates(monkeypatch):
    rng, ad = np.random.default_rng(0), np.arange(200_000) % 20
    effect = rng.normal(0, 1, 20)
    converted = rng.random(len(ad)) < Link.LOGIT.rate(effect[ad] - 3)
    log = pl.DataFrame({"ad": ad, "converted": converted})
    settings = {"log": {"converted": "converted"}, "columns": {"hierarchy": ["ad"]}}
    data = Project(settings, log=log).dataset()
    targets = data.parts.transform(lambda clicks: Target.of(clicks.conversions, clicks.trials))
    best = fitted(data, targets, 0.1, LOOSE)[1]
    monkeypatch.setattr("senden.rates.glmm.fit._MAX_STEPS", 0)
    assert np.log(fitted(data, targets, 0.1, LOOSE)[1] / best).std() < 0.15 * effect.std()

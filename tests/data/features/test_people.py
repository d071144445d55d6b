from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from senden import InputError, Project, load_model, save_model
from senden.data.features import labels, people, people_sums
from senden.rates.training import trainer
from senden.simulate.audience import returning_audience
from senden.simulate.market import excess_log_loss

LOG = {"time": "clicked_at", "converted": "converted", "window": "0d"}
COLUMNS = {"hierarchy": ["campaign", "ad"], "user": "user_id"}
DAY = pl.col("clicked_at").dt.date()


def step(amounts):
    return np.floor(2 * np.log2(1 + np.asarray(amounts, float)) + 1e-9) + 1


@pytest.mark.parametrize("dated", [True, False])
def test_the_past_is_what_a_join_finds_before_each_day(dated):
    log = returning_audience(1500, days=20).with_row_index("row")
    delay = pl.duration(hours=pl.col("row") % 72)
    log = log.with_columns(
        won=pl.when("converted").then(pl.col("clicked_at") + delay),
        user_id=pl.when(pl.col("user_id") > 5).then("user_id"),
    )
    outcome = {"converted_at": "won"} if dated else {"converted": "converted"}
    settings = {"log": {"time": "clicked_at", "window": "3d", **outcome}, "columns": COLUMNS}
    data = Project(settings, log=log).dataset()
    [clicks] = data.parts.map(lambda clicks: clicks)
    codes = data.encoder.encode(log.cast({"user_id": str}), "clicked_at", data.clock).codes

    pairs = log.join(log, on="user_id", how="left", suffix="2")
    then = pl.col("clicked_at2").dt.date()
    known = pl.col("won2").dt.date() if dated else then + timedelta(days=3)
    wanted = pairs.group_by("row").agg(
        (then < DAY).sum().alias(people.EARLIER_TRIALS),
        ((then < DAY) & (pl.col("campaign") == pl.col("campaign2")))
        .sum()
        .alias(people.WITH_ADVERTISER),
        (pl.col("converted2") & (known < DAY)).sum().alias(people.EARLIER_CONVERSIONS),
        (DAY - then).filter(then < DAY).min().dt.total_days().alias(people.DAYS_SINCE),
    )
    for column in wanted.sort("row").drop("row"):
        expected = np.nan_to_num(step(column))
        assert len(np.unique(expected)) > 2
        np.testing.assert_array_equal(codes[column.name], expected)
        np.testing.assert_array_equal(np.sort(clicks.codes[column.name]), np.sort(expected))


@pytest.mark.parametrize("most_fitted_jointly", [10**6, 0])
def test_people_are_told_apart_by_a_stored_model(tmp_path, monkeypatch, most_fitted_jointly):
    monkeypatch.setattr(trainer, "MOST_FITTED_JOINTLY", most_fitted_jointly)
    log, cut = returning_audience(), datetime(2026, 2, 10)
    later = log.filter(pl.col("clicked_at") >= cut)
    plain, personal = (
        Project({"log": LOG, "columns": columns}, log=log).train(model="hierarchical", as_of=cut)
        for columns in ({"hierarchy": ["campaign", "ad"]}, COLUMNS)
    )
    save_model(personal, tmp_path / "model.safetensors")
    found = load_model(tmp_path / "model.safetensors").predict(later)
    rates, held = found["cvr"].to_numpy(), pl.col("true_cvr").is_between("cvr_low", "cvr_high")
    assert 0.84 < found.select(held.mean()).item() < 0.96
    truth, without = later["true_cvr"].to_numpy(), plain.predict(later)["cvr"].to_numpy()
    assert excess_log_loss(truth, rates) < 0.8 * excess_log_loss(truth, without)
    assert rates.mean() == pytest.approx(truth.mean(), rel=0.12)
    strangers = personal.predict(later.with_columns(user_id=-1))["cvr"]
    assert strangers.mean() == pytest.approx(truth.mean(), rel=0.25)
    assert personal.allocate()["cvr"].mean() == pytest.approx(truth.mean(), rel=0.15)


@pytest.mark.parametrize("counts", [False, True])
def test_the_closed_form_is_the_conjugate_posterior_mean(monkeypatch, counts):
    monkeypatch.setattr(trainer, "MOST_FITTED_JOINTLY", 0)
    rng, person = np.random.default_rng(0), np.arange(24_000) // 8
    if counts:
        won = rng.poisson(rng.gamma(2, 0.1, 3000)[person])
        log, best = {"trials": "n", "conversions": "won"}, (2 + np.bincount(person, won)) / 18
    else:
        won = rng.random(24_000) < rng.beta(2, 3, 3000)[person]
        log, best = {"converted": "won"}, (2 + np.bincount(person, won)) / 13
    rows = pl.DataFrame({"user_id": person, "won": won, "n": 1})
    model = Project({"log": log, "columns": {"user": "user_id"}}, log=rows).train(
        model="hierarchical"
    )
    rates = model.predict(pl.DataFrame({"user_id": np.arange(-1, 3000)}))["cvr"].to_numpy()
    assert np.abs(rates[1:] / best - 1).mean() < 0.05
    assert rates[0] == pytest.approx(won.mean(), rel=0.03)


def test_an_ads_interval_is_for_its_audience_and_not_for_one_person():
    log = returning_audience().with_columns(ad=pl.col("headline").str.head(4))
    settings = {"log": {"converted": "converted"}, "columns": COLUMNS | {"hierarchy": ["ad"]}}
    ads = Project(settings, log=log).train(model="hierarchical").allocate()
    ads = ads.join(log.group_by("ad").agg(pl.mean("true_cvr")), on="ad")
    assert (ads["cvr_high"] / ads["cvr_low"]).max() < 1.6
    assert ads["true_cvr"].is_between(ads["cvr_low"], ads["cvr_high"]).sum() >= 3


@pytest.mark.parametrize("sizes", [(300, 200), (0, 50), (50, 0), (0, 0)])
def test_two_partitions_days_add_up_to_those_of_all_their_rows(sizes):
    chance = np.random.default_rng(0)
    keys, amounts = chance.integers(150, size=sum(sizes)), 1 + chance.random(sum(sizes))
    first, second = map(people_sums._DaySums.of, *(np.split(a, sizes[:1]) for a in (keys, amounts)))
    both = first + second
    np.testing.assert_array_equal(both.keys, np.unique(keys))
    np.testing.assert_allclose(both.amounts, np.bincount(keys, amounts)[both.keys])


def test_pasts_beyond_the_memory_budget_are_refused(monkeypatch):
    monkeypatch.setattr(people_sums, "_DAY_BYTES", 10**6)
    settings = {"log": LOG, "columns": COLUMNS, "compute": {"memory": "1GB"}}
    with pytest.raises(InputError, match=r"pasts of 100 people .* \[compute\] memory"):
        Project(settings, log=returning_audience(1000)).train()


def test_many_labels_have_the_codes_that_few_would(monkeypatch):
    known = labels.vocabulary(pl.Series(["b", "", "a", "桜"]))
    monkeypatch.setattr(labels, "_MOST_CACHED", 0)
    assert known.codes(pl.Series(["桜", None, "new", " a ", "b"])).tolist() == [4, 1, 0, 2, 3]


def test_a_recent_visit_is_learned_although_nobody_differs():
    log = returning_audience()
    since = (DAY - DAY.shift().over("user_id")).dt.total_days()
    log = log.unique(["user_id", DAY], maintain_order=True)
    log = log.with_columns(true_cvr=pl.when(since <= 2).then(0.2).otherwise(0.04))
    log = log.with_columns(converted=log["true_cvr"] > np.random.default_rng(0).random(len(log)))
    model = Project({"log": LOG, "columns": COLUMNS}, log=log).train(as_of="2026-02-13")
    today = model.predict(log.filter(datetime(2026, 2, 13).date() == DAY))
    for truth, rate in today.group_by("true_cvr").agg(pl.mean("cvr")).iter_rows():
        assert rate == pytest.approx(truth, rel=0.25)


def test_update_learns_new_people_and_words_and_export_refuses_them(tmp_path):
    log = returning_audience(4000)
    project = Project({"log": LOG, "columns": COLUMNS | {"text": ["headline"]}}, log=log)
    project.train(model="hierarchical", as_of="2026-02-10")
    updated = project.update()
    assert (updated.action, updated.model.account.rows) == ("trained", len(log))
    assert "user and text" in updated.reason
    assert project.update().action == "unchanged"
    assert "person's earlier conversions" in {one.name for one in project.explain().importance}
    pytest.importorskip("onnxruntime")
    with pytest.raises(InputError, match="user or text cannot be exported"):
        project.export(tmp_path / "model.onnx")


def test_a_person_cannot_be_a_level():
    with pytest.raises(InputError, match="user"):
        Project({"log": LOG, "columns": {"hierarchy": ["user_id"], "user": "user_id"}})


def test_new_people_and_rare_ids_are_no_drift_but_a_new_audience_is():
    row = pl.int_range(pl.len())
    renamed = pl.when(pl.date(2026, 2, 11) <= DAY).then(pl.lit("new")).otherwise("audience")
    log = returning_audience(8000).with_columns(user_id=row // 2, site=row // 3, audience=renamed)
    columns = COLUMNS | {"context": ["site", "audience"], "categorical": ["site"]}
    project = Project({"log": LOG, "columns": columns}, log=log)
    project.train(model="hierarchical", as_of="2026-02-11")
    shifts = project.monitor(as_of="2026-02-14").inputs
    assert [(shift.column, shift.status) for shift in shifts] == [("audience", "shifted")]

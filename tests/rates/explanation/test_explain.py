from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from senden import InputError, Project
from senden.data.features.fatigue import FATIGUE
from senden.rates.calibration import Calibration
from senden.rates.explanation import contributions, explain, node_table, part_columns
from senden.rates.explanation.words import code_values
from senden.report import conversion
from senden.simulate.market import Market, simulate


def parts_of(model, rows, scale="rate"):
    return pl.concat(contributions(model, rows, scale))


def total(explained):
    return explained[part_columns(explained)].sum_horizontal().to_numpy()


@pytest.fixture(scope="module")
def planted():
    """Red doubles the odds, and again on phones; `noise` and the ads do nothing."""
    chance, rows = np.random.default_rng(0), 30_000
    log = pl.DataFrame(
        {
            "ad": chance.choice([f"<b>ad {n}</b>" for n in range(20)], rows),
            "colour": chance.choice(["red", "blue"], rows),
            "device": chance.choice(["phone", "desk"], rows),
            "noise": chance.choice(["a", "b", "c"], rows),
        }
    )
    red, phone = (log["colour"] == "red").to_numpy(), (log["device"] == "phone").to_numpy()
    odds = 0.05 * 2.0**red * 2.0 ** (red & phone)
    log = log.with_columns(won=pl.Series(chance.random(rows) < odds / (1 + odds)))
    columns = {"hierarchy": ["ad"], "context": ["colour", "device", "noise"]}
    return Project({"log": {"converted": "won"}, "columns": columns}, log=log), log


@pytest.mark.parametrize("learner", ["hierarchical", "logistic", "lightgbm"])
def test_every_learner_shows_the_planted_effects_and_its_parts_add_up(planted, learner):
    project, log = planted
    model = project.train(model=learner)
    told = project.explain()
    importance = {driver.name: driver for driver in told.importance}
    assert list(importance)[:2] == ["colour", "device"]
    assert importance["noise"].importance < 0.05
    red = next(value for value in importance["colour"].values if value.label == "red")
    observed = log.filter(colour="red")["won"].mean() / log["won"].mean() - 1
    assert red.lift == pytest.approx(observed, abs=0.08)
    assert set(told.interactions[0].name.split(" × ")) == {"colour", "device"}

    rows = log.head(200).with_columns(ad=pl.when(pl.col("noise") == "a").then("ad"))
    explained = project.explain_rows(rows)
    assert total(explained) == pytest.approx(model.predict(rows)["cvr"].to_numpy(), rel=1e-9)
    assert (f"part: {learner} head" in explained.columns) == (learner != "hierarchical")


def test_importance_read_off_the_terms_agrees_with_permutation(planted, monkeypatch):
    model = planted[0].train(model="hierarchical")
    whole = explain(model).importance
    monkeypatch.setattr("senden.rates.explanation.drivers._MAX_PERMUTED", 1)
    screened = explain(model).importance
    assert {d.name for d in screened} == {d.name for d in whole}
    for ours, theirs in zip(screened[:3], whole[:3], strict=True):
        assert ours.name == theirs.name
        assert ours.importance == pytest.approx(theirs.importance, abs=0.03)


def test_parts_add_up_on_the_score_scale_with_the_calibration_named(world, model):
    shifted = Calibration("platt", np.array([-9.0, 0]), np.array([0.25, 0.25]))
    model = replace(model, scorer=replace(model.scorer, calibration=shifted))
    rows = world.future.head(500)
    explained, cvr = parts_of(model, rows, "score"), model.predict(rows)["cvr"].to_numpy()
    assert total(explained) == pytest.approx(np.log(cvr / (1 - cvr)), abs=1e-9)
    assert explained["part: calibration"].to_numpy() == pytest.approx(0.25)
    assert not any("@" in name for name in explained.columns)


def test_a_new_creative_has_no_part_and_only_a_small_allowance(world, model):
    known = world.log().tail(50)
    old = parts_of(model, known, "score")
    new = parts_of(model, known.with_columns(creative=pl.lit("unheard of")), "score")
    assert (new["part: creative"] == 0).all()
    assert (old["part: creative"] != 0).all()
    assert new["part: campaign"].equals(old["part: campaign"])
    assert new["part: uncertainty"].abs().max() < 0.2


def test_level_effects_follow_the_true_ones_and_intervals_cover_them():
    quiet = {"feature_sd": 0, "taste_sd": 0, "interaction_sd": 0, "wear": 0, "drift_sd": 0}
    world = simulate(Market(rows=80_000, base_rate=0.1, seed=2, **quiet))
    table = node_table(Project(world.market.settings(), log=world.log()).train())
    nodes = table.filter(level="creative")
    true = world.effects["creative"][nodes["creative"].str.slice(9).cast(int) - 1]
    assert np.corrcoef(nodes["effect"], true)[0, 1] > 0.4
    lift = np.exp(true) / (0.9 + 0.1 * np.exp(true)) - 1
    covered = (nodes["lift_low"].to_numpy() < lift) & (lift < nodes["lift_high"].to_numpy())
    assert 0.82 < covered.mean() < 0.97


def test_histograms_hold_every_node_and_the_delay_curve_matches_the_world(world, model):
    told = explain(model)
    for level in told.levels:
        assert sum(bar.nodes for bar in level.histogram) == level.nodes
    assert told.levels[-1].nodes == world.log()["creative"].n_unique()
    delay = (world.clicks["converted_at"] - world.clicks["clicked_at"]).dt.total_seconds() / 86_400
    assert told.delays.first_day == pytest.approx((delay < 1).mean(), abs=0.06)


def test_fatigue_is_labelled_with_the_volume_that_it_stands_for(model):
    encoder = model.scorer.encoder
    ads = np.flatnonzero(encoder.fatigue.volume > 100)
    day = np.full(len(ads), encoder.calendar.last_day + 1)
    volumes = code_values(FATIGUE, encoder.fatigue.codes(ads, day, encoder.calendar), encoder)
    assert volumes == pytest.approx(encoder.fatigue.volume[ads], rel=0.25)


def test_a_users_column_keeps_its_name_and_its_own_part(planted):
    log = planted[1].rename({"colour": "calibration"})
    settings = {"log": {"converted": "won"}, "columns": {"context": ["calibration"]}}
    project = Project(settings, log=log)
    project.train()
    explained = project.explain_rows(log.head(20).to_pandas())
    assert explained["part: calibration"].abs().min() > 0.01
    assert explained.filter(like="part: ").sum(axis=1).to_numpy() == pytest.approx(explained["cvr"])
    with pytest.raises(InputError, match="no levels"):
        project.effects()


def test_the_command_needs_only_the_stored_model(senden, planted, tmp_path):
    planted[1].write_parquet("log.parquet")
    planted[1].head(3).write_csv("rows.csv")
    (tmp_path / "senden.toml").write_text(
        '[log]\npath = "log.parquet"\nconverted = "won"\n'
        '[columns]\nhierarchy = ["ad"]\ncontext = ["colour"]\n'
    )
    assert "no model yet" in senden("explain", code=2)
    senden("train")
    (tmp_path / "log.parquet").unlink()
    assert senden("explain", "--json")["importance"][0]["name"] == "colour"
    assert "red +" in senden("explain", "-o", "nodes.csv")
    assert len(pl.read_csv("nodes.csv")) == 20
    rows = senden("explain", "rows.csv", "--json")["rows"]
    assert [sum(row["parts"].values()) for row in rows] == pytest.approx([r["cvr"] for r in rows])
    senden("explain", "rows.csv", "-o", "parts.parquet")
    assert pl.read_parquet("parts.parquet")["cvr"].to_list() == [row["cvr"] for row in rows]
    assert senden("explain", "rows.csv", "--top", 2).count("baseline") == 2


def test_the_report_has_its_sections_and_keeps_labels_as_text(world):
    hostile = "<script>alert(1)</script>"
    log = world.log().with_columns(pl.col("creative", "format") + hostile)
    found = conversion.sections(Project(world.market.settings(), log=log).train())
    assert [s.anchor for s in found] == ["drivers", "levels", "delay", "accuracy", "data"]
    html = "".join(section.body for section in found)
    assert "&lt;script&gt;" in html
    assert "<script" not in html


@pytest.mark.parametrize("rows", [3, 400])
def test_the_report_admits_that_a_log_without_conversions_proves_nothing(world, rows):
    log = world.log().head(rows).with_columns(converted_at=pl.lit(None, pl.Datetime))
    found = conversion.sections(Project(world.market.settings(), log=log).train())
    assert "accuracy is unknown" in "".join(section.body for section in found)

import json
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

from senden import Project
from senden.operations.backtest import policies
from senden.report import backtest as report
from senden.simulate.arena import Arena
from senden.simulate.market import Market, simulate

SLOW = Market(
    rows=40_000, days=70, base_rate=0.15, window_days=14, quick_share=0.05, delay_days=30, seed=3
)


@pytest.fixture(scope="module")
def slow():
    return simulate(SLOW)


@pytest.fixture(scope="module")
def replayed(slow):
    project = Project(SLOW.settings(), log=slow.log())
    return project, project.backtest(models=["hierarchical"], delays=["curve"], cuts=2)


def named(results):
    return {result.name: result for result in results}


def test_the_hierarchy_beats_a_flat_model_and_a_constant_rate(replayed):
    learners = replayed[1].learners
    assert [result.name for result in learners] == ["hierarchical", "flat", "constant rate"]
    assert learners[0].cold_gain > 0
    assert not learners[2].level_with_best


def test_a_delay_correction_closes_most_of_the_gap(replayed):
    delays = named(replayed[1].delays)
    assert delays["ignore"].bias < -0.15
    assert abs(delays["curve"].bias) < 0.1
    assert (delays["ignore"].gap_closed, delays["final labels"].gap_closed) == (0, 1)
    assert delays["curve"].gap_closed > 0.5


def test_marks_equal_those_of_training_at_the_cut_by_hand(slow):
    log = slow.log().with_columns(won=pl.col("converted_at").is_not_null()).drop("converted_at")
    settings = SLOW.settings() | {"log": {"time": "clicked_at", "converted": "won", "window": "0d"}}
    result = Project(settings, log=log).backtest(["delays"], models=["hierarchical"], cuts=1)
    assert [skipped.name for skipped in result.skipped] == ["delays"]
    (cut,) = result.cuts
    start, stop = (
        datetime.combine(d, time()) for d in (cut.first_day, cut.last_day + timedelta(1))
    )
    past = log.filter(pl.col("clicked_at") < start)
    test = log.filter(pl.col("clicked_at").is_between(start, stop, "left"))
    test = Project(settings, log=past).train(start, "hierarchical").predict(test)
    cold = test.join(past, on="creative", how="anti")
    ours = named(result.learners)["hierarchical"]
    assert (cut.trials, cut.cold_trials) == (len(test), len(cold))
    assert ours.log_loss == pytest.approx(log_loss(test["won"], test["cvr"]), rel=1e-5)
    assert ours.cold_log_loss == pytest.approx(log_loss(cold["won"], cold["cvr"]), rel=1e-5)
    assert ours.bias == pytest.approx(test["cvr"].sum() / test["won"].sum() - 1, abs=1e-4)


def test_a_long_log_is_sampled_and_still_hides_late_conversions(slow, tmp_path, monkeypatch):
    # In order of time, so that some partitions hold no training rows and others no test rows.
    monkeypatch.setattr("senden.data.features.encoding.PARTITION_ROWS", 10_000)
    for number, piece in enumerate(slow.log().iter_slices(8_000)):
        piece.write_parquet(tmp_path / f"{number}.parquet")
    result = Project(SLOW.settings(), log=tmp_path).backtest(
        delays=["ignore"], cuts=1, max_rows=20_000
    )
    assert "of the rows was replayed" in result.notes[0]
    delays = named(result.delays)
    assert delays["ignore"].bias < delays["final labels"].bias - 0.1


def test_the_report_draws_the_latest(replayed):
    assert report.sections(Project(SLOW.settings())) == []
    (section,) = report.sections(replayed[0])
    assert f"{replayed[1].learners[0].log_loss:.5f}" in section.body
    assert section.body.count("<svg") == 2


@pytest.fixture
def folder(senden, tmp_path):
    won = np.random.default_rng(0).random(300) < 0.3
    pl.DataFrame({"ad": ["a", "b", "c"] * 100, "won": won}).write_csv("log.csv")
    (tmp_path / "senden.toml").write_text(
        '[log]\npath = "log.csv"\nconverted = "won"\n[columns]\nhierarchy = ["ad"]\n'
    )
    return tmp_path


def test_results_are_numbered_and_kept_and_skips_give_their_reasons(senden, folder, monkeypatch):
    cheap = {"even shares": policies.even, "best so far": policies.best_so_far}
    played = policies.compare_in(Arena(days=3), cheap)
    monkeypatch.setattr(
        "senden.operations.backtest.run.compare_policies", lambda model, progress: played
    )
    assert "Skipped learners: the log has no time column" in senden("backtest", "learners")
    second = senden("backtest", "policies", "--json")
    assert second["number"] == 2
    kept = Project(folder).latest_backtest()
    assert kept.policies == played
    assert report.sections(Project(folder))

    path = folder / ".senden/backtests/2.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(ValueError, match="newer senden"):
        Project(folder).latest_backtest()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lerners"], "Did you mean 'learners'"),
        (["--model", "auto,lgbm"], "no model 'lgbm'"),
        (["--delay", "curv"], "Did you mean 'curve'"),
        (["--cuts", "0"], "from 1 to 52"),
        (["--max-rows", "5"], "at least 1,000"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_kept(senden, folder, arguments, message):
    assert message in senden("backtest", *arguments, code=2)
    assert not (folder / ".senden").exists()


@pytest.mark.parametrize("max_rows", [0, 3000])
def test_later_refunds_change_no_result(slow, max_rows):
    clicks = slow.log().gather_every(8).with_row_index("click")
    sales = clicks.select("click", at="converted_at", order_id="click", paid=50.0).drop_nulls()
    last = pl.lit(sales["at"].max())
    refunds = sales.gather_every(2).with_columns(at=last, paid=-50.0)

    def replayed(orders):
        events = {"path": orders, "key": "click", "time": "at", "value": "paid", "id": "order_id"}
        log = {"time": "clicked_at", "window": "14d", "events": events}
        project = Project({"log": log, "columns": {"hierarchy": ["campaign"]}}, log=clicks)
        found = project.backtest(models=["hierarchical"], cuts=1, max_rows=max_rows)
        return project.check().value, found.learners

    (gross, before), (net, after) = replayed(sales), replayed(pl.concat([sales, refunds]))
    assert net < 0.6 * gross
    assert before == after

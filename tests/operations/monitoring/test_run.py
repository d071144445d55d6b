import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from senden import InputError, Project
from senden.operations.monitoring import run
from senden.report import health

clicked, converted = pl.col("clicked_at"), pl.col("converted_at")


def on_disk(account, folder, log=None, **sections):
    (account.log if log is None else log).write_parquet(folder / "log.parquet")
    lines = []
    for section, values in (account.market.settings(path="log.parquet") | sections).items():
        lines += [f"[{section}]", *(f"{key} = {json.dumps(v)}" for key, v in values.items())]
    (folder / "senden.toml").write_text("\n".join(lines))
    project = Project(folder)
    if project.store.current_version() is None:
        project.adopt(account.model)
    return project


def small_report(folder, days, dated=True, clicks=300):
    chance = np.random.default_rng(0)
    rows = [
        (f"2020-03-{day + 1:02}", ad, clicks, int(chance.poisson(clicks * rate)))
        for day in range(days)
        for ad, rate in (("a", 0.02), ("b", 0.05), ("<i>c</i>", 0.08))
    ]
    pl.DataFrame(rows, ["day", "ad", "clicks", "won"], orient="row").write_csv(folder / "log.csv")
    (folder / "senden.toml").write_text(
        '[log]\npath = "log.csv"\ntrials = "clicks"\nconversions = "won"\n'
        + 'time = "day"\n' * dated
        + '[columns]\nhierarchy = ["ad"]\n'
    )


def test_the_schedule_promotes_once_even_with_two_runs_at_once(account, tmp_path):
    project = on_disk(account, tmp_path)
    assert project.run(account.day(24)).outcome == "kept"
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda _: Project(tmp_path).run(account.day(28)), range(2)))
    assert sorted(made.outcome for made in both) == ["kept", "promoted"]
    [comparison] = [made.comparison for made in both if made.promoted]
    held = account.log.filter(clicked.is_between(account.day(24.5), account.day(28), "left"))
    assert (comparison.rival, comparison.trials) == ("the current model", len(held))
    assert project.model().as_of.replace(tzinfo=None) == account.day(28)

    assert project.rollback().version == 1
    assert "rolled back" in project.run(account.day(28)).reason
    assert [stored.current for stored in project.models()] == [True, False]
    outcomes = [made.outcome for made in project.history()]
    assert outcomes == ["kept", "promoted", "kept", "rolled back", "kept"]


def test_a_model_from_a_spoiled_past_is_rejected(account):
    past = clicked < account.day(24)
    spoiled = clicked + (converted - clicked).shuffle(0).over(past)
    log = account.log.with_columns(converted_at=pl.when(past).then(spoiled).otherwise(converted))
    project = account.project(log)
    made = project.run(account.day(28))
    assert (made.outcome, made.retrained, made.promoted) == ("rejected", True, False)
    assert made.comparison.new_loss > made.comparison.rival_loss
    assert project.model() is account.model
    assert not project.run(account.day(28)).retrained


def test_a_dead_tag_is_learned_only_on_the_users_word(account, tmp_path, senden):
    log = account.log.with_columns(pl.when(converted < account.day(25)).then(converted))
    project = on_disk(account, tmp_path, log)
    assert project.run(account.day(28), force=True).outcome == "held"
    text = senden("monitor", "--as-of", account.day(28), "--fail-on-alert", code=1)
    assert "Conversions have stopped" in text
    assert "senden run --accept" in text
    assert project.plan().notes[0].startswith("Conversions have stopped.")
    assert project.nowcast(account.day(28)).notes[0].startswith("Conversions have stopped.")
    assert project.run(account.day(28), accept=True).version == 2
    later = project.monitor(account.day(29))
    assert not later.broken
    assert not project.plan().cautioned
    assert "Accepted as the new normal" in later.notes[-1]
    project.rollback()
    assert project.monitor(account.day(29)).broken


def test_a_shift_is_retrained_for_once_and_shown_as_text(account, tmp_path):
    moved = (clicked >= account.day(22)) & (pl.int_range(pl.len()) % 2 == 0)
    audience = pl.when(moved).then(pl.lit("<b>new</b>")).otherwise("audience")
    project = on_disk(account, tmp_path, account.log.with_columns(audience=audience))
    made = project.run(account.day(24))
    assert (made.outcome, made.alerts[0].check) == ("promoted", "input drift")
    assert project.run(account.day(25)).alerts == ()

    audience = pl.when(clicked >= account.day(25)).then(pl.lit("<b>new</b>")).otherwise(audience)
    on_disk(account, tmp_path, account.log.with_columns(audience=audience)).monitor(account.day(26))
    (tmp_path / "log.parquet").unlink()
    glance, history = (str(section.body) for section in health.sections(project))
    assert "&lt;b&gt;new" in glance
    assert "<b>new" not in glance
    assert glance.count("<svg") == 4
    assert "promoted" in history


def test_changed_columns_retrain_and_are_still_compared(account):
    columns = account.market.settings()["columns"] | {"attributes": ["format"]}
    made = account.project(columns=columns).run(account.day(23))
    assert made.reason.startswith("The project file has changed.")
    assert made.comparison.rival == "the current model"


def test_an_old_report_trains_at_first_and_with_each_new_download(senden):
    small_report(Path(), 14)
    first = senden("run", "--json")
    assert (first["outcome"], first["version"]) == ("trained", 1)
    assert [(a["check"], a["action"]) for a in first["alerts"]] == [("stalled log", "look")]
    assert Path("report.html").read_text().startswith("<!doctype html>")
    assert senden("run", "--json", "--fail-on-alert", code=1)["outcome"] == "held"
    small_report(Path(), 17)
    assert Project().run().outcome == "promoted"

    listed = senden("models", "--json")
    assert listed["current"] == 2
    assert [stored["rows"] for stored in listed["versions"]] == [42, 51]
    assert len({stored["fingerprint"] for stored in listed["versions"]}) == 2
    assert listed["versions"][0]["settings"]["log"]["trials"] == "clicks"
    assert "Model 1 is current" in senden("rollback")
    assert "no earlier model" in senden("rollback", code=2)
    assert "Stored versions: 1, 2" in senden("rollback", 7, code=2)
    assert senden("rollback", 2, "--json")["version"] == 2


def test_an_undated_report_retrains_when_its_figures_change(tmp_path):
    small_report(tmp_path, 5, dated=False)
    project = Project(tmp_path)
    assert [project.run().outcome for _ in range(3)] == ["trained", "kept", "kept"]
    assert len(project.history()) == 2
    small_report(tmp_path, 8, dated=False)
    assert project.run().comparison.rival == "a constant rate"
    assert project.rollback().version == 1
    assert project.run().outcome == "kept"


def test_a_failure_is_recorded_and_a_damaged_history_stops_nothing(tmp_path):
    small_report(tmp_path, 5, dated=False)
    project = Project(tmp_path)
    project.run()
    (tmp_path / ".senden" / "health" / "history.json").write_text('{"format": 1, "cont')
    (tmp_path / "log.csv").write_text("day,clicks,won\n2020-03-01,5,1\n")
    with pytest.raises(InputError, match="no column 'ad'"):
        project.run()
    [failed] = project.history()
    assert (failed.outcome, failed.version) == ("failed", 1)
    assert "history.damaged" in failed.reason


def test_an_unreadable_download_is_a_lasting_warning_on_all_advice(senden):
    small_report(Path(), 14)
    project = Project()
    project.train()
    Path("log (1).csv").write_text("day,ad,clicks,won\n2020-03-15,a,#REF!,1\n")
    for call in project.monitor, project.run:
        with pytest.raises(InputError, match="#REF!"):
            call()
        assert Project().health().broken[0].check == "unreadable log"
        [caution] = Project().cautions()
        assert project.plan().notes[0] == caution
    assert caution in senden("predict", "log.csv", "-o", "rates.csv")

    Path("log (1).csv").unlink()
    small_report(Path(), 15)
    assert project.monitor().summary.startswith("Retraining is due.")
    assert "failed" in project.cautions()[0]
    assert project.run().version == project.health().successor == 2
    assert project.cautions() == ()


def test_a_download_without_its_dates_is_a_warning_until_a_later_one_comes(tmp_path):
    small_report(tmp_path, 14)
    project, rows = Project(tmp_path), pl.read_csv(tmp_path / "log.csv")
    project.train()
    rows.drop("day").write_csv(tmp_path / "log (1).csv")
    [alert] = project.monitor("2020-03-15").alerts
    assert alert.check == "unreadable log" and "log (1).csv" in alert.evidence
    assert project.cautions()
    rows.write_csv(tmp_path / "log (2).csv")
    assert not project.monitor("2020-03-15").alerts and not project.cautions()


def test_training_by_hand_on_broken_data_keeps_the_caution(tmp_path):
    small_report(tmp_path, 14)
    project = Project(tmp_path)
    project.train()
    with (tmp_path / "log.csv").open("a") as log:
        log.writelines(f"2020-03-{day},b,900,0\n" for day in (15, 16, 17))
    assert project.monitor("2020-03-18").broken
    assert project.cautions(project.train())
    small_report(tmp_path, 17)
    assert not project.cautions(project.train())


def test_a_model_made_current_during_a_run_is_not_replaced(tmp_path, monkeypatch):
    small_report(tmp_path, 5, dated=False)
    project, train = Project(tmp_path), run.train
    project.run()
    monkeypatch.setattr(run, "train", lambda *given: (project.train(), train(*given))[1])
    assert not project.run(force=True).promoted
    assert [stored.version for stored in project.models()] == [1, 2]


@pytest.mark.parametrize(
    "bad", [{"retrain_every": "weekly"}, {"keep_versions": 1}, {"calibration_gap": 15}]
)
def test_bad_thresholds_are_named(bad):
    with pytest.raises(InputError, match=rf"\[monitor\] {next(iter(bad))}"):
        Project({"monitor": bad})

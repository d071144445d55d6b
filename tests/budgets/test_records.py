"""From a report to an upload file, and on to the next week's review."""

import json
import os
import shutil
import time

import numpy as np
import polars as pl
import pytest

from senden import Project
from senden.cli import main
from senden.simulate.campaigns import CampaignAccount, CampaignMarket

HEADERS = {"day": "Day", "campaign": "Campaign", "ad": "Ad group", "budget": "Budget"}
HEADERS |= {"clicks": "Clicks", "cost": "Cost", "conversions": "Conversions"}


def download(account):
    number = pl.col("campaign").str.extract(r"(\d+)").cast(int) + 9_000_000_000
    report = account.report().with_columns(
        number.alias("Campaign ID"), pl.lit("USD").alias("Currency code")
    )
    report.with_columns((pl.col("clicks") * 20).alias("Impr.")).rename(HEADERS).write_csv(
        "report.csv"
    )


@pytest.mark.parametrize("follows", [True, False])
def test_a_plan_is_uploaded_recorded_and_reviewed(tmp_path, monkeypatch, capsys, follows):
    monkeypatch.chdir(tmp_path)
    account = CampaignAccount(CampaignMarket(campaigns=6, warm_up=35, seed=1))
    download(account)
    main(["init", "report.csv"])
    main(["train", "--model", "hierarchical"])
    capsys.readouterr()
    main(["budget", "-o", "plan.csv", "--upload", "files", "--lock", "Campaign 3", "--json"])
    said, plan = json.loads(capsys.readouterr().out), pl.read_csv("plan.csv")
    changed = plan.filter(pl.col("budget_next") != pl.col("budget_now"))
    assert "Campaign 3" not in changed["Campaign"]
    for name, column in ("upload", "budget_next"), ("undo", "budget_now"):
        rows = pl.read_csv(f"files/google-ads-{name}.csv")["Campaign ID", "Budget"].rows()
        assert sorted(rows) == sorted(changed["Campaign ID", column].rows())
    project = Project()
    assert [one.verdict for one in project.plans()] == ["too early"]
    assert project.plan_table(1)["budget_next"].to_list() == plan["budget_next"].to_list()

    advice = dict(plan["Campaign", "budget_next"].rows())
    budgets = np.array([advice[name] for name in account.names]) if follows else account.budgets
    won = np.mean([account.run_day(budgets).sum() for _ in range(7)])
    download(account)
    main(["train", "--model", "hierarchical"])
    (review,) = project.plans()
    week = account.report().filter(pl.col("day") >= review.first_day)
    assert (review.verdict, review.days) == ("followed" if follows else "not followed", 7)
    assert (review.changes, review.changes_made) == (len(changed), len(changed) * follows)
    assert review.spend == pytest.approx(week["cost"].sum() / 7)
    assert review.conversions == pytest.approx(week["conversions"].sum() / 7)
    assert review.conversions_expected_low < won < review.conversions_expected_high
    capsys.readouterr()
    main(["budget"])
    assert f"Plan 1, from {review.first_day}, was {review.verdict}" in capsys.readouterr().out
    assert (project.budget(record=False).totals.daily == said["daily"]) == follows


@pytest.mark.parametrize(("days", "scale", "kept"), [(1, 1, True), (3, 1, True), (3, 0.5, False)])
def test_without_budgets_a_lower_total_stands_until_spend_leaves_it(tmp_path, days, scale, kept):
    account = CampaignAccount(CampaignMarket(campaigns=6, warm_up=28, exhausted=0, seed=1))
    (tmp_path / "senden.toml").write_text(
        '[log]\npath = "log.csv"\ntime = "day"\ntrials = "clicks"\nconversions = "conversions"\n'
        'cost = "cost"\n[columns]\nhierarchy = ["campaign", "ad"]'
    )

    def planned(**options):
        account.report().write_csv(tmp_path / "log.csv")
        project = Project(tmp_path / "senden.toml")
        return project.budget(model=project.train(model="hierarchical"), **options)

    advice = dict(planned(daily=1500).table["campaign", "budget_next"].rows())
    for _ in range(days):
        account.run_day(scale * np.array([advice[name] for name in account.names]))
    total = planned().totals.daily
    assert total == pytest.approx(1500, rel=0.01) if kept else total < 900


def test_advice_starts_by_naming_a_download_that_the_model_lacks(tmp_path, monkeypatch, capsys):
    def first_lines():
        for command in "budget", "allocate":
            capsys.readouterr()
            main([command])
            yield capsys.readouterr().out.splitlines()[0]

    monkeypatch.chdir(tmp_path)
    account = CampaignAccount(CampaignMarket(campaigns=3, warm_up=21, seed=1))
    download(account)
    main(["init", "report.csv"])
    main(["train", "--model", "hierarchical"])
    assert not any("newer" in line for line in first_lines())

    later = shutil.copy("report.csv", "report (1).csv")
    assert all(line.startswith("report (1).csv is newer") for line in first_lines())
    main(["run", "--as-of", Project().model().as_of.isoformat()])
    assert Project().history()[-1].outcome == "kept"
    assert not any("newer" in line for line in first_lines())

    os.utime(later, (time.time() + 3600,) * 2)
    assert not any("newer" in line for line in first_lines())


def test_a_run_on_an_undated_report_says_why_it_has_no_budgets(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    download(CampaignAccount(CampaignMarket(campaigns=3, warm_up=21, seed=1)))
    sums = pl.col("Impr.", "Clicks", "Cost", "Conversions").sum()
    pl.read_csv("report.csv").group_by("Campaign", "Ad group").agg(sums).write_csv("report.csv")
    main(["init", "report.csv"])
    main(["run"])
    assert "Budgets need a report with a row for each day" in capsys.readouterr().out

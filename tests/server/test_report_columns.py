"""Corrections that no column's role can make."""

import html
import re

import polars as pl
from litestar.testing import TestClient

from senden import Project
from senden.server.app import create_app
from senden.server.pages import reports


def test_the_action_and_micros_are_chosen_on_the_page_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("senden.project.background.Background.start", lambda *_: None)
    rows = [
        (f"2026-03-0{day}", ad, 40 + day, 30_000_000, action, count)
        for day in range(1, 9)
        for ad in "ab"
        for action, count in (("quiz", 2), ("call", 5))
    ]
    names = "Date", "Campaign", "Clicks", "Cost", "Action type", "Conversions"
    file = pl.DataFrame(rows, names, orient="row").write_csv().encode()
    app = create_app(tmp_path / "senden.toml")
    client = TestClient(app.app, base_url="http://127.0.0.1:8000")

    def shown(page, label):
        options = re.search(f"(?s){label}[^<]*<select.*?</select>", page)[0]
        return re.findall("selected>([^<]*)", options)

    def confirm(**choices):
        fields = {reports._key(key, "Report"): value for key, value in choices.items()}
        client.post("/reports/confirm", data=fields, follow_redirects=False)
        found = Project(tmp_path / "senden.toml").check()
        return found.trials, found.conversions, found.cost

    page = html.unescape(client.post("/reports/add", files={"file": ("report.csv", file)}).text)
    assert "Choose the action" in page and "millionths, say so below" in page
    assert confirm(action="quiz", micros="spend") == (712, 32, 480)
    assert confirm(window="7") == (712, 32, 480)
    page = client.get("/reports?columns=1").text
    assert shown(page, "that converts") + shown(page, "In millionths") == [
        "quiz",
        "Spend and budgets",
    ]
    assert "say so below" not in page
    assert confirm(action="call", micros="none") == (712, 80, 480e6)

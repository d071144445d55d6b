import json
from pathlib import Path

import pytest

from senden._support.errors import InputError
from senden.cli.init import init
from senden.onboarding import propose
from senden.settings import load_settings
from senden.tables import open_table

EXPORTS = Path(__file__).parents[3] / "shared" / "exports"

GOOGLE = """Search keyword report
All time
Day,Keyword status,Keyword,Match type,Campaign,Ad group,Impr.,Interactions,CTR,Cost,\
Conversions (by conv. time),Conv. value (by conv. time),Device
2026-01-05,Enabled,boots,Exact match,Sale,007,"1,300",40,3.1%,9.50,1.50,30.00,Mobile phones
2026-01-06,Paused,shoes,Broad match,Sale,007,900,30,3.3%,7.25,0.00,0.00,Computers
Total: Account,,,,,,"2,200",70,3.2%,16.75,1.50,30.00,
"""
META = """Reporting starts,Reporting ends,Campaign name,Campaign ID,Ad name,Preview link,\
Ad delivery,Attribution setting,Clicks (all),Link clicks,Results,Result indicator,Amount spent (EUR)
2026-01-01,2026-01-31,Leads,1,Video,https://example.com/a,active,1-day click or 7-day view,9,5,,,3
2026-01-01,2026-01-31,Leads,1,Video,https://example.com/b,active,1-day click,9,6,2,lead,4
"""
META_JAPANESE = """日,キャンペーン名,広告セット名,広告の名前,広告ID,消化金額 (JPY),\
リンクのクリック,結果,結果のタイプ,アトリビューション設定,年齢
2026-01-05,秋,広め,動画,120210000000000001,"1,250",40,2,購入,クリックから28日間,18-24
2026-01-06,秋,広め,動画,120210000000000002,500,20,,,クリックから28日間,25-34
"""
GOOGLE_JAPANESE = """日,キャンペーン,広告グループ,検索語句,表示回数,クリック数,\
通貨コード,費用,コンバージョン
2026-01-05,秋,靴,ブーツ 通販,100,4,JPY,320,1.00
"""
YAHOO = """日,配信設定,キャンペーン名,インプレッション数,クリック数,\
コスト,コンバージョン数,コンバージョン率
2026/1/5,オン,初売り,100,4,320,1,25%
"""


@pytest.fixture
def guess(tmp_path):
    def guess(text, encoding="utf-8", **choices):
        (tmp_path / "report.csv").write_text(text, encoding)
        return propose(tmp_path / "report.csv", **choices)

    return guess


def test_a_google_keyword_report(guess):
    proposal = guess(GOOGLE, "utf-16")
    log, columns = proposal.settings.log, proposal.settings.columns
    assert (proposal.platform, log.trials, log.status) == (
        "Google Ads",
        "Interactions",
        "Keyword status",
    )
    assert (log.dated_by, log.value) == ("conversion", "Conv. value (by conv. time)")
    assert columns.features == ("Campaign", "Ad group", "Keyword", "Match type", "Device")


def test_a_meta_report_without_days_or_ad_ids(guess):
    settings = guess(META).settings
    log = settings.log
    assert (log.time, log.trials, log.window) == (None, "Link clicks", "1d")
    assert (log.cost, log.result_type) == ("Amount spent (EUR)", "Result indicator")
    assert settings.columns.features == ("Campaign ID", "Preview link")
    assert log.names == {"Campaign ID": "Campaign name", "Preview link": "Ad name"}
    assert log.dated_by == "conversion"


def test_metas_reporting_starts_dates_rows_where_it_varies(guess):
    assert guess(META.replace("01-01", "01-02", 1)).settings.log.time == "Reporting starts"


@pytest.mark.parametrize(
    ("text", "platform", "cost", "features"),
    [
        (META_JAPANESE, "Meta", "消化金額 (JPY)", "キャンペーン名 広告セット名 広告ID 年齢"),
        (GOOGLE_JAPANESE, "Google Ads", "費用", "キャンペーン 広告グループ 検索語句"),
        (YAHOO, "Yahoo! JAPAN", "コスト", "キャンペーン名"),
    ],
    ids=["meta", "google", "yahoo"],
)
def test_japanese_reports(guess, text, platform, cost, features):
    proposal = guess(text, "cp932")
    log = proposal.settings.log
    assert (proposal.platform, log.cost, log.timezone) == (platform, cost, "Asia/Tokyo")
    assert log.window == ("28d" if platform == "Meta" else "30d")
    assert proposal.settings.columns.features == tuple(features.split())


@pytest.mark.parametrize(
    ("platform", "header"),
    [
        (
            "Microsoft Advertising",
            "TimePeriod|CampaignName|AdId|Clicks|ConversionsQualified|Spend|Conversions|AdStatus",
        ),
        (
            "Microsoft Advertising",
            "Date|Campaign name|Ad group|Clicks|Conversions|Spend|Avg. CPC|Ad status",
        ),
        (
            "TikTok",
            "By Day|Campaign name|Ad name|Clicks (destination)|Conversions|Cost|Results|Reach",
        ),
        (
            "LinkedIn",
            "Start Date (in UTC)|Campaign Name|Ad ID|Clicks|Leads|Total Spent|Conversions|Reach",
        ),
        (
            "Google Ads",
            "Tag|Kampagne|Anzeigengruppe|Klicks|Conversions|Kosten|Conv.-Wert|Impr.",
        ),
        (
            "Meta",
            "Jour|Nom de la campagne|Nom de l’ensemble de publicités|Clics sur un lien|Résultats"
            "|Montant dépensé (EUR)|Achats|Clics (tous)",
        ),
    ],
)
def test_other_platforms_and_languages(guess, platform, header):
    proposal = guess(f"{header}\n1/25/2026|A|x|40|2|9.5|0|90\n1/26/2026|B|y|30|1|7.5|0|80\n")
    log, levels = proposal.settings.log, proposal.settings.columns.hierarchy
    assert proposal.platform == platform
    assert [log.time, *levels, log.trials, log.conversions, log.cost] == header.split("|")[:6]


def test_a_meta_report_of_one_day_is_dated(guess):
    assert guess(META.replace("01-31", "01-01")).settings.log.time == "Reporting starts"


def test_the_worth_of_purchases_is_not_spread_over_other_results(guess):
    text = "Ad name,Link clicks,Results,Result type,Purchases,Purchases conversion value,Leads\n"
    text += "A,50,2,purchase,2,80,1\nB,60,5,lead,0,0,5\n"
    values = [guess(text, outcome=one).settings.log.value for one in (None, "Leads", "Purchases")]
    assert values == [None, None, "Purchases conversion value"]


def test_the_currency_is_named_before_a_second_one_appears(guess):
    assert guess(GOOGLE_JAPANESE).settings.log.currency == "通貨コード"


def test_the_command_writes_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("report.csv").write_text(GOOGLE)
    Path("project").mkdir()
    project = Path("project/senden.toml")
    init("report.csv", project=project, as_json=True)
    assert json.loads(capsys.readouterr().out)["platform"] == "Google Ads"
    assert load_settings(project).log.path == "../report.csv"
    project.write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        init("report.csv", project=project)
    assert project.read_text() == "mine"


def test_the_command_names_its_option_for_an_ambiguous_date(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("report.csv").write_text(GOOGLE.replace("2026-01-05", "05/01/2026"))
    with pytest.raises(InputError, match=r"row 4, column 'Day'.*--date-order"):
        init("report.csv")
    init("report.csv", date_order="dmy")
    assert "Campaign > Ad group > Keyword" in capsys.readouterr().out
    assert load_settings(Path("senden.toml")).formats.date_order == "dmy"


@pytest.mark.skipif(not EXPORTS.exists(), reason="the sample exports are not in this clone")
@pytest.mark.parametrize(
    ("name", "sums"),
    [
        ("google_utf16.csv", (56, 10_676, 316.08)),
        ("meta_unlabelled_total.csv", (28, 6_541, 244)),
        ("yahoo_jp_cp932.csv", (56, 17_573, 450)),
    ],
)
def test_sample_exports(name, sums):
    log = propose(EXPORTS / name).settings.log
    frame = open_table(log.path).read({log.trials: "number", log.conversions: "number"})
    assert (frame.height, *frame.sum().row(0)) == pytest.approx(sums)


@pytest.mark.parametrize(("first_ends", "time"), [("Sep 07", "Date range"), ("Sep 20", None)])
def test_date_ranges_date_the_rows_unless_they_overlap(guess, first_ends, time):
    proposal = guess(
        "Date range,Campaign name,Search term,Impressions,Clicks,Total cost,Purchases\n"
        f'"Sep 01, 2025 - {first_ends}, 2025",Auto,boots,300,9,4.5,1\n'
        '"Sep 08, 2025 - Sep 14, 2025",Auto,shoes,200,7,3.1,2\n'
    )
    assert proposal.settings.log.time == time
    assert "--time" not in " ".join(proposal.notes)


def test_a_date_that_may_be_the_ads_own_is_offered_and_not_taken(guess):
    proposal = guess(
        "Ad_ID,Ad_Date,Impressions,Clicks,Cost,Conversions\n"
        "A1,2025-09-01,300,9,4.5,1\nA2,2025-09-02,200,7,3.1,2\n"
    )
    assert proposal.settings.log.time is None
    assert "If 'Ad_Date' is the day of each row's figures" in " ".join(proposal.notes)


@pytest.mark.parametrize(("day", "platform"), [("Date", None), ("Time period", "X")])
def test_spend_and_link_clicks_alone_do_not_mean_x(guess, day, platform):
    text = f"{day},Campaign,Impressions,Link clicks,Spend,Purchases\n2026-01-05,a,300,9,4.5,2\n"
    assert guess(text).platform == platform


@pytest.mark.parametrize(("name", "told"), [("Ad name", True), ("Campaign name", False)])
def test_a_report_without_campaigns_is_told_what_its_plans_are_for(guess, name, told):
    text = f"Day,{name},Link clicks,Amount spent (USD),Purchases\n2026-01-05,a,9,4.5,2\n"
    assert ("No column names the campaigns" in " ".join(guess(text).notes)) == told

"""The layouts of particular platforms and warehouses."""

import json

import polars as pl
import pytest
from onboarding.ad_report import TRUE_SUMS, report, roles, sums

from senden import Project
from senden._support.errors import InputError
from senden.onboarding import propose


def test_a_platform_that_shares_metas_levels_is_not_meta():
    frame = report(
        day="Date",
        ad="Ad set name",
        clicks="Clicks",
        cost="Spend",
        orders="Purchases",
        value="Attributed revenue",
    )
    frame = frame.with_columns(pl.col("Ad set name").rank("dense").alias("Ad set id"))
    assert roles(frame) == ("Date", "Clicks", "Purchases", "Spend", "Attributed revenue")
    settings = propose(frame).settings
    assert (settings.log.dated_by, settings.log.names) == ("click", {"Ad set id": "Ad set name"})


LAYOUTS = """
Pinterest|utf-8|Date|Campaign name|Outbound clicks|Total conversions (Checkout)
  |Spend in account currency|Total order value (Checkout)|Pin clicks
Snapchat|utf-8|Day|Ad Set Name|Swipe Ups|Purchases
  |Amount Spent|Purchases Value|Paid Impressions
Reddit|utf-8|Date|Ad Group Name|Clicks|Purchases
  |Amount Spent (USD)|Purchase Total Value|Impressions
X|utf-8|Time period|Campaign name|Link clicks|Purchases
  |Spend|Purchases - sale amount|Clicks
Apple Ads|utf-8|Day|Keyword|Taps|Installs (Total)
  |Spend|Revenue|Impressions
Google Analytics 4|utf-8|Date|Session campaign|Sessions|Key events
  |Ads cost|Total revenue|Event count
Yahoo! JAPAN|cp932|週（月～日）|キャンペーン名|クリック数|コンバージョン数
  |コスト|コンバージョンの価値|コンバージョン数（全て）
Meta|cp949|보고 시작|광고 이름|링크 클릭|구매
  |지출 금액 (KRW)|구매 전환값|클릭(전체)
Meta|cp950|分析報告開始|行銷活動名稱|連結點擊次數|購買次數
  |花費金額 (TWD)|購買轉換值|點擊次數（全部）
Google Ads|gb18030|天|广告系列|点击次数|转化次数
  |费用|转化价值|广告组
Fivetran ad_reporting|utf-8|date_day|campaign_name|clicks|conversions
  |spend|conversions_value|impressions
Meta|utf-8|date_start|adset_name|inline_link_clicks|purchases
  |spend|purchase_value|clicks
"""


@pytest.mark.parametrize("layout", LAYOUTS.replace("\n  ", "").strip().splitlines())
def test_platforms_and_languages(tmp_path, layout):
    platform, encoding, *names = layout.split("|")
    keys = "day", "ad", "clicks", "orders", "cost", "value", "shown"
    path = tmp_path / "report.csv"
    path.write_text(report(**dict(zip(keys, names, strict=True))).write_csv(), encoding)
    proposal = propose(path)
    assert (proposal.platform, proposal.settings.columns.hierarchy[0]) == (platform, names[1])
    assert roles(path) == (names[0], *names[2:6])


@pytest.mark.parametrize("joint", [".", "_"], ids=["airbyte", "bigquery"])
def test_a_warehouse_table_in_micros(tmp_path, joint):
    frame = report(
        day="segments.date", ad="campaign.name", clicks="metrics.clicks",
        cost="metrics.cost_micros", orders="metrics.conversions",
        value="metrics.conversions_value",
    ).with_columns(
        (pl.col("metrics.cost_micros") * 1e6).round().cast(int),
        pl.col("campaign.name").rank("dense").alias("campaign.id"),
        pl.lit("ENABLED").alias("campaign.status"),
        pl.lit(200_000_000).alias("campaign_budget.amount_micros"),
    )  # fmt: skip
    frame.rename(lambda name: name.replace(".", joint)).write_csv(tmp_path / "report.csv")
    assert sums(tmp_path / "report.csv") == TRUE_SUMS
    log = propose(tmp_path / "report.csv").settings.log
    assert log.names == {f"campaign{joint}id": f"campaign{joint}name"}
    assert log.statuses == (f"campaign{joint}status",)
    assert log.micros == (log.cost, log.budget)


def test_a_warehouses_platform_is_the_first_level_and_its_bare_id_the_last():
    frame = report(
        day="date_day", ad="id", clicks="clicks", orders="conversions", value="conversions_value"
    )
    frame = frame.with_columns(platform=pl.col("id").replace_strict({"Boots": "a"}, default="b"))
    assert propose(frame).settings.columns.features == ("platform", "id")


def test_snapchats_spend_is_in_micros_until_someone_has_divided_it():
    frame = report(
        day="date", ad="ad_id", clicks="swipes", orders="conversion_purchases", cost="spend"
    )
    raw = frame.with_columns((pl.col("spend") * 1e6).round())
    assert [propose(one).settings.log.micros for one in (raw, frame)] == [("spend",), ()]
    assert "millionths" in propose(raw.rename({"swipes": "clicks"})).notes[0]


@pytest.mark.parametrize("form", ["records", "frame", "json", "python", "capitals"])
def test_metas_lists_of_actions_are_columns(form):
    def listed(**amounts):
        return [{"action_type": kind, "value": str(amount)} for kind, amount in amounts.items()]

    row = {"adset_name": "Set", "inline_link_clicks": 40, "spend": 20.5}
    lists = [
        (listed(link_click=40, omni_purchase=2, purchase=2), listed(purchase=90.5)),
        (listed(link_click=40), None),
        (listed(lead=7, omni_purchase=1, purchase=1), listed(purchase=9)),
    ]
    rows = [{"actions": actions, "action_values": values} for actions, values in lists]
    if write := {"json": json.dumps, "python": repr}.get(form):
        rows = [{name: write(cell) for name, cell in one.items()} for one in rows]
    rows = [row | one | {"date_start": f"2026-03-0{at + 1}"} for at, one in enumerate(rows)]
    if form == "capitals":
        rows = [{name.upper().replace("N_V", "N V"): one[name] for name in one} for one in rows]
    log = pl.DataFrame(rows) if form == "frame" else rows
    found = Project(propose(log).settings, log=log).check()
    assert (found.trials, found.conversions, found.cost, found.value) == (120, 3, 61.5, 99.5)


@pytest.mark.parametrize(
    ("aim", "outcome"), [("Profile visits", "Purchases"), ("Leads", "Results")]
)
def test_purchases_come_before_mixed_results_unless_some_ads_aim_at_leads(aim, outcome):
    row = {"Campaign name": "A", "Link clicks": 40, "Amount spent (USD)": 20.5}
    rows = [
        row | {"Result type": aim, "Results": 30, "Purchases": 1},
        row | {"Campaign name": "B", "Result type": "Purchases", "Results": 3, "Purchases": 3},
    ]
    assert propose(rows).settings.log.conversions == outcome


def test_steps_to_a_sale_have_no_value_and_their_rates_are_no_counts():
    row = {"Campaign name": "A", "Outbound clicks": 40, "Spend in account currency": 9.5}
    row |= {"Total conversions (Checkout)": 0, "Cart → Purchases": 0.25, "ATC to Purchase": 0.5}
    for step, count in ("Page visit", 30), ("Add to cart", 4):
        row |= {f"Total conversions ({step})": count, f"Total order value ({step})": 80.5 * count}
    log = propose([row]).settings.log
    assert (log.conversions, log.value) == ("Total conversions (Add to cart)", None)


def test_a_view_of_a_page_is_no_conversion_though_meta_calls_it_one():
    row = {"date_start": "2026-03-01", "adset_name": "Set", "inline_link_clicks": 40, "spend": 9.5}
    row |= {"actions:offsite_conversion.fb_pixel_view_content": 30, "actions:lead": 2}
    assert propose([row]).settings.log.conversions == "actions:lead"


def test_actions_in_an_unknown_form_are_not_passed_over():
    frame = report(day="date_start", ad="ad_id", shown="impressions", clicks="inline_link_clicks")
    with pytest.raises(InputError, match="inside 'actions'"):
        propose(frame.with_columns(actions=pl.lit("purchase: 2")))


@pytest.mark.parametrize(
    ("platform", "headers", "rivals"),
    [
        (
            "Naver",
            "캠페인 클릭수 전환수 총비용(VAT포함,원) 전환매출액(원)",
            "전환당비용(원) 평균노출순위",
        ),
        ("Alimama", "计划名字 点击量 总成交笔数 花费 总成交金额", "直接成交笔数"),
        ("Amazon Ads", "campaignName clicks purchases7d cost sales7d", "purchases14d sales14d"),
        (
            "LinkedIn",
            "campaign_id clicks external_website_conversions cost_in_local_currency "
            "conversion_value_in_local_currency",
            "cost_in_usd",
        ),
    ],
)
def test_the_main_columns_are_told_from_their_rivals(platform, headers, rivals):
    names = headers.split()
    rows = [("a", 40, 2, 31.5, 90.5), ("b", 55, 3, 12.5, 70.5)]
    frame = pl.DataFrame(rows, names, orient="row").with_columns(**dict.fromkeys(rivals.split(), 5))
    proposal = propose(frame)
    log = proposal.settings.log
    assert (proposal.platform, [log.trials, log.conversions, log.cost, log.value]) == (
        platform,
        names[1:],
    )

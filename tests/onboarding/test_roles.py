"""Each column's role, from names, the kinds of cells and the report's own arithmetic."""

import numpy as np
import polars as pl
import pytest
from onboarding.ad_report import FIGURES, TRUE_SUMS, figures, report, roles, sums

from senden._support.errors import InputError
from senden.onboarding import propose


@pytest.mark.parametrize("seed", range(4))
def test_arithmetic_settles_columns_whose_names_say_nothing(seed):
    frame = figures(seed).drop("acos")
    order = np.random.default_rng(seed).permutation(frame.columns).tolist()
    names = {name: f"столбец {'абвгдежзиклм'[at]}" for at, name in enumerate(order)}
    found = roles(frame.select(order).rename(names))
    assert found[:4] == tuple(names[name] for name in ("day", "clicks", "orders", "cost"))
    assert found[4] == names["value"]


def test_the_project_file_gives_the_proof():
    text = propose(report(ad="ad", clicks="clicks", orders="orders", cost="Výdaje", cpc="CPC")).text
    assert "'CPC' is 'Výdaje' over 'clicks'.\ncost = \"Výdaje\"" in text


def test_two_costs_are_asked_about_unless_a_ratio_shows_which():
    frame = report(ad="ad", clicks="Clicks", orders="Orders", cost="Spend", value="Cost", cpc="CPC")
    assert roles(frame)[3] == "Spend"
    with pytest.raises(InputError, match=r"'Spend' or 'Cost'.*--cost"):
        propose(frame.drop("CPC"))
    assert roles(frame.drop("CPC"), cost="cost")[3] == "Cost"
    assert roles(frame.drop("CPC"), cost="none")[3] is None


def test_an_unknown_count_is_asked_about_before_clicks_become_the_outcome():
    frame = report(ad="ad", shown="Impressions", clicks="Clicks", orders="Quiz done")
    with pytest.raises(InputError, match=r"'Quiz done'.*--outcome"):
        propose(frame)
    assert roles(frame, outcome="Quiz done")[1:3] == ("Clicks", "Quiz done")
    assert roles(frame, outcome="Clicks")[1:3] == ("Impressions", "Clicks")


def test_a_percentage_is_no_money_and_rupees_are(tmp_path):
    frame = report(
        day="Date", ad="Campaign Name", shown="Impressions", clicks="Clicks",
        acos="Total Advertising Cost of Sales (ACoS)", cost="Spend",
        orders="14 Day Total Orders (#)", value="14 Day Total Sales (₹)",
    )  # fmt: skip
    rupees = {name: "Rs." + pl.col(name).cast(str) for name in ("Spend", "14 Day Total Sales (₹)")}
    frame.with_columns(**rupees).write_csv(tmp_path / "report.csv")
    assert sums(tmp_path / "report.csv") == TRUE_SUMS
    proposal = propose(tmp_path / "report.csv")
    assert (proposal.platform, proposal.settings.log.window) == ("Amazon Ads", "14d")


@pytest.mark.parametrize("start", ["Fecha de inicio (huso horario de UTC)", "Päivä"])
def test_a_campaigns_end_is_neither_a_conversion_nor_a_rows_date(start):
    frame = report(
        day=start,
        ad="Nombre de la campaña",
        clicks="Clics",
        orders="Conversiones",
        cost="Gasto total",
    )
    ends = pl.when(pl.col("Nombre de la campaña") == "Tents").then(pl.lit("2026-04-30"))
    frame = frame.insert_column(0, ends.alias("Fecha de finalización de la campaña"))
    assert roles(frame) == (start, "Clics", "Conversiones", "Gasto total", None)


@pytest.mark.parametrize("percent", [False, True])
def test_value_is_roas_times_cost(tmp_path, percent):
    frame = report(
        day="Reporting starts", ad="Ad name", clicks="Link clicks", orders="Results",
        cost="Amount spent (USD)", roas="Purchase ROAS (return on ad spend)",
    )  # fmt: skip
    if percent:
        frame = frame.with_columns(pl.format("{}%", (pl.last() * 100).round(2)))
    frame.write_csv(tmp_path / "report.csv")
    assert sums(tmp_path / "report.csv")[3] == pytest.approx(FIGURES["value"].sum(), rel=1e-4)


def test_numbers_of_weeks_are_neither_dates_nor_ads():
    channel = "Session primary channel group (Default Channel Group)"
    frame = report(ad=channel, clicks="Sessions", orders="Key events", value="Total revenue")
    frame = frame.with_columns(Week=pl.format("0{}", pl.int_range(24) // 3))
    for source in frame, frame.rename({channel: "Route", "Key events": "Orders"}):
        settings = propose(source).settings
        assert (settings.log.time, settings.columns.features) == (None, (source.columns[0],))


def test_the_outcome_nearest_to_a_sale_that_has_counts():
    frame = report(ad="Ad", shown="Clicks", clicks="Adds to cart", orders="Website purchases")
    frame = frame.with_columns(Leads=pl.col("Adds to cart") // 2)
    proposal = propose(frame)
    assert proposal.settings.log.conversions == "Website purchases"
    assert "not 'Leads' or 'Adds to cart'" in proposal.notes[0]
    assert roles(frame.with_columns(pl.col("Website purchases") * 0))[2] == "Leads"


def test_the_first_and_last_days_of_a_search_term_do_not_date_its_row():
    frame = report(
        day="Start Date",
        ad="Customer Search Term",
        clicks="Clicks",
        orders="7 Day Total Orders (#)",
    )
    assert roles(frame.with_columns(pl.lit("2026-03-08").alias("End Date")))[0] is None
    assert roles(frame.with_columns(pl.col("Start Date").alias("End Date")))[0] == "Start Date"


def test_a_bad_cell_is_reported_and_no_other_column_taken():
    frame = report(ad="Ad name", clicks="Link clicks", shown="Clicks (all)", orders="Results")
    spoilt = pl.when(pl.int_range(24) == 5).then(pl.lit("#REF!")).otherwise("Link clicks")
    with pytest.raises(InputError, match="row 6, column 'Link clicks'"):
        propose(frame.with_columns(spoilt.alias("Link clicks")))


def test_displays_and_clicks_are_counts():
    assert roles(report(ad="ad", shown="displays", clicks="clicks"))[1:3] == ("displays", "clicks")


def test_names_replace_rounded_ids_only_if_they_tell_the_ads_apart():
    frame = report(day="Day", ad="Ad name", clicks="Link clicks", orders="Results")
    frame = frame.with_columns(pl.lit("120219999999999000").alias("Ad ID"))
    proposal = propose(frame)
    assert proposal.settings.columns.hierarchy == ("Ad name",)
    assert "lost digits" in proposal.notes[0]
    assert propose(frame.with_columns(pl.lit("Video").alias("Ad name"))).settings.log.ids == (
        "Ad ID",
    )


def test_a_report_in_an_unknown_language(tmp_path):
    frame = report(
        ad="Объявление", shown="Показы", clicks="Клики", orders="Цели", cost="Расход",
        ctr="CTR", cpc="CPC", cpa="CPA",
    ).with_columns(
        Начало=pl.lit("2026-03-01"), Конец=pl.lit("2026-03-08"), Валюта=pl.lit("RUB"),
        Статус=pl.col("Объявление").replace_strict({"Tents": "inactive"}, default="active"),
    )  # fmt: skip
    assert roles(frame) == (None, "Клики", "Цели", "Расход", None)
    log = propose(frame).settings.log
    assert (log.status, log.currency) == ("Статус", "Валюта")


def test_unknown_clicks_are_asked_about_before_impressions_become_the_trials():
    frame = report(ad="ad", shown="Impressions", clicks="Kattintások", orders="Conversions")
    with pytest.raises(InputError, match=r"'Kattintások'.*--trials"):
        propose(frame)


def test_results_that_are_clicks_are_no_conversions():
    frame = report(ad="Ad name", shown="Impressions", clicks="Link clicks", orders="Leads")
    frame = frame.with_columns(pl.lit("Link clicks").alias("Result type"), Results="Link clicks")
    assert roles(frame)[1:3] == ("Link clicks", "Leads")
    assert roles(frame.drop("Leads"))[1:3] == ("Impressions", "Link clicks")


def test_the_value_of_carts_is_not_that_of_conversions():
    frame = report(ad="ad", clicks="Clicks", orders="Conversions", value="Add to cart value")
    assert roles(frame)[4] is None


def test_arithmetic_overrules_a_name_that_is_half_known():
    frame = report(
        ad="Campagne", clicks="Klikken", cpc="Gem. CPC", cost="Kosten", orders="Conversies",
        value="Conv.waarde", roas="Conv.waarde/kosten",
    )  # fmt: skip
    assert roles(frame)[1:] == ("Klikken", "Conversies", "Kosten", "Conv.waarde")


def test_small_sales_with_cents_are_value_and_not_the_outcome():
    frame = report(ad="ad", shown="Clicks", orders="Conversions", value="Sales")
    assert roles(frame)[2:] == ("Conversions", None, "Sales")


@pytest.mark.parametrize("clicks", [0, pl.int_range(24) % 2])
def test_a_report_with_at_most_one_click_a_row_is_no_log(clicks):
    frame = report(day="Day", ad="Keyword", shown="Impressions", cost="Cost")
    frame = frame.with_columns(Clicks=clicks)
    assert roles(frame)[1:3] == ("Impressions", "Clicks")
    assert roles(frame.with_columns(Conversions=0))[1:3] == ("Clicks", "Conversions")


def test_a_log_of_single_impressions_keeps_its_flag():
    frame = report(ad="ad", cost="cost").with_columns(impression=1, click=pl.int_range(24) % 2)
    assert propose(frame).settings.log.converted == "click"


def test_a_report_of_zeros_is_refused(tmp_path):
    frame = report(day="Day", ad="Keyword").with_columns(Impressions=0, Clicks=0, Cost=0.0)
    frame.write_csv(tmp_path / "report.csv")
    with pytest.raises(InputError, match="no Impressions above 0"):
        sums(tmp_path / "report.csv")

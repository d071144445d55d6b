import csv
import io
import zipfile

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from senden._support.errors import InputError
from senden.budgets.bulk import BudgetChange, write_bulk_files

META = """\
Campaign ID,Campaign Name,Campaign Status,Campaign Daily Budget,Ad Set ID,Ad Set Name,\
Ad Set Run Status,Ad Set Daily Budget,Ad Set Lifetime Budget,Ad ID,Ad Name,Ad Status,Body
cg:1,Shoes,ACTIVE,,c:120210000000000011,Broad,ACTIVE,40,0,a:111,A,ACTIVE,"Café, ""new""\nline"
cg:1,Shoes,ACTIVE,,c:120210000000000011,Broad,ACTIVE,40,0,a:112,B,PAUSED,"007"
cg:1,Shoes,ACTIVE,,c:120210000000000011,Broad,ACTIVE,40,0,,Draft,ACTIVE,
cg:1,Shoes,ACTIVE,,c:12,Sale,ACTIVE,0,900,a:121,C,ACTIVE,
cg:2,Hats,ACTIVE,80,c:21,Broad,ACTIVE,,,a:211,D,ACTIVE,
cg:3,Bags,ACTIVE,,1.20211E+17,Spoiled,ACTIVE,40,,a:311,E,ACTIVE,
cg:4,Old,ARCHIVED,50,c:41,Old,ARCHIVED,,,a:411,F,ARCHIVED,
"""
TIKTOK = """\
Campaign ID;Campaign Name;Campaign Budget Type;Campaign Budget Amount;\
Campaign Budget Optimization;Ad Group ID;Ad Group Status;Ad Group Budget Type;Ad Group Budget Amount
id:1;A;No Limit;;Off;id:1667930209559600;On;Daily;1.040,00
id:1;A;No Limit;;Off;id:12;On;Lifetime;400,00
id:2;B;Daily;90,00;On;id:21;On;Daily;40,00
"""
YAHOO = """\
キャンペーン名,広告グループ名,コンポーネントの種類,配信設定,キャンペーン予算（日額）,共有予算ID,キャンペーンID,広告グループID
髙島①,,キャンペーン,オン,"4,000",,1,
髙島①,靴,広告グループ,,,,1,11
夏,,キャンペーン,,4000,,2,
秋,,キャンペーン,オン,4000,77,3,
"""
BROAD = "120210000000000011"


def change(platform="Meta", **given):
    depth = "ad_set" if {"ad_set_id", "ad_set_name"} & set(given) else "campaign"
    usual = {"platform": platform, "depth": depth, "currency": "USD", "budget_next": 55.5}
    return BudgetChange(**usual | given)


def filled(folder, text, *changes, encoding="utf-8"):
    (folder / "export.csv").write_bytes(text.encode(encoding))
    return write_bulk_files(changes, folder / "out", [folder / "export.csv"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_the_changed_cells_differ_and_only_rows_with_ids_are_kept(encoding, tmp_path):
    text = META.replace("\ncg", "\r\ncg")
    changes = change(ad_set_id=BROAD, budget_now=40), change(ad_id="111", pause=True)
    (file,) = filled(tmp_path, text, *changes, encoding=encoding).files
    kept = text[: text.index('"007"\r\n') + 7]
    assert file.undo_path.read_bytes() == kept.encode(encoding)
    new = kept.replace("ACTIVE,40,", "ACTIVE,55.50,").replace("A,ACTIVE", "A,PAUSED")
    assert file.path.read_bytes() == new.encode(encoding)
    assert (file.platform, file.changes, file.notes) == ("Meta", 2, ())


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.lists(st.text('a,;\t"\n\r é', max_size=6), min_size=2, max_size=2),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_text_around_the_budget_survives(tmp_path_factory, cells, separator, quoting):
    def table(budget):
        text = io.StringIO()
        header = ["Campaign ID", "Campaign Name", "Campaign Daily Budget", "Body"]
        rows = [header, ["cg:1", cells[0], budget, cells[1]]]
        csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
        return text.getvalue()

    result = filled(tmp_path_factory.mktemp("text"), table("40"), change(campaign_id="1"))
    assert result.files[0].path.read_bytes().decode() == table("55.50")


def test_tiktok_keeps_its_decimal_comma_and_an_id_may_end_in_zeros(tmp_path):
    one = change(None, ad_set_id="1667930209559600", budget_now=1040, budget_next=1100.5)
    (file,) = filled(tmp_path, TIKTOK, one).files
    assert file.path.read_text().splitlines()[1:] == [
        "id:1;A;No Limit;;Off;id:1667930209559600;On;Daily;1100,50"
    ]
    assert not file.notes


def test_yahoo_in_shift_jis_is_in_steps_of_100_and_leaves_out_rows_it_would_turn_on(tmp_path):
    one = change("Yahoo! JAPAN", campaign_id="1", budget_now=4000, budget_next=4480)
    (file,) = filled(tmp_path, YAHOO, one, encoding="cp932").files
    assert file.path.read_text("cp932").splitlines()[1:] == ['髙島①,,キャンペーン,オン,"4500",,1,']
    assert file.notes == ("1: 4480 is rounded to 4500.",)


def test_an_export_that_disagrees_with_the_report_is_said_and_gives_the_undo(tmp_path):
    (file,) = filled(tmp_path, META, change(campaign_id="2", budget_now=70)).files
    assert "export's budget is 80 and the report's is 70" in file.notes[0]
    assert ",Hats,ACTIVE,80," in file.undo_path.read_text()


@pytest.mark.parametrize(
    "given",
    [
        {"campaign_name": "Shoes"},
        {"campaign_id": "1", "campaign_name": "Renamed"},
        {"ad_set_id": "120210000000000000"},
    ],
)
def test_a_name_finds_the_id_where_only_one_fits(given, tmp_path):
    (file,) = filled(tmp_path, META, change(ad_set_name="Broad", **given)).files
    assert file.path.read_text().count(f"c:{BROAD},Broad,ACTIVE,55.50") == 2
    assert "found by name" in file.notes[0]


@pytest.mark.parametrize(
    ("text", "one", "reason"),
    [
        (META, change(ad_set_name="Broad"), "several in the bulk export have its name"),
        (META, change(campaign_id="9", campaign_name="Hats"), "not in the bulk export"),
        (META, change(ad_set_id="120211234567890123", ad_set_name="Spoiled"), "rounded"),
        (META.replace("1.20211E+17", "1202110000000000"), change(ad_set_name="Spoiled"), "rounded"),
        (META, change(ad_set_id="12"), "lifetime"),
        (META, change(ad_set_id="21"), "campaign holds"),
        (META, change(campaign_id="1"), "ad sets hold"),
        (META, change(campaign_id="4"), "archived"),
        (META, change(campaign_id="2", budget_now=0.8), "one unit"),
        (META.replace("40,0,a:112", "45,0,a:112"), change(ad_set_id=BROAD), "differ"),
        (TIKTOK, change("TikTok", ad_set_id="12"), "lifetime"),
        (TIKTOK, change("TikTok", ad_set_id="21"), "campaign holds"),
        (TIKTOK, change("TikTok", campaign_id="1"), "ad sets hold"),
        (TIKTOK, change("TikTok", campaign_id="2", budget_next=45), "least"),
        (YAHOO, change("Yahoo", campaign_id="2", budget_next=5000), "配信 is empty"),
        (YAHOO, change("Yahoo", campaign_id="3", budget_next=5000), "shared"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_what_cannot_be_filled_in_safely_is_refused(text, one, reason, tmp_path):
    result = filled(tmp_path, text, one)
    assert not result.files and reason in result.unwritten[0].reason


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (META.replace("Hats", "Hats,red").replace("D,ACTIVE,", "D,ACTIVE,x"), "row 6: there is"),
        (META.replace('"007"', '"007'), "row 3 cannot be read"),
        (META[:-30], "ends in the middle"),
        (META.replace("Body", "Ad Set ID"), "2 columns 'Ad Set ID'"),
        ("Campaign name,Ad set name,Ad set budget,Amount spent\nA,B,4,3\n", "not a bulk export"),
    ],
    ids=["ragged", "quote", "cut", "twice", "report"],
)
def test_a_damaged_export_is_an_error(text, problem, tmp_path):
    with pytest.raises(InputError, match=problem):
        filled(tmp_path, text, change(campaign_id="2"))


def test_two_exports_get_a_file_each_unless_both_have_the_campaign(tmp_path):
    paths = [tmp_path / "search.csv", tmp_path / "display.csv"]
    paths[0].write_text(YAHOO, "utf-8")
    paths[1].write_text(YAHOO.replace(",,1,", ",,5,"), "utf-8")
    changes = [change("Yahoo", campaign_id=number, pause=True) for number in "152"]
    result = write_bulk_files(changes, tmp_path / "out", paths)
    assert [file.path.name for file in result.files] == [
        "yahoo-japan-search-upload.csv",
        "yahoo-japan-display-upload.csv",
    ]
    assert result.unwritten[0].remedy == "Give only the latest."


def test_a_workbook_keeps_its_sheets_and_the_types_of_its_cells(tmp_path):
    header = ["Entity", "Operation", "Campaign ID", "Campaign Name", "State", "Daily Budget", "Sum"]
    with xlsxwriter.Workbook(tmp_path / "bulk.xlsx", {"strings_to_formulas": False}) as book:
        book.add_worksheet("Notes").write(0, 0, "mine")
        sheet = book.add_worksheet("Sponsored Products Campaigns")
        rows = [
            header,
            ["Campaign", "Create", "new", "New", "enabled", 5],
            ["Campaign", None, 144123456789012345, "Spoiled", "enabled", 5],
            ["Campaign", None, "144123456789012399", "=A&<b>", "enabled", 40],
            ["Keyword", "Archive", "144123456789012399", None, "enabled"],
            ["Campaign", None, 312455073676846, "Short", "enabled", 9],
        ]
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 1, row)
        sheet.write_formula("H5", "=G5*2", None, 80)
        brands = book.add_worksheet("Sponsored Brands Campaigns")
        brands.write_row(0, 0, [*header[:5], "Budget", "Budget Type"])
        brands.write_row(1, 0, ["Campaign", "Update", "7", "Brand", "enabled", 900, "Lifetime"])
    changes = [
        change("amazon_ads", campaign_id="144123456789012399"),
        change("amazon_ads", campaign_id="312455073676846", pause=True),
        change("amazon_ads", campaign_name="Spoiled"),
        change("amazon_ads", campaign_id="7"),
    ]
    result = write_bulk_files(changes, tmp_path, [tmp_path / "bulk.xlsx"])
    rounded, lifetime = result.unwritten
    assert "rounded" in rounded.reason and "lifetime" in lifetime.reason
    (file,) = result.files
    for path, budget, state in (file.path, 55.5, "paused"), (file.undo_path, 40, "enabled"):
        notes, products, brands = openpyxl.load_workbook(path)
        assert list(products.iter_rows(min_row=2, min_col=2, values_only=True)) == [
            tuple(header),
            ("Campaign", "Update", "144123456789012399", "=A&<b>", "enabled", budget, 80),
            ("Campaign", "Update", 312455073676846, "Short", state, 9, None),
        ]
        assert (products["E3"].data_type, notes["A1"].value, brands.max_row) == ("s", "mine", 1)
    with zipfile.ZipFile(file.path) as new, zipfile.ZipFile(tmp_path / "bulk.xlsx") as old:
        assert new.read("xl/styles.xml") == old.read("xl/styles.xml")


@pytest.mark.parametrize(
    ("assumed", "planned", "rows"), [(25, 30, 0), (60, 45, 0), (35, 45, 1), (45, 35, 1)]
)
def test_a_raise_never_lowers_a_budget_that_only_the_export_shows(assumed, planned, rows, tmp_path):
    files = filled(
        tmp_path, META, change(ad_set_id=BROAD, assumed_budget=assumed, budget_next=planned)
    )
    assert (len(files.files), len(files.unwritten)) == (rows, 1 - rows)

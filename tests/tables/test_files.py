import gzip
import io
import json
import re
import zipfile
from datetime import date, time, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pytest

from senden._support.errors import InputError
from senden.settings import Formats
from senden.tables import open_table

HEADER = "day,campaign,ad,clicks,cost\n"
BODY = "2026-01-05,Total Gym,007,1300,2.5\n2026-01-06,Café crème,B,40,1200.75\n"
CLEAN = HEADER + BODY
KINDS = {"day": "time", "campaign": "label", "ad": "label", "clicks": "number", "cost": "number"}
EXPECTED = [("Total Gym", "007", 1300, 2.5), ("Café crème", "B", 40, 1200.75)]


def rows(source, **formats):
    frame = open_table(source, Formats(**formats)).read(KINDS)
    assert frame["day"].dt.day().to_list()[:2] == [5, 6]
    return frame.drop("day").rows()


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("report.csv", text)
    return packed.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1300", "1.300"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("Gym", "Gym\0"),
        CLEAN.replace("\n", ",,\n"),
        HEADER + BODY.replace("\n", ",\n"),
        CLEAN.replace(",", ", ").replace("1300", '"1,300"'),
        " Day ,ＣＡＭＰＡＩＧＮ,Ad,Clicks,COST\n" + BODY,
        gzip.compress(CLEAN.encode("utf-16")),
        zipped(CLEAN),
    ],
    # Archives hold the time after four bytes, and test workers must agree on the ids.
    ids=lambda content: ascii(content[: 4 if isinstance(content, bytes) else 12]),
)
def test_a_file_as_people_save_it(save, content):
    assert rows(save(content)) == EXPECTED


@pytest.mark.parametrize("name", ["秋", "ｾｰﾙ", "髙島屋", "バナー①"])
def test_a_short_japanese_file(save, name):
    path = save(f"ad,clicks\n{name},1\n", encoding="cp932")
    assert open_table(path).read({"ad": "label"}).item() == name


@pytest.mark.parametrize("name", ["Café", "Müller", "Größe", "España", "£5 off", "Men’s", "Été"])
def test_a_short_western_file(save, name):
    path = save(f"ad,clicks\n{name},1\n", encoding="cp1252")
    assert open_table(path).read({"ad": "label"}).item() == name


@pytest.mark.parametrize(
    ("content", "set_aside"),
    [
        ('Ad report\n"January 5, 2026"\n\n' + CLEAN, {"title": 2, "empty": 1}),
        ("Account:,Acme,,,\nMade,2026-01-07,,,\n,,,,\n" + CLEAN, {"title": 2, "empty": 1}),
        ("Names,,,Figures,\n" + CLEAN, {"title": 1}),
        (CLEAN + "Total,,,1340,1203.25\n", {"total": 1}),
        (CLEAN + ",Total: Ads, --,1340,1\n,Total: Account, --,9999,1\n", {"total": 2}),
        (CLEAN + "合計,--,--,1340,1203.25\n", {"total": 1}),
        (CLEAN + "2026-01-06,Café crème Total,,40,1200.75\n", {"total": 1}),
        (HEADER + ",,,1340,1203.25\n" + BODY, {"total": 1}),
        (CLEAN + ",,,1340,1203.25\n\n", {"total": 1, "empty": 1}),
        (CLEAN + "\nMade by Acme\n", {"empty": 1, "note": 1}),
        (
            HEADER + BODY.replace("\n", "\nAd report\n" + HEADER, 1),
            {"title": 1, "repeated header": 1},
        ),
    ],
)
def test_rows_that_are_not_data_are_counted(save, content, set_aside):
    path = save(content)
    assert rows(path) == EXPECTED
    assert open_table(path).set_aside == set_aside
    assert 1 + 2 + sum(set_aside.values()) == content.count("\n")


@pytest.mark.parametrize(
    "row",
    [
        "2026-01-07,Total,C,1340,1",
        "2026-01-07,Total: Gym,C,5,1",
        "2026-01-07,Total Gym,,5,1",
        "2026-01-06,Café crème,B,40,1200.75",
        ",,,5,1",
    ],
)
def test_data_that_resembles_a_total_is_kept(save, row):
    assert open_table(save(f"{CLEAN}{row}\n")).rows == 3


def test_a_total_where_only_the_sum_shows_it(save):
    assert open_table(save("ad,clicks\nA,3\nB,4\nTotal,7\n")).rows == 2
    assert open_table(save("advertiser,clicks\nShell,3\nBP,4\nTotal,5\n")).rows == 3


def test_totals_that_are_dated_like_data(save):
    rows = [(1, "Sale", 3), (1, "Brand", 4), (2, "Sale", 5), (1, "Total: Search", 4)]
    rows += [(1, "Total: Account", 9), (2, "Total: Account", 5)]
    lines = "".join(f"2026-01-0{day},{name},{n}\n" for day, name, n in rows)
    assert open_table(save("Day,Campaign,Clicks\n" + lines)).set_aside == {"total": 3}


def test_a_pivot_tables_subtotals_are_proven_by_their_sums(save):
    header, ads = "campaign,set,ad,clicks,cost\n", "A,x,a,1,2\nA,x,b,3,4\nA,y,c,5,6\n"
    pivot = header + "A,All,All,9,12\nA,x,All,4,6\nA,y,All,5,6\n" + ads
    assert open_table(save(pivot)).read({"ad": "label"})["ad"].to_list() == list("abc")
    assert open_table(save(header + "A,All,d,8,11\n" + ads)).rows == 4
    assert open_table(save(header + ads + re.sub(",[xy],", ",All,", ads))).rows == 6


def test_microsofts_footer_needs_no_empty_row_above_it(save):
    table = open_table(save('campaign,ad,n\nA,x,1\n"@2026 Microsoft Corporation. "\n'))
    assert table.set_aside == {"note": 1}


def test_pandas_columns_that_polars_converts_only_with_pyarrow():
    times = pd.to_datetime(["2026-01-05 09:00", None]).tz_localize("Europe/Berlin")
    frame = pd.DataFrame({"at": times, "tags": [["a", 1], None], "day": [date(2026, 1, 5), None]})
    assert open_table(frame).raw().rows() == [(times[0], ["a", "1"], date(2026, 1, 5)), (None,) * 3]
    assert open_table(frame.iloc[0]).read({"at": "time"}).item() == times[0]


def test_metas_total_may_begin_with_the_period(save):
    days = "2026-01-05,2026-01-06,,7\n2026-01-05,2026-01-05,A,3\n2026-01-06,2026-01-06,B,4\n"
    table = open_table(save("Reporting starts,Reporting ends,Campaign name,Results\n" + days))
    assert table.set_aside == {"total": 1}


def test_a_new_ad_with_no_campaign_is_no_total():
    frame = pl.DataFrame({"campaign": ["a", "b", None], "ad": list("xyz"), "price": [1, 2, 3]})
    assert open_table(frame).rows == 3


def test_several_rows_of_particulars_above_a_narrow_table(save):
    table = open_table(save("Account,Acme\nOwner,Sales\nday,ad,n\n" + "2026-01-05,A,1\n" * 4))
    assert (table.columns, table.set_aside) == (["day", "ad", "n"], {"title": 2})


def test_a_frame_loses_its_total_and_keeps_its_empty_rows(save):
    table = open_table(pd.read_csv(save(HEADER + ",,,1340,1203.25\n" + BODY + ",,,,\n")))
    assert (table.rows, table.set_aside) == (3, {"total": 1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("Title\n" + CLEAN + "\n2026-01-07,A,B,many,1\n", "row 6, column 'clicks': 'many'"),
        (CLEAN + "2026-01-07,A,B,1,300,2.5\n", "row 4.*beyond the header's 5 columns"),
        (CLEAN + '2026-01-07,"A,B,1,2.5\n', "row 4.*quotation mark"),
        (CLEAN + "2026-01-07,A,B,13", "row 4.*ends in the middle"),
        (HEADER.replace("cost", "costs") + BODY, "no column 'cost'. Did you mean 'costs'"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        (b"PAR1 broken", "cannot be read as Parquet"),
        (bytes(range(256)) * 4, "text"),
        ("<html><table></table></html>", "web page"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_named_with_its_cause(save, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        rows(save(content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le"])
def test_a_long_file_whose_first_accent_comes_late(save, encoding):
    path = save("ad,n\n" + "a plain name,1\n" * 80_000 + "Café,2\n", encoding=encoding)
    for formats in (Formats(), Formats(encoding=encoding.replace("utf-8", "cp932"))):
        assert open_table(path, formats).read({"ad": "label"})["ad"][-1] == "Café"


def test_a_stray_quote_is_text(save):
    path = save('ad,clicks\n5" screen,1\n7" screen,2\n"a,b",3\n')
    assert open_table(path).read({"ad": "label"})["ad"].to_list() == [
        '5" screen',
        '7" screen',
        "a,b",
    ]


def test_an_ambiguous_decimal_mark_needs_the_setting(save):
    path = save("広告;clicks\nA;7\nB;1.300\n")
    with pytest.raises(InputError, match=r"row 3, column 'clicks': '1.300'.*decimal = "):
        open_table(path).read({"clicks": "number"})
    for mark, total in ((",", 1307), (".", 8.3)):
        clicks = open_table(path, Formats(decimal=mark)).read({"clicks": "number"})
        assert clicks["clicks"].sum() == pytest.approx(total)


def test_columns_of_one_name_must_agree(save):
    table = open_table(save("a,a,b,b,^c.*$\n1,1,2,3,4\n"))
    assert table.read({"a": "number", "^c.*$": "number"}).row(0) == (1, 4)
    with pytest.raises(InputError, match="row 2: two columns are called 'b'"):
        table.read({"b": "number"})


def test_a_folder_of_mixed_files(save, tmp_path):
    save(CLEAN, "logs/1.csv")
    save("Cost;Clicks;Ad;Campaign;Day\n0,5;3;17;X;07.01.2026\n", "logs/2.csv")
    save("junk", "logs/~$2.xlsx")
    save("About these logs", "logs/README.txt")
    last = {"ad": 17, "day": date(2026, 1, 8), "campaign": "Y", "clicks": 4, "cost": 1.0}
    pl.DataFrame([last]).write_parquet(tmp_path / "logs/10.parquet")
    assert rows(tmp_path / "logs") == [*EXPECTED, ("X", "17", 3, 0.5), ("Y", "17", 4, 1)]
    table = open_table(tmp_path / "logs")
    assert table.raw().shape == (4, 5)
    assert table.locate(2).endswith("2.csv, row 2")
    save("day,campaign,ad,cost\n2026-01-09,Z,1,1\n", "logs/11.csv")
    with pytest.raises(InputError, match=r"11\.csv has no column 'clicks'"):
        rows(tmp_path / "logs/*.csv")


def test_another_file_settles_the_order_of_dates(save, tmp_path):
    save("day,n\n01/09/2026,1\n", "a.csv")
    save("day,n\n13/09/2026,1\n", "b.csv")
    assert open_table(tmp_path).read({"day": "time"})["day"].dt.month().to_list() == [9, 9]


def test_folder_names_are_columns(tmp_path):
    frame = pl.DataFrame({"day": ["2026-01-05", "2026-01-06"], "n": [1, 2]})
    frame.write_parquet(tmp_path / "log [old]", partition_by="day")
    (tmp_path / "log [old]/day=2026-01-07").mkdir()
    pl.DataFrame({"n": [3]}).write_parquet(tmp_path / "log [old]/day=2026-01-07/0.parquet")
    found = open_table(tmp_path / "log [old]/*/*.parquet").read({"day": "time"})
    assert found["day"].dt.day().to_list() == [5, 6, 7]


def test_missing_paths(save, tmp_path):
    save(CLEAN, "clicks.csv")
    with pytest.raises(InputError, match=r"does not exist. Did you mean 'clicks.csv'"):
        open_table(tmp_path / "click.csv")
    with pytest.raises(InputError, match="No file matches"):
        open_table(tmp_path / "*.parquet")


def test_urls(save, tmp_path):
    path = save(CLEAN)
    open_table(path).raw().write_parquet(tmp_path / "a.parquet")
    for name in ("table.csv", "*.csv", "a.parquet", "*.parquet"):
        assert rows(f"{tmp_path.as_uri()}/{name}") == EXPECTED


def test_only_a_bare_nan_is_a_missing_number(save):
    path = save(r'[{"a": "\"NaN\\", "b": NaN, "N": "NaN", "c": NaN}]', "a.json")
    assert open_table(path).raw().row(0) == ('"NaN\\', None, "NaN", None)


def test_json_lines(save):
    records = [{"id": 2**63 + 1, "x": 1, "n": float("nan")}, {"id": "007", "x": 2.5, "late": "NaN"}]
    kinds = {"id": "label", "x": "number", "n": "number", "late": "label"}
    expected = [(str(2**63 + 1), 1, None, None), ("007", 2.5, None, "NaN")]
    lines = save("\n\n".join(map(json.dumps, records)), "a.jsonl")
    for path in (lines, save(json.dumps(records, indent=1), "a.json")):
        assert open_table(path).read(kinds).rows() == expected
    assert open_table(lines).locate(1).endswith("row 3")
    with pytest.raises(InputError, match="row 2: not a JSON object"):
        open_table(save('{"a": 1}\n{"a": \n', "b.jsonl")).raw()


def test_an_answer_of_metas_api_is_read_if_it_is_the_last_page(save):
    answer = {"data": [{"x": 1}, {"x": 2}], "paging": {"cursors": {"after": "MjQZD"}}}
    assert open_table(save(json.dumps(answer), "a.json")).raw().rows() == [(1,), (2,)]
    answer["paging"]["next"] = "https://example.com/insights?after=MjQZD"
    with pytest.raises(InputError, match="one page of a longer answer"):
        open_table(save(json.dumps(answer), "b.json"))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook(tmp_path):
    cells = [[None, date(2026, 1, 5 + at), *row] for at, row in enumerate(EXPECTED)]
    table = [["Report"], [], [None, *KINDS], *cells, [None, "Total", None, None, 1340, 1203.25]]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=table)
    assert rows(path) == EXPECTED
    assert open_table(path).set_aside == {"title": 1, "empty": 1, "total": 1}
    path = workbook(tmp_path / "b.xlsx", january=table, february=table)
    with pytest.raises(InputError, match="several sheets"):
        open_table(path)
    assert rows(f"{path}#february") == EXPECTED


def test_a_workbooks_own_kinds_of_cell(tmp_path):
    cells = [[], [None, "start", "n", "id"], [None, time(18, 30), 1, 1234567890123456789]]
    cells += [[None, timedelta(hours=25), "#REF!", 5]]
    table = open_table(workbook(tmp_path / "a.xlsx", data=cells))
    assert table.read({"start": "label"})["start"].to_list() == ["18:30:00", "25:00:00"]
    with pytest.raises(InputError, match="row 4, column 'n': '#REF!'"):
        table.read({"n": "number"})
    with pytest.raises(InputError, match="lost its last digits"):
        table.read({"id": "label"})


@pytest.mark.parametrize("name", ["a.xlsx", "renamed.csv", "download"])
def test_names_merged_downwards_hold_for_each_row_and_amounts_once(tmp_path, name):
    cells = [["ad", "campaign", "Campaign ID", "cost"], ["x", "A", 7, 90], ["y"], ["z", "B", 8, 5]]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", data=cells))
    for letter in "BCD":
        book.active.merge_cells(f"{letter}2:{letter}3")
    book.save(path := tmp_path / name)
    assert open_table(path).raw().row(1) == ("y", "A", "7", None)

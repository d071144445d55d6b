"""Excel workbooks."""

import re
import zipfile
import zlib
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import polars as pl

from senden._support.errors import InputError, suggestion
from senden.tables.blocks import HEAD_ROWS, Block, Origin, frame_blocks
from senden.tables.header import Header, find_header
from senden.tables.numbers import are_numbers
from senden.tables.tidy import survey

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

_DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError)
_DOMINANT = 5
"""A sheet with this many times the cells of any other is the table. A lower ratio would ask the
user less often, and pick the wrong sheet more often."""
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_IDS = re.compile(r"(?:(?<![A-Za-z])[Ii]d|ID|No\.?|番号|コード)$")
_ERROR_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f.*?)?<v>([^<]*)</v>')


def is_xlsx(path: str) -> bool:
    """Whatever its name: people rename a workbook to .csv when they are asked for one."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as package:
        return "xl/workbook.xml" in package.namelist()
    return False


def workbook_blocks(path: str, sheet: str | None) -> list[Block]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        if sheet is not None and sheet not in book.sheet_names:
            hint = suggestion(sheet, book.sheet_names)
            raise InputError(f"{path} has no sheet {sheet!r}. {hint}")
        loaded = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in (book.sheet_names if sheet is None else [sheet])
        }
        shown = [one for one in loaded.values() if sheet or one.visible == "visible"]
        grids = {one.name: one.to_polars() for one in shown}
        chosen = _choose(grids, path)
        name, xml = path if sheet is None else f"{path}#{sheet}", _sheet_xml(path, chosen)
        grid = _with_errors(grids[chosen], loaded[chosen], xml)
        rows = [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).iter_rows()]
        header = find_header(rows, name)
        body = _unmerged(grid, loaded[chosen], xml, header.row).slice(header.row + 1)
        return _blocks(body, header, book, loaded[chosen], name)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *_DAMAGE) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as a workbook: {cause}") from None


def _choose(grids: dict[str, pl.DataFrame], path: str) -> str:
    """The sheet that holds the table, where the others are only notes or summaries."""
    cells = {name: sum(column.count() for column in grid) for name, grid in grids.items()}
    if not any(cells.values()):
        raise InputError(f"{path} is empty.")
    if "Raw Data Report" in grids:  # Meta adds a formatted copy with merged cells
        return "Raw Data Report"
    largest, *others = sorted(cells, key=lambda name: -cells[name])
    comparable = [
        name
        for name in others
        if min(grids[name].shape) > 1
        and (cells[name] * _DOMINANT > cells[largest] or grids[name].width == grids[largest].width)
    ]
    if comparable:
        names = ", ".join(repr(name) for name in [largest, *comparable])
        raise InputError(
            f"{path} has tables on several sheets: {names}. Name one, as in {path}#{largest}"
        )
    return largest


def _sheet_xml(path: str, sheet: str) -> bytes:
    """For what fastexcel does not tell. Empty for the formats that are not XML."""
    if not is_xlsx(path):
        return b""
    with zipfile.ZipFile(path) as package:
        sheets = ElementTree.fromstring(package.read("xl/workbook.xml")).iter()
        links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
        ids = {key for one in sheets if one.get("name") == sheet for _, key in one.items()}
        target = next(link.get("Target", "") for link in links if link.get("Id") in ids)
        return package.read("xl/" + target.removeprefix("/").removeprefix("xl/"))


def _with_errors(grid: pl.DataFrame, sheet: "ExcelSheet", xml: bytes) -> pl.DataFrame:
    """fastexcel gives #REF! as an empty cell, which would then count as zero."""
    errors: dict[int, dict[int, str]] = {}
    for letters, row, error in _ERROR_CELL.findall(xml) if b' t="e"' in xml else ():
        errors.setdefault(_column_index(letters), {})[int(row) - 1] = error.decode()
    return grid.with_columns(
        grid[:, column.index].scatter(list(found), list(found.values()))
        for column in sheet.selected_columns
        if (found := errors.get(column.absolute_index))
    )


def _unmerged(grid: pl.DataFrame, sheet: "ExcelSheet", xml: bytes, header: int) -> pl.DataFrame:
    """A name or date that is merged downwards holds for each of its rows. An amount stays in the
    first, or it would count several times."""
    tops: dict[int, dict[int, int]] = {}
    for letters, first, last in _MERGED.findall(xml, max(xml.rfind(b"</sheetData>"), 0)):
        if (top := int(first) - 1) > header:
            rows = range(top + 1, min(int(last), grid.height))
            tops.setdefault(_column_index(letters), {}).update(dict.fromkeys(rows, top))
    for column in sheet.selected_columns:
        if found := tops.get(column.absolute_index):
            cells = grid[:, column.index]
            merged = cells.gather(list(found.values()))
            if _IDS.search(cells[header] or "") or not are_numbers(merged).all():
                grid = grid.with_columns(cells.scatter(list(found), merged))
    return grid


def _column_index(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))) - 1


def _blocks(
    body: pl.DataFrame, header: Header, book: "ExcelReader", sheet: "ExcelSheet", name: str
) -> list[Block]:
    found = survey(body, header.cells)
    columns = []
    for position, cells in enumerate(found.apply(body)):
        if not (header.cells[position] or cells.count()):
            continue
        # A long id in a numeric cell has been rounded. As a float, it is refused as a label.
        if cells.str.contains(r"^\d{17,}$").any():
            chosen = [sheet.selected_columns[position].absolute_index]
            typed = book.load_sheet(
                sheet.name, header_row=None, skip_rows=header.row + 1, use_columns=chosen
            )
            if typed.selected_columns[0].dtype in ("int", "float"):
                columns.append(cells.cast(pl.Float64, strict=False).alias(header.names[position]))
                continue
        columns.append(_as_shown(cells).alias(header.names[position]))
    frame = pl.DataFrame(columns)
    numbers = found.kept().arg_true() + header.row + 2
    origin = Origin(name, dict(frame.schema), header.twins, titles=header.titles)
    return frame_blocks(origin, frame, numbers, header.above + Counter(found.reasons))


def _as_shown(column: pl.Series) -> pl.Series:
    """Excel stores a date as its midnight, and a time of day as a moment of its day zero."""
    if not column.str.contains(r"^\d{4}-\d\d-\d\d \d\d:").any():
        return column
    if column.str.contains(r"^(?:1899-12-3[01]|1900-01-01|1904-01-0[12]) ").all():
        hours = column.str.slice(11, 2).cast(pl.Int64)
        hours += column.str.contains("^(?:1900-01-01|1904-01-02)").cast(pl.Int64) * 24
        return hours.cast(pl.String).str.zfill(2) + column.str.slice(13)
    if column.str.ends_with(" 00:00:00").all():
        return column.str.strip_suffix(" 00:00:00")
    return column

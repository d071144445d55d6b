"""A bulk export as .xlsx. Its XML is edited in place, since a library that rewrites a workbook
retypes cells, and drops the hidden sheets and validations that it does not understand."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import polars as pl

from senden._support.errors import InputError
from senden.budgets.bulk.exports import (
    TITLE_ROWS,
    BulkExport,
    Edits,
    ExportSheet,
    check_size,
    find_layout,
)
from senden.budgets.bulk.layouts import ExportLayout

if TYPE_CHECKING:
    from fastexcel import ExcelSheet

_DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError, UnicodeError)
_ROW, _CELL = (
    re.compile(rf"<(?P<ns>\w+:|){tag}(?P<keys>\s[^>]*?|)(?:/>|>(?P<body>.*?)</(?P=ns){tag}>)", re.S)
    for tag in ("row", "c")
)
_REFERENCE = re.compile(r"""\sr=["']([A-Z]*)(\d*)["']""")
_TEXT_TYPE = re.compile(r"""\st=["'](?:s|str|inlineStr)["']""")
_STYLE = re.compile(r"""\ss=["']\d+["']""")
_FORMULA = re.compile(r"<(\w+:|)f\b(?:[^>]*/>|.*?</\1f>)", re.S)
_CALCULATION_CHAIN = re.compile(rb"<[^<>]*calcChain\.xml[^<>]*/>")


class _WorkbookSheet(ExportSheet):
    def __init__(
        self,
        name: str,
        found: tuple[ExportLayout, int, Sequence[str]],
        grid: pl.DataFrame,
        part: str,
        xml: str,
    ) -> None:
        super().__init__(name, *found)
        self.part, self._grid, self._xml = part, grid, xml

    def _cells(self, position: int | None) -> Iterable[str]:
        return [""] * self._grid.height if position is None else self._grid[:, position]

    @cached_property
    def _rows(self) -> dict[int, re.Match[str]]:
        rows, number = {}, -1
        for row in _ROW.finditer(self._xml):
            given = _REFERENCE.search(row["keys"])
            number = int(given[2]) - 1 if given else number + 1
            rows[number] = row
        return rows

    def _row_cells(self, row: int) -> dict[int, tuple[str, str]]:
        """Each cell's attributes, without its reference, and its content."""
        cells, position = {}, -1
        for cell in _CELL.finditer(self._rows[row]["body"] or ""):
            given = _REFERENCE.search(cell["keys"])
            position = _position(given[1]) if given else position + 1
            cells[position] = _REFERENCE.sub("", cell["keys"]), cell["body"] or ""
        return cells

    def holds_number(self, row: int, position: int) -> bool:
        keys, body = self._row_cells(row).get(position, ("", ""))
        return bool(body) and not _TEXT_TYPE.search(keys)

    def edited(self, edits: Edits) -> str:
        first, last = self._rows[min(self._rows)], self._rows[max(self._rows)]
        rows = [found[0] for row, found in self._rows.items() if row <= self.header_row]
        for number, row in enumerate(sorted(edits), self.header_row + 2):
            rows.append(self._edited_row(row, edits[row], number))
        # The stated extent and the merged ranges would be those of rows that are gone.
        head = re.sub(r"<(?:\w+:)?dimension\b[^>]*/>", "", self._xml[: first.start()])
        tail = re.sub(r"(?s)<(\w+:|)mergeCells\b.*</\1mergeCells>", "", self._xml[last.end() :])
        return "".join([head, *rows, tail])

    def _edited_row(self, row: int, values: Mapping[int, str], number: int) -> str:
        ns, cells = self._rows[row]["ns"], self._row_cells(row)
        for position, value in values.items():
            style = "".join(_STYLE.findall(cells.get(position, ("", ""))[0]))
            if self.holds_number(row, position) and re.fullmatch(r"[\d.,]+", value):
                cells[position] = style, f"<{ns}v>{value.replace(',', '.')}</{ns}v>"
            else:
                text = f"<{ns}is><{ns}t>{escape(value, quote=False)}</{ns}t></{ns}is>"
                cells[position] = f'{style} t="inlineStr"', text
        # A formula would point at other cells once its row has moved. Its value stays.
        inner = "".join(
            f'<{ns}c r="{_letters(position)}{number}"{keys}>{_FORMULA.sub("", body)}</{ns}c>'
            for position, (keys, body) in sorted(cells.items())
        )
        return f'<{ns}row r="{number}">{inner}</{ns}row>'


class WorkbookExport(BulkExport):
    suffix = ".xlsx"

    def __init__(self, path: Path) -> None:
        import fastexcel

        self.path = path
        self.sheets: list[_WorkbookSheet] = []
        try:
            with zipfile.ZipFile(path) as package:
                check_size(path, sum(member.file_size for member in package.infolist()))
                self._parts = {name: package.read(name) for name in package.namelist()}
            book = fastexcel.read_excel(path.read_bytes())
            for name, part in self._sheet_parts().items():
                grid = _grid(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string"))
                if found := find_layout(grid.head(TITLE_ROWS).iter_rows()):
                    xml = self._parts[part].decode()
                    self.sheets.append(_WorkbookSheet(f"{path}#{name}", found, grid, part, xml))
        except (fastexcel.FastExcelError, pl.exceptions.PanicException, *_DAMAGE) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path} cannot be read as a workbook: {cause}") from None

    def _sheet_parts(self) -> dict[str, str]:
        links = ElementTree.fromstring(self._parts["xl/_rels/workbook.xml.rels"])
        targets = {
            link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/")
            for link in links
            if link.get("Type", "").endswith("/worksheet")
        }
        return {
            sheet.get("name", ""): targets[value]
            for sheet in ElementTree.fromstring(self._parts["xl/workbook.xml"]).iterfind(
                ".//{*}sheet"
            )
            for key, value in sheet.items()
            if key.endswith("}id") and value in targets
        }

    def written(self, edits: Mapping[ExportSheet, Edits]) -> bytes:
        edited = {sheet.part: sheet.edited(edits.get(sheet, {})).encode() for sheet in self.sheets}
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as package:
            for name, content in (self._parts | edited).items():
                # Excel rebuilds its list of formulas, and calls a file with a wrong one damaged.
                if name.endswith((".rels", "[Content_Types].xml")):
                    package.writestr(name, _CALCULATION_CHAIN.sub(b"", content))
                elif not name.endswith("calcChain.xml"):
                    package.writestr(name, content)
        return file.getvalue()


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() in (".xls", ".xlsb", ".xlsm", ".ods"):
        raise InputError(f"{path} cannot be filled in. Export it as .xlsx or CSV.")
    return path.suffix.lower() == ".xlsx"


def _grid(sheet: "ExcelSheet") -> pl.DataFrame:
    """With every column in its own place, though the first are empty."""
    frame = sheet.to_polars().fill_null("")
    loaded = {one.absolute_index: frame[:, one.index] for one in sheet.selected_columns}
    empty = pl.Series([""] * frame.height, dtype=pl.String)
    width = max(loaded, default=-1) + 1
    return pl.DataFrame({str(position): loaded.get(position, empty) for position in range(width)})


def _position(letters: str) -> int:
    return int(sum((ord(one) - 64) * 26**power for power, one in enumerate(letters[::-1]))) - 1


def _letters(position: int) -> str:
    return (_letters(position // 26 - 1) if position >= 26 else "") + chr(65 + position % 26)

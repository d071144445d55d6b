"""Upload files made from the user's own bulk exports.

A file keeps only the rows that change. An upload sets every cell of a row, so the other rows would
take back whatever was edited on the platform since the export.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import polars as pl

from senden._support.errors import InputError
from senden.budgets.bulk.changes import BudgetChange, UnwrittenChange
from senden.budgets.bulk.drafts import (
    Entity,
    Unwritable,
    UploadDraft,
    edits_by_file,
    entity_of,
    known_budget,
    next_budget,
    rounding_notes,
    spelled,
)
from senden.budgets.bulk.exports import BulkExport, ExportSheet
from senden.budgets.bulk.layouts import Headers
from senden.budgets.bulk.matching import EXPORT_AGAIN, MatchedRows, SheetIndex, match
from senden.budgets.bulk.text_export import TextExport
from senden.budgets.bulk.workbook_export import WorkbookExport, is_workbook
from senden.tables import casefolded
from senden.tables.cells import DASHES, BadCell
from senden.tables.numbers import decimal_evidence, read_numbers

_GONE = ("archived", "deleted", "アーカイブ済み")
_OTHER_UNIT = 20
"""Budgets this many times apart are in other units, as cents or yen beside dollars."""


@dataclass(frozen=True)
class _CellEdit:
    change: BudgetChange
    matched: MatchedRows
    position: int
    value: str
    notes: Sequence[str]

    @property
    def place(self) -> tuple[ExportSheet, int, int]:
        return self.matched.index.sheet, self.matched.rows[0], self.position


def open_export(path: Path) -> list[SheetIndex]:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    export = WorkbookExport(path) if is_workbook(path) else TextExport(path)
    if not export.sheets:
        raise InputError(
            f"{path} is not a bulk export of Meta, TikTok, Yahoo! JAPAN or Amazon: no row has "
            "their headers, in English or, for the last two, Japanese. A report will not do, and "
            "Google Ads and Microsoft Advertising need no export."
        )
    return [SheetIndex(export, sheet) for sheet in export.sheets]


def filled_drafts(
    changes: Sequence[BudgetChange], indexes: Sequence[SheetIndex]
) -> tuple[list[UploadDraft], list[UnwrittenChange]]:
    """`indexes` are those of one platform's exports."""
    files, unwritten = edits_by_file(
        changes, lambda one: _edit(one, match(one, indexes)), lambda edit: edit.matched.index.export
    )
    return [_draft(export, own, len(files) > 1) for export, own in files.items()], unwritten


def _edit(change: BudgetChange, matched: MatchedRows) -> _CellEdit:
    sheet, entity = matched.index.sheet, entity_of(change)
    columns = sheet.layout.entities[entity]
    status = _cell(matched, columns.status)
    notes = [_matched_by_name(sheet)] if matched.by_name else []
    if casefolded(status) in _GONE:
        raise Unwritable("The bulk export has it as archived or deleted.", "Leave it as it is.")
    if change.pause:
        position, word = sheet.position(columns.status), sheet.layout.paused.get(casefolded(status))
        if position is None or word is None:
            raise Unwritable(f"Its status in the bulk export, {status!r}, is not a known one.")
        return _CellEdit(change, matched, position, word, notes)
    position, old = _daily_budget(change, matched)
    if sheet.layout.empty_status_is_on and not status:
        raise Unwritable(
            "Its 配信 is empty in the bulk export, which an upload would take as オン.",
            "Fill in オン or オフ there.",
        )
    amount, now = next_budget(change, sheet.layout.platform), known_budget(change)
    notes += rounding_notes(change, amount)
    if not 1 / _OTHER_UNIT < old / (now or old) < _OTHER_UNIT:
        raise Unwritable(
            "Its budgets in the report and the bulk export are too far apart to be in one unit.",
            "Check that both are of the same account and currency.",
        )
    if change.assumed_budget and (amount - change.assumed_budget) * (amount - old) < 0:
        raise Unwritable(
            "The report lacks its budget, and the bulk export's is already past the plan's.",
            "Leave it as it is.",
        )
    if now and spelled(now) != spelled(old):
        notes.append(
            f"{change.label}: the export's budget is {spelled(old)} and the report's is "
            f"{spelled(now)}, so one of them is out of date. The undo file restores "
            f"{spelled(old)}. Download both again before you upload."
        )
    if casefolded(status) == casefolded(sheet.layout.paused.get(casefolded(status), "?")):
        notes.append(f"{change.label} is paused in the export, and the upload leaves it paused.")
    if _has_budget(matched, "campaign" if entity == "ad_set" else "ad_set"):
        level = "its campaign's budget" if entity == "ad_set" else "its ad groups' budgets"
        notes.append(f"{change.label} is also limited by {level}, which this file leaves alone.")
    value = spelled(amount).replace(".", sheet.decimal_mark)
    return _CellEdit(change, matched, position, value, notes)


def _matched_by_name(sheet: ExportSheet) -> str:
    return (
        f"The report lacks exact ids, so rows of {sheet.name} were found by name. Check that it "
        "is an export of the same account."
    )


def _daily_budget(change: BudgetChange, matched: MatchedRows) -> tuple[int, float]:
    """Its column and amount. A budget is changed only where there is one, never made or retyped."""
    layout, entity = matched.index.sheet.layout, change.depth
    columns = layout.entities[entity]
    if change.shared_budget or _cell(matched, layout.shared_budget) not in DASHES:
        raise Unwritable("It has a shared budget, which its own row cannot change.")
    if entity == "ad_set" and (
        not columns.daily_budget
        or casefolded(_cell(matched, layout.campaign_optimises)) == "on"
        or (_has_budget(matched, "campaign") and not _has_budget(matched, entity))
    ):
        raise Unwritable(
            "Its campaign holds the budget.",
            'Set level = "campaign" under [budget], or change the campaign\'s budget by hand.',
        )
    old = _amount(_cell(matched, columns.daily_budget))
    period = _cell(matched, columns.budget_type)
    if _has_budget(matched, entity) and (
        not old or (period and not re.search("(?i)daily|日", period))
    ):
        raise Unwritable("It has a lifetime budget, and the plan's is for a day.")
    position = matched.index.sheet.position(columns.daily_budget)
    if old and position is not None and casefolded(period) != "nolimit":
        return position, old
    if entity == "campaign" and _has_budget(matched, "ad_set"):
        raise Unwritable(
            "Its ad sets hold the budgets.",
            "Set `level` under [budget] to the ad sets' column, or divide the amount by hand.",
        )
    raise Unwritable("It has no daily budget in the bulk export.")


def _has_budget(matched: MatchedRows, entity: Entity) -> bool:
    """Whether that level has a budget of any kind, in any of the rows."""
    sheet = matched.index.sheet
    columns = sheet.layout.entities[entity]
    return any(
        _amount(sheet.column(headers)[row])
        for headers in (columns.daily_budget, columns.lifetime_budget)
        for row in matched.rows
        if casefolded(sheet.column(columns.budget_type)[row]) != "nolimit"
    )


def _cell(matched: MatchedRows, headers: Headers) -> str:
    column = matched.index.sheet.column(headers)
    cells = {column[row] for row in matched.rows} - {""}
    if len(cells) > 1:
        raise Unwritable(f"Its rows in the bulk export differ in {headers[0]}.", EXPORT_AGAIN)
    return next(iter(cells), "")


@lru_cache(maxsize=4096)
def _amount(cell: str) -> float:
    """0 for none. No budget has three decimals, so 1,200 and 1.200 are both thousands."""
    cells = pl.Series([cell], dtype=pl.String)
    mark = decimal_evidence(cells) or ("," if "." in cell else ".")
    try:
        amount = read_numbers(cells, lambda: mark)[0]
    except BadCell:
        if re.search(r"\d", cell):
            raise Unwritable(f"The bulk export's budget {cell!r} is not a number.") from None
        return 0
    return max(float(amount or 0), 0)


def _draft(export: BulkExport, edits: Sequence[_CellEdit], one_of_several: bool) -> UploadDraft:
    layout = edits[0].matched.index.sheet.layout
    new: dict[ExportSheet, dict[int, dict[int, str]]] = defaultdict(dict)
    old: dict[ExportSheet, dict[int, dict[int, str]]] = defaultdict(dict)
    for edit in edits:
        sheet = edit.matched.index.sheet
        operation = sheet.position(layout.operation)
        for row in edit.matched.rows:
            old[sheet][row] = {} if operation is None else {operation: "Update"}
            new[sheet].setdefault(row, dict(old[sheet][row]))[edit.position] = edit.value
    name = re.sub(r"\W+", "-", export.path.stem)[:40].strip("-")
    return UploadDraft(
        layout.platform,
        f"{layout.stem}-{name}" if one_of_several else layout.stem,
        export.suffix,
        export.written(new),
        export.written(old),
        len(edits),
        layout.where,
        tuple(dict.fromkeys(note for edit in edits for note in edit.notes)),
    )

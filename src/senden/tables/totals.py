"""Whether a row is a total: by its words, by the names that it lacks, or by its figures."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from senden.tables.cells import DASHES
from senden.tables.header import is_figure
from senden.tables.numbers import decimal_evidence

Row = Sequence[str]

_TOTAL_WORDS = (
    r"(?:grand |sub-?|overall )?total[es]?|sum|gesamt(?:summe|ergebnis)?|summe"
    r"|合計|総計|小計|総合計|計|合计|总计|總計|小计|합계|총계|소계"
    r"|totaal|totalt|toplam|suma|razem|łącznie|celkem|итого|всего|tổng(?: cộng| số)?"
)
TOTAL = (
    rf"(?i)^\s*(?:(?:{_TOTAL_WORDS})(?:\s*[:：(（].*|\s+[-–]\s.*|\s(?:of|for|results)\b.*)?"
    r"|.*\s(?:total|合計|集計)|.*の合計)\s*$"
)
TOTAL_HINT = "(?i)tota|sum|gesamt|計|计|[합총소]계|toplam|razem|łącznie|celkem|итого|всего|tổng"
"""Found in every cell that `TOTAL` matches, and much cheaper to look for."""
_has_hint = re.compile(TOTAL_HINT).search
is_total = re.compile(TOTAL).match
_EVERYTHING = "All"
"""How Meta's pivot tables name the sum over a level."""
_OF_ACCOUNT = re.compile(
    r"(?i)[:：]\s*(?:account|konto|compte|cuenta|conta|アカウント|[账帐]户|帳戶|계정)$"
)
_SAMPLE = 500
"""Rows from which each column is told to hold names or figures. More are surer, and slower."""
_ROUNDING, _EXACT = 0.005, 1e-6
"""Relative tolerances for a sum. The first allows for rows that are shown rounded. The second is
for rows that look like data in every other way, where a loose match would drop real rows."""


def is_marked(cell: str) -> bool:
    return cell == _EVERYTHING or bool(_has_hint(cell) and is_total(cell))


def summing_rows(frame: pl.DataFrame, edges: Sequence[Row], unusual: Collection[int]) -> list[int]:
    """Totals that are dated and named like data: "All" in a pivot table, or "Total: Account" for
    each day. A label marks them if the rows that have only it add up to the unmarked rows.

    Labels are looked for in `edges`, some first and last rows. `unusual` rows are not data.
    """
    hinted = (row for row in edges if _EVERYTHING in row or _has_hint(" ".join(row)))
    cells = {(position, cell) for row in hinted for position, cell in enumerate(row)}
    labels = [(at, cell) for at, cell in cells if is_marked(cell)]
    if not labels:
        return []
    data = pl.repeat(True, frame.height, eager=True).scatter(list(unusual), False)
    marks = {
        (at, cell): (frame[:, at].str.strip_chars() == cell).fill_null(False) for at, cell in labels
    }
    # A column that says "All" throughout, as one of devices may, marks nothing.
    marks = {label: data & rows for label, rows in marks.items() if (data & ~rows).any()}
    count = sum((rows.cast(pl.Int32) for rows in marks.values()), data.cast(pl.Int32) - 1)
    usual = ColumnProfile(frame.filter(count == 0))
    alone = {label: frame.filter(rows & (count == 1)) for label, rows in marks.items()}
    proven = {label for label, rows in alone.items() if usual.sums(rows, _EXACT)[0] >= 2}
    if all(alone[label].height >= usual.frame.height for label in proven):
        proven.clear()  # two audiences, one called "All", may well be given the same figures
    proven |= {(at, cell) for at, cell in marks if _OF_ACCOUNT.search(cell)}
    # Beside "Total: Account" stand "Total: Search" and the like, which are only parts of it.
    listed = {at for at, cell in proven if cell != _EVERYTHING}
    proven |= {(at, cell) for at, cell in marks if at in listed and re.search("[:：]", cell)}
    return [number for label in proven for number in marks[label].arg_true()]


class ColumnProfile:
    """What each column holds in the ordinary rows."""

    def __init__(self, ordinary: pl.DataFrame) -> None:
        self.frame = ordinary
        sample = self.frame.gather_every(self.frame.height // _SAMPLE + 1)
        self.figures: list[int] = []
        self.names: list[int] = []
        """Columns of names or dates that are nearly always filled."""
        self.varying: list[int] = []
        for position, column in enumerate(sample):
            cells = [
                cell for value in column.to_list() if (cell := (value or "").strip()) not in DASHES
            ]
            distinct = set(cells)
            figures = bool(cells) and all(map(is_figure, distinct))
            if figures:
                self.figures.append(position)
            dated = figures and len(re.findall(r"[-/:]", cells[0][1:])) > 1
            if cells and len(cells) >= 0.9 * sample.height and (dated or not figures):
                self.names.append(position)
                if len(distinct) > 1:
                    self.varying.append(position)

    def is_labelled_total(self, row: Row, at_end: bool) -> bool:
        """A campaign may be called "Total", but its row has a date and names like any other."""
        mark = next(position for position, cell in enumerate(row) if is_total(cell))
        if mark in self.figures:
            return True
        others = [position for position in self.names if position != mark]
        blank = [position for position in others if row[position] in DASHES]
        varying = [position for position in others if position in self.varying]
        # A pivot table's "Brand Total" follows rows of Brand. "Campaign total" is a budget's type.
        summed = re.fullmatch(r"(?i)(?!grand |overall )(.+)\stotal", row[mark])
        named = any(position < mark and position not in blank for position in others)
        if summed and named and not (self.frame[:, mark].str.strip_chars() == summed[1]).any():
            return False
        if blank and 2 * len(blank) >= len(varying):
            return True
        narrower = [position for position in varying if position > mark]
        if narrower and set(narrower) <= set(blank):
            return True
        if varying or not at_end:
            return False
        return (
            bool(re.match(r"(?i)total:|合計|総計", row[mark])) or self.sums(_as_frame(row))[0] > 0
        )

    def is_unlabelled_total(self, row: Row, whole_file: bool) -> bool:
        """A row with no name is a total only if its figures prove it."""
        undated = [position for position in self.names if position not in self.figures]
        blank = {position for position in self.names if row[position] in DASHES}
        if not blank & {*self.names[:1], *undated[:1]}:
            return False
        nameless = all(position in blank for position in undated if position in self.varying)
        equal, no_less = self.sums(_as_frame(row))
        needed = 1 if nameless else 2
        return (equal if whole_file else no_less) >= needed or (nameless and no_less >= 3)

    def sums(self, rows: pl.DataFrame, slack: float = _ROUNDING) -> tuple[int, int]:
        """In how many columns `rows` add up to the ordinary rows, and in how many to no less.

        Rates and averages lie within their column's range, and count in neither.
        """
        equal = no_less = 0
        for position in set(self.figures) - set(self.names) if rows.height else ():
            cells = pl.concat([part[:, position].rename("") for part in (rows, self.frame)])
            unwanted = r"[^\d,-]" if decimal_evidence(cells) == "," else r"[^\d.-]"
            text = cells.str.replace_all(unwanted, "").str.replace(",", ".")
            numbers = text.cast(pl.Float64, strict=False).fill_null(0)
            total, others = float(numbers[: rows.height].sum()), numbers[rows.height :]
            if total > 1 and ((others > 0).sum() > 1 or len(others) == 1) and others.sum() > 0:
                ratio = total / float(others.sum())
                equal += abs(ratio - 1) < slack
                no_less += ratio > 1 - slack
        return equal, no_less


def _as_frame(row: Row) -> pl.DataFrame:
    return pl.DataFrame([[cell if is_figure(cell) else "" for cell in row]], orient="row")

"""Which of a report's columns say what a row is about, and which hold its figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from senden.tables.cells import casefolded, plain_text
from senden.tables.english import in_english
from senden.tables.numbers import are_numbers
from senden.tables.part import Part, stored_names
from senden.tables.times import are_times

_SCOPE = re.compile(r"campaign|account|advertiser|customer|キャンペーン|アカウント")
_NAMED_BY_NUMBER = re.compile(
    r"(?<!pa)(?<!val)(?<!b)id$|^(?:campaign|account|advertiser|ad|adgroup|adset|creative|keyword"
    r"|hour|hourofday|age|時間帯?|キャンペーン|広告グループ|広告)(?:name|名)?$"
)
_CHANGES = re.compile(
    r"status|(?:ad|group|campaign|keyword)state|delivery|result|ranking|strength|budget|bid|label"
    r"|url|link|objective|^état|^estado|^stato|ステータス|状態|状況|配信|結果|ランキング|予算|入札|ラベル"
)
"""Words that may differ between two downloads of the same row."""
_BOOKKEEPING = re.compile(r"_(?:airbyte|fivetran|sdc|dlt|ab|metadata)_")
"""The columns that connectors add, such as a new id for each row each time that it is copied."""
_MOST_FIGURES = 6
"""Columns of figures that are compared. More are surer, but each is parsed in every file."""


@dataclass(frozen=True)
class Roles:
    time: str | None
    scope: list[str]
    """The columns by which a folder may be split: account and campaign."""
    names: list[str]
    """The other columns that say what a row is about."""
    figures: list[str]


def is_bookkeeping(column: str) -> bool:
    return _BOOKKEEPING.match(column.lower()) is not None


def roles_of(files: Sequence[Sequence[Part]], time: str | None) -> Roles:
    """Of the columns that every file has."""
    origins = [parts[0].block.origin for parts in files]
    block = next((parts[0].block for parts in files if parts[0].rows), files[0][0].block)
    common = [
        name
        for name in block.origin.schema
        if casefolded(name) != casefolded(time or "")
        and not is_bookkeeping(name)
        and all(stored_names(one, name) for one in origins)
    ]
    names, figures = [], []
    for cells in block.head(common) if common else ():
        if cells.dtype.is_nested() or cells.dtype.is_temporal() or not cells.count():
            continue
        meaning, text = casefolded(in_english(cells.name)), cells.alias("cell").cast(pl.String)
        if _NAMED_BY_NUMBER.search(meaning):
            names.append(cells.name)
        elif are_numbers(text).all() or text.str.contains(r"^\s*[<>]|%$").all():
            figures.append(cells.name)
        elif not _CHANGES.search(meaning) and not _all_times(text):
            names.append(cells.name)
    scope = [name for name in names if _SCOPE.search(casefolded(in_english(name)))] or names[:1]
    others = [name for name in names if name not in scope]
    return Roles(time, scope, others, figures[:_MOST_FIGURES])


def _all_times(text: pl.Series) -> bool:
    """Every date has three digits, which is asked first since its spellings are slow to compile."""
    return plain_text(text).str.contains(r"\d\D*\d\D*\d|元年").all() and are_times(text).all()

"""From a path, folder, glob or URL to its files, and from each file to its blocks."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import polars as pl

from senden._support.errors import InputError, suggestion
from senden.settings import Formats
from senden.settings.database import is_database
from senden.tables.blocks import Amended, Block, parquet_blocks, unreadable
from senden.tables.delimited import delimited_blocks
from senden.tables.records import json_blocks
from senden.tables.text import HEAD_BYTES, Text
from senden.tables.workbooks import is_xlsx, workbook_blocks

_Read = TypeVar("_Read")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLE = re.compile(
    r"(?i)\.(?:csv|tsv|tab|parquet|pq|jsonl|ndjson|xls[xmb]?|ods|gz|zip)$|^part-\d+[^.]*$"
)
_KEPT_BYTES = 16 << 20
"""Text up to this size stays in memory once parsed. Larger text is parsed at each read instead."""


def file_blocks(source: str, formats: Formats) -> list[list[Block]]:
    """The blocks of each file, in the natural order of the files' names."""
    if is_database(source):  # not repeated, since it may hold a password
        raise InputError("A database is read only through `path` and `query` under [log].")
    if "://" in source:
        return [_remote_blocks(url, source, formats) for url in _remote_files(source)]
    sheet = None
    named = re.fullmatch(r"(?is)(.*\.(?:xls[xmb]?|ods))#(.+)", source)
    if named and not Path(source).exists():
        source, sheet = named.groups()
    try:
        root, files = local_files(Path(source).expanduser())
        keep = sum(file.stat().st_size for file in files) <= _KEPT_BYTES
        return [
            _with_folders(_local_blocks(file, sheet, formats, keep), str(file.relative_to(root)))
            for file in files
        ]
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{source} cannot be read: {error}") from None


def natural_order(name: str) -> list[str]:
    """Sorts "report" before "report (2)", and that before "report (10)"."""
    stem = re.sub(r"(?:\.[A-Za-z]\w*)+$", "", name)
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), stem), name]


def local_files(path: Path) -> tuple[Path, list[Path]]:
    if path.is_file():
        return path.parent, [path]
    if path.is_dir():
        root, found = path, _visible(path, "**/*")
        tables = [file for file in found if _TABLE.search(file.name)]
        found = tables or [file for file in found if file.suffix.lower() in (".txt", ".json")]
        if not found:
            raise InputError(f"{path} holds no CSV, TSV, Parquet, JSON Lines or xlsx file.")
    elif path.exists():
        raise InputError(f"{path} is a pipe or device. Save the table to a file first.")
    else:
        # The folders that exist are taken as written, even if their names have brackets.
        root = next(folder for folder in path.parents if folder.is_dir())
        pattern = str(path.relative_to(root))
        if not re.search(r"[*?\[]", pattern):
            nearest = suggestion(pattern, (file.name for file in root.iterdir()))
            hint = f" {nearest}" if nearest.startswith("Did") else ""
            raise InputError(f"{path} does not exist.{hint}")
        if not (found := _visible(root, pattern)):
            raise InputError(f"No file matches {path}.")
    distinct = {file.resolve(): file for file in found}  # "latest.csv" may be a link
    return root, sorted(distinct.values(), key=lambda file: natural_order(str(file)))


def _visible(root: Path, pattern: str) -> list[Path]:
    """Without hidden files, Excel's lock files and Spark's markers."""
    hidden = (".", "~$", "_SUCCESS", "_temporary", "_delta_log", "__MACOSX")
    return [
        file
        for file in sorted(root.glob(pattern))
        if file.is_file()
        and not any(part.startswith(hidden) for part in file.relative_to(root).parts)
    ]


def _local_blocks(file: Path, sheet: str | None, formats: Formats, keep: bool) -> list[Block]:
    with file.open("rb") as stream:
        magic = stream.read(4)
    suffix = file.suffix.lower()
    if not magic:
        raise InputError(f"{file} is empty.")
    if magic == b"PAR1" or suffix in (".parquet", ".pq"):
        return parquet_blocks(str(file))
    zipped, binary_excel = magic == b"PK\x03\x04", magic == b"\xd0\xcf\x11\xe0"
    if binary_excel or (zipped and (suffix in _WORKBOOKS or is_xlsx(str(file)))):
        return workbook_blocks(str(file), sheet)
    return _text_blocks(str(file), formats, keep)


def _text_blocks(path: str, formats: Formats, keep: bool) -> list[Block]:
    source = Text(path, formats.encoding)
    head = source.read(0, HEAD_BYTES)
    if b"\n" not in head:
        head = source.read(0, 16 * HEAD_BYTES)
    named_json = re.search(r"(?i)\.(?:jsonl?|ndjson)(?:\.gz)?$", path)
    if named_json or re.match(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[{\]])', head):
        return json_blocks(source, head)
    if re.match(rb"(?i)\s*(?:<!doctype|<html|<\?xml|%PDF)", head):
        raise InputError(f"{path} is a web page or document. Download the report as CSV or xlsx.")
    return delimited_blocks(source, head, keep and source.size <= _KEPT_BYTES)


def _remote_files(url: str) -> list[str]:
    if url.startswith("http") or not ("*" in url or url.endswith("/")):
        return [url]

    def listed(scan: Callable[..., pl.LazyFrame]) -> list[str]:
        with unreadable(url, "a set of files"):
            paths = scan(url, include_file_paths="\0path").select("\0path").unique().collect()
        return sorted(paths.to_series(), key=natural_order)

    if files := _by_format(url, partial(listed, pl.scan_parquet), partial(listed, pl.scan_lines)):
        return files
    raise InputError(f"No file matches {url}.")


def _remote_blocks(url: str, source: str, formats: Formats) -> list[Block]:
    as_text = partial(_text_blocks, url, formats, keep=False)
    blocks = _by_format(url, partial(parquet_blocks, url), as_text)
    return _with_folders(blocks, url.removeprefix(source.partition("*")[0].rpartition("/")[0]))


def _by_format(url: str, parquet: Callable[[], _Read], text: Callable[[], _Read]) -> _Read:
    """The name's ending gives the format. One that ends in a slash may be of either."""
    name = urlsplit(url).path.lower()
    if name.endswith((".parquet", ".pq")):
        return parquet()
    if name.endswith("/"):
        with suppress(InputError):
            return parquet()
    return text()


def _with_folders(blocks: list[Block], relative: str) -> list[Block]:
    """Folders named like `day=2026-01-05` are columns, as Hive and Spark write them."""
    origin = blocks[0].origin
    constants = {
        name: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", relative)
        if name not in origin.schema
    }
    if not constants:
        return blocks
    origin = replace(origin, schema={**origin.schema, **dict.fromkeys(constants, pl.String())})
    return [Amended(origin, block, constants) for block in blocks]

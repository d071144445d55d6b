"""Tables out, in the format that the extension names."""

import gzip
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Final, cast

import polars as pl

from senden._support.atomic_write import atomic_write
from senden._support.errors import InputError
from senden.tables.cells import FORMULA_STARTS, flat
from senden.tables.write_workbook import write_workbook

_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson", ".json")
_GZIP_LEVEL = 4
"""Higher levels give somewhat smaller files, but make compression the slowest step."""
_CODEC: Final = "snappy"
"""For Parquet, as in Arrow and Spark. Zstandard saves an eighth, and takes half as long again."""
_MOST_HELD = 2
"""Frames that go to Parquet straight from memory. More wait on disk."""
_FORMULA = rf"^\s*[{re.escape(FORMULA_STARTS)}]"
_HARMLESS = r"^\s*(?:[+-]\p{Sc}?[\d.,][\d.,\s]*(?:[eE][+-]?\d+)?[%\p{Sc}]?|-+)\s*$"
"""Numbers, as people write them, and dashes."""


def check_output(path: str | Path) -> None:
    """Refuse, before any long work, a path that `write_table` could not write."""
    path = Path(path)
    suffix, gzipped = _format(path)
    if suffix not in _FORMATS or (gzipped and suffix in (".xlsx", ".parquet")):
        raise InputError(f"{path}: end the name with one of {', '.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist.")
    if path.is_dir():
        raise InputError(f"{path} is a folder.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: the folder {path.parent} may not be written to.")


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """Write `frame` to `path`, whole or not at all.

    The name's ending picks the format: .csv, .tsv, .jsonl, .ndjson or .json, each with or
    without .gz; .xlsx; or .parquet.
    """
    write_frames([frame], path)


def write_frames(frames: Iterable[pl.DataFrame], path: str | Path) -> int:
    """Write frames of the same columns as one table, holding few at a time; give the row count.

    The file appears whole or not at all, so `path` may be the file that the frames come from.
    """
    check_output(path)
    suffix, gzipped = _format(Path(path))
    rows = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        stream = iter(frames)
        for frame in chain([next(stream, pl.DataFrame())], stream):
            rows += frame.height
            opaque = [cells for cells in frame if cells.dtype in (pl.Object, pl.Binary)]
            yield frame.with_columns(map(flat, opaque)) if opaque else frame

    try:
        with atomic_write(Path(path)) as temporary:
            if suffix == ".parquet":
                _write_parquet(counted(), temporary)
            elif suffix == ".xlsx":
                write_workbook(counted(), temporary, str(path))
            else:
                with temporary.open("wb") as file:
                    out = gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if gzipped else file
                    with out:
                        _write_text(counted(), cast(IO[bytes], out), suffix)
    except PermissionError:
        raise InputError(f"{path} cannot be written. Is it open in another program?") from None
    except (OSError, pl.exceptions.ComputeError) as error:
        # Polars words the system's errors itself, and without the file's name.
        if not (number := re.search(r"\(os error (\d+)\)$", str(error))):
            raise
        raise OSError(int(number[1]), os.strerror(int(number[1])), str(path)) from None
    return rows


def _format(path: Path) -> tuple[str, bool]:
    name = path.name.lower()
    return Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")


def _write_parquet(frames: Iterator[pl.DataFrame], temporary: Path) -> None:
    first = list(islice(frames, _MOST_HELD + 1))

    def alike(frame: pl.DataFrame) -> pl.DataFrame:
        typed = zip(frame, first[0].dtypes, strict=True)
        return pl.DataFrame([cells.cast(dtype) for cells, dtype in typed])

    if len(first) <= _MOST_HELD:
        pl.concat([first[0], *map(alike, first[1:])]).write_parquet(temporary, compression=_CODEC)
        return
    with TemporaryDirectory(dir=temporary.parent, prefix=".") as folder:
        pieces: list[Path] = []
        for frame in chain(first, frames):
            pieces.append(Path(folder, f"{len(pieces)}.arrow"))
            alike(frame).write_ipc(pieces[-1], compression="lz4")
        pl.scan_ipc(pieces, glob=False).sink_parquet(temporary, compression=_CODEC)


def _write_text(frames: Iterator[pl.DataFrame], out: IO[bytes], suffix: str) -> None:
    if suffix == ".json":
        pieces = (frame.write_json()[1:-1].encode() for frame in frames if frame.height)
        out.write(b"[" + next(pieces, b""))
        out.writelines(b"," + piece for piece in pieces)
        out.write(b"]\n")
        return
    for position, frame in enumerate(frames):
        if suffix in (".jsonl", ".ndjson"):
            frame.write_ndjson(out)
            continue
        # Without the byte-order mark, Excel reads UTF-8 in the computer's legacy encoding.
        pl.DataFrame([_without_formulas(column) for column in frame]).write_csv(
            out,
            include_bom=position == 0,
            include_header=position == 0,
            separator="\t" if suffix == ".tsv" else ",",
        )


def _without_formulas(column: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run gets an apostrophe; times are spelled as it reads them."""

    def escaped(text: pl.Series) -> pl.Series:
        if not (risky := text.str.contains(_FORMULA)).any():
            return text
        return ("'" + text.str.strip_chars_start()).zip_with(
            risky & ~text.str.contains(_HARMLESS), text
        )

    name, column = column.name, flat(column.alias("cell"))
    if re.match(_FORMULA, name):
        name = escaped(pl.Series([name]))[0]
    if isinstance(column.dtype, pl.Datetime):
        zone = "%:z" if column.dtype.time_zone else ""
        return column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}").alias(name)
    if column.dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f").alias(name)
    return (escaped(column) if column.dtype == pl.String else column).alias(name)

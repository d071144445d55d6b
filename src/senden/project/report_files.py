"""Where a project's downloads lie, and under what name a new one joins them."""

import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from time import time

from senden._support.errors import InputError
from senden.settings import LogSettings
from senden.tables.downloads.neighbours import numbered_after
from senden.tables.sources import local_files

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".gz", ".zip")
NEW_FOLDER = "reports"
_COUNTER = re.compile(r" ?\((\d+)\)$")
_LONGEST_STEM = 150
"""In bytes. File systems allow 255, and a date and a counter may be added."""


def safe_name(given: str) -> str:
    """As much of a user's file name as makes a visible file, in one folder, on any system."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", given)[-1])
    name = "".join(c if c.isprintable() and c not in '<>:"|?*#=' else "_" for c in name).strip()
    found = re.fullmatch(r"(?is)(.*?)((?:\.(?:[ct]sv|jsonl))?\.gz|\.\w+)", name)
    if not found or not found[2].lower().endswith(SUFFIXES):
        raise InputError(f"{name[:100]} is not a table. Give a {', '.join(SUFFIXES)} file.")
    stem = found[1].lstrip("._~$ ").encode()[:_LONGEST_STEM].decode(errors="ignore").strip()
    if not stem or PureWindowsPath(stem).is_reserved():
        stem = f"report {stem}".strip()
    # A folder's .txt files are read only where it has no other table.
    return stem + found[2].lower().replace(".txt", ".csv")


def unused(path: Path, taken: Iterable[Path] = ()) -> Path:
    """`path`, or else with a counter after any that a browser would have put on that name."""
    stem, suffix = _split(path.name)
    family = _COUNTER.sub("", stem)
    others = [*taken, *(path.parent.iterdir() if path.parent.is_dir() else ())]
    names = {one.name.casefold() for one in others}
    if path.name.casefold() not in names:
        return path
    counters = [_COUNTER.search(_split(n)[0]) for n in names if n.startswith(family.casefold())]
    start = max((int(found[1]) for found in counters if found), default=0) + 1
    free = (f"{family} ({number}){suffix}" for number in count(start))
    return path.with_name(next(name for name in free if name.casefold() not in names))


@dataclass(frozen=True)
class LogFiles:
    """`[log] path` as a folder, a glob, or one report with its numbered later downloads."""

    root: Path
    log: LogSettings | None

    @property
    def written(self) -> str:
        return self.log.path or NEW_FOLDER if self.log else NEW_FOLDER

    @property
    def path(self) -> Path:
        return self.root / Path(self.written).expanduser()

    @property
    def is_local(self) -> bool:
        return "://" not in self.written and not (self.log and self.log.query)

    @property
    def is_one_file(self) -> bool:
        missing = not (self.path.exists() or self.is_glob)
        return self.path.is_file() or (missing and bool(self.path.suffix))

    @property
    def is_glob(self) -> bool:
        return not self.path.exists() and bool(re.search(r"[*?\[]", self.written))

    @property
    def folder(self) -> Path:
        return self.path.parent if self.is_one_file or self.is_glob else self.path

    @property
    def takes_files(self) -> bool:
        """Nothing is ever written outside the project's folder, or over a log of clicks."""
        if not (self.is_local and self.folder.resolve().is_relative_to(self.root.resolve())):
            return False
        if self.is_one_file:
            log = self.log
            return bool(self.path.is_file() and log and log.conversions and not log.platform)
        return not self.is_glob or ("*" in self.path.name and self.folder.is_dir())

    def files(self) -> list[Path]:
        if self.path.is_file() and self.takes_files:
            return [self.path, *numbered_after(self.path)]
        with suppress(InputError):
            return local_files(self.path)[1] if self.is_local else []
        return []

    def last_saved_after(self, moment: float) -> Path | None:
        """A file that is dated in the future does not count, or it would be new until then."""
        saved = {file: file.stat().st_mtime for file in self.files()}
        newer = [file for file in saved if moment < saved[file] <= time()]
        return max(reversed(newer), key=lambda file: saved[file], default=None)

    def name_of(self, file: Path) -> str:
        return (file.relative_to(self.folder) if self.path.is_dir() else Path(file.name)).as_posix()

    def place_for(self, name: str, last_day: date | None, taken: Iterable[Path] = ()) -> Path:
        """Downloads are ordered by their names, and a browser's counter starts again whenever its
        folder is tidied. So the report's last day takes the counter's place."""
        stem, suffix = _split(name)
        stem = _COUNTER.sub("", stem)
        if last_day and not stem.endswith(str(last_day)):
            stem = f"{stem} {last_day}"
        if self.is_one_file:
            place = self.path
        elif self.is_glob:
            before, _, after = self.path.name.rpartition("*")
            before = before.replace("*", "")
            place = self.path.with_name(f"{before}{stem.removeprefix(before)}{after or suffix}")
        else:
            place = self.path / f"{stem}{suffix}"
        place = unused(place, taken)
        if place.suffix != Path(name).suffix or (self.is_glob and not place.match(self.path.name)):
            raise InputError(f"This project reads {self.written}, and {name} is of another kind.")
        return place

    @contextmanager
    def staged(self, added: Mapping[str, Path], scratch: Path) -> Iterator[Path]:
        """A copy of the log with more files, by name, so that a trial leaves the log as it is."""
        scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=scratch) as folder:
            for name, file in {**{self.name_of(f): f for f in self.files()}, **added}.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, Path(folder, name))
            yield Path(folder)


def _split(name: str) -> tuple[str, str]:
    suffix = "".join(re.findall(r"(?:\.(?:[ct]sv|jsonl))?\.gz$|\.\w+$", name)[:1])
    return name.removesuffix(suffix), suffix

"""The ad platforms whose reports are known, and which of them a table comes from."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec

from senden.onboarding.column_names import words
from senden.tables import casefolded

_FEWEST_SIGNS = 2
_WAREHOUSE_STYLE = re.compile(r"_|[a-z]\.[a-z]")


class Platform(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """platforms.toml explains the fields."""

    name: str
    window: str
    signs: tuple[str, ...]
    weak_signs: tuple[str, ...] = ()
    timezone: str | None = None
    dated_by: Literal["click", "conversion"] = "click"
    budgets_on: Literal["campaign", "ad set"] = "campaign"
    prefers: tuple[str, ...] = ()
    micros: tuple[str, ...] = ()


@cache
def platforms() -> list[Platform]:
    data = tomllib.loads(files(__package__).joinpath("platforms.toml").read_text("utf-8"))
    return msgspec.convert(data["platform"], list[Platform])


def find(headers: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The columns that have one of these headers."""
    foreign = {casefolded(header) for header in headers if not header.isascii()}
    english = {_key(header) for header in headers if header.isascii()}
    return [name for name in columns if casefolded(name) in foreign or _key(name) in english]


def recognise(columns: Sequence[str]) -> Platform | None:
    possible = (one for one in platforms() if len(find(one.signs, columns)) >= _FEWEST_SIGNS)
    return max(
        possible, key=lambda one: len(find(one.signs + one.weak_signs, columns)), default=None
    )


def _key(header: str) -> tuple[bool, tuple[str, ...]]:
    singular = (word.removesuffix("s") for word in words(header).split())
    return bool(_WAREHOUSE_STYLE.search(header)), tuple(sorted(singular))

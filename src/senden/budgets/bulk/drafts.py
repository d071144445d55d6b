"""What the writers of every platform share: ids, amounts, refusals and files not yet written."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from senden.budgets.bulk.changes import BudgetChange, UnwrittenChange
from senden.budgets.platform_rules import rules_of

Entity = Literal["campaign", "ad_set", "ad"]
ENTITIES: tuple[Entity, ...] = ("campaign", "ad_set", "ad")
BY_HAND = "Make the change by hand."
_CONTRADICTED = (
    "The plan has two different budgets for it.",
    "Check that the report's ids are right.",
)
_ID = re.compile(r"""(?:[a-z]{1,2}:|="|['\[])?([1-9][0-9]*)(?:\.0+|["\]])?""")
_ZEROED = re.compile(r"\d{15}0+|\d{6}0{6,}")
"""A spreadsheet keeps 15 digits of a number, and 6 once it has saved it as 1.23457E+11."""


class Unwritable(Exception):
    """Why a change gets no row, and what the user can do."""

    def __init__(self, reason: str, remedy: str = BY_HAND) -> None:
        super().__init__(reason, remedy)


@dataclass(frozen=True)
class UploadDraft:
    platform: str
    stem: str
    suffix: str
    upload: bytes
    undo: bytes | None
    changes: int
    where: str
    notes: tuple[str, ...]


def entity_of(change: BudgetChange) -> Entity:
    return "ad" if change.pause and change.ad_id else change.depth


def given_id(change: BudgetChange, entity: Entity) -> str | None:
    return {"campaign": change.campaign_id, "ad_set": change.ad_set_id, "ad": change.ad_id}[entity]


def given_name(change: BudgetChange, entity: Entity) -> str | None:
    return {"campaign": change.campaign_name, "ad_set": change.ad_set_name}.get(entity)


def digits(text: str | None) -> str | None:
    """An id without its wrapping: Meta's `cg:`, TikTok's `id:`, Microsoft's brackets."""
    found = _ID.fullmatch((text or "").strip())
    return found[1] if found else None


def looks_rounded(number: str) -> bool:
    return _ZEROED.fullmatch(number) is not None


def next_budget(change: BudgetChange, platform: str) -> float:
    """The new budget, as a multiple of the platform's unit."""
    rules = rules_of(platform, change.currency, change.depth)
    if not math.isfinite(change.budget_next):
        raise Unwritable("The new budget is not a number.")
    amount = round(round(change.budget_next / rules.unit) * rules.unit, rules.decimals)
    if amount < rules.minimum:
        raise Unwritable(
            f"The new budget is below the least that {platform} accepts, {spelled(rules.minimum)}.",
            "Set that amount, or pause it.",
        )
    return amount


def rounding_notes(change: BudgetChange, amount: float) -> list[str]:
    if spelled(amount) == spelled(change.budget_next):
        return []
    return [f"{change.label}: {spelled(change.budget_next)} is rounded to {spelled(amount)}."]


def known_budget(change: BudgetChange) -> float | None:
    now = change.budget_now
    return now if now is not None and 0 < now < math.inf else None


def spelled(amount: float) -> str:
    """A whole amount has no decimal mark, so that every locale reads it alike."""
    return f"{amount:.2f}".removesuffix(".00")


class Edit(Protocol):
    """A value for one place of a file."""

    @property
    def change(self) -> BudgetChange: ...

    @property
    def place(self) -> Hashable: ...

    @property
    def value(self) -> str: ...


AnyEdit = TypeVar("AnyEdit", bound=Edit)
File = TypeVar("File")


def edits_by_file(
    changes: Iterable[BudgetChange],
    edit_of: Callable[[BudgetChange], AnyEdit],
    file_of: Callable[[AnyEdit], File],
) -> tuple[dict[File, list[AnyEdit]], list[UnwrittenChange]]:
    """And the changes that get no row: those refused, and those that contradict one another."""
    edits, unwritten = [], []
    values: dict[Hashable, set[str]] = defaultdict(set)
    for change in changes:
        try:
            edits.append(edit := edit_of(change))
            values[edit.place].add(edit.value)
        except Unwritable as refusal:
            unwritten.append(UnwrittenChange(change, *refusal.args))
    files: dict[File, list[AnyEdit]] = defaultdict(list)
    for edit in edits:
        if len(values[edit.place]) > 1:
            unwritten.append(UnwrittenChange(edit.change, *_CONTRADICTED))
        else:
            files[file_of(edit)].append(edit)
    return files, unwritten

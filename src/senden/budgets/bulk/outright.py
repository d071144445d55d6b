"""Files for Google Ads and Microsoft Advertising, which need no export: an empty cell or a missing
column changes nothing there."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from senden.budgets.bulk.changes import BudgetChange, UnwrittenChange
from senden.budgets.bulk.drafts import (
    ENTITIES,
    Entity,
    Unwritable,
    UploadDraft,
    digits,
    edits_by_file,
    entity_of,
    given_id,
    given_name,
    known_budget,
    looks_rounded,
    next_budget,
    rounding_notes,
    spelled,
)
from senden.budgets.platform_rules import GOOGLE, MICROSOFT
from senden.tables.cells import FORMULA_STARTS

_WORDS = {"campaign": "Campaign", "ad_set": "Ad group", "ad": "Ad"}
_GOOGLE_STEMS = {"campaign": "google-ads", "ad_set": "google-ads-ad-groups", "ad": "google-ads-ads"}
_WHERE = {
    GOOGLE: "In Google Ads, upload it under Tools > Bulk actions > Uploads, and read the preview "
    "before you apply it.",
    MICROSOFT: "In Microsoft Advertising, upload it with Bulk upload or the Bulk API. Without "
    "those, try Import > Import from file, set to update existing campaigns only.",
}
_MICROSOFT_HEADER = ("Type", "Status", "Id", "Parent Id", "Account Id", "Name", "Budget")
_DAILY = {GOOGLE: ("Budget type", "Daily"), MICROSOFT: ("Budget Type", "DailyBudgetStandard")}
"""Neither platform lets a lifetime budget become a daily one, so a row that states its type should
be refused there, and not cut the lifetime's amount to a day's. Microsoft's SDK also ignores a
campaign's budget that comes without its type."""

Cells = dict[str, str]


@dataclass(frozen=True)
class _Setting:
    """One value of one campaign, ad group, ad or shared budget."""

    change: BudgetChange
    stem: str
    identity: tuple[tuple[str, str], ...]
    """The cells that say which."""
    column: str
    value: str
    old: str | None
    notes: Sequence[str]

    @property
    def place(self) -> tuple[str, ...]:
        ids = (value for column, value in self.identity if column not in _WORDS.values())
        return (self.stem, *ids, self.column)


def outright_drafts(
    platform: str, changes: Sequence[BudgetChange]
) -> tuple[list[UploadDraft], list[UnwrittenChange]]:
    files, unwritten = edits_by_file(
        changes, lambda change: _setting(platform, change), lambda setting: setting.stem
    )
    return [_draft(platform, stem, own) for stem, own in files.items()], unwritten


def _setting(platform: str, change: BudgetChange) -> _Setting:
    if not change.pause and change.depth != "campaign":
        raise Unwritable(
            f"{platform} has no budgets on ad groups.", 'Set level = "campaign" under [budget].'
        )
    stem, cells, notes = _google_row(change) if platform == GOOGLE else _microsoft_row(change)
    identity = tuple(cells.items())
    if change.pause:
        column = f"{_WORDS[entity_of(change)]} status" if platform == GOOGLE else "Status"
        running = "Enabled" if platform == GOOGLE else "Active"
        return _Setting(change, stem, identity, column, "Paused", running, notes)
    if change.may_not_be_daily:
        raise Unwritable(
            "The report does not show that its budget is a daily one, as the plan's amounts are.",
            "Change it by hand, or add the column Budget type to the report and to [log].",
        )
    amount, now = next_budget(change, platform), known_budget(change)
    notes += rounding_notes(change, amount)
    old = spelled(now) if now else None
    return _Setting(change, stem, identity, "Budget", spelled(amount), old, notes)


def _google_row(change: BudgetChange) -> tuple[str, Cells, list[str]]:
    if change.shared_budget and not change.pause:
        raise Unwritable(
            "Google documents no upload for a shared budget.",
            "Change it under Tools > Budgets and bidding > Shared budgets.",
        )
    entity, notes = entity_of(change), []
    cells = {"Row Type": _WORDS[entity], "Action": "Edit"}
    if customer := re.fullmatch(r"(\d{3})-?(\d{3})-?(\d{4})", (change.account_id or "").strip()):
        cells["Customer ID"] = "-".join(customer.groups())
    for level in ENTITIES[: ENTITIES.index(entity) + 1]:
        cells[f"{_WORDS[level]} ID"] = _required_id(change, level)
        # Google's templates ask for the name too. An apostrophe before it could rename it.
        name = given_name(change, level) or ""
        if name.lstrip().startswith(tuple(FORMULA_STARTS)):
            notes.append(f"The name {name!r} is left out, since a spreadsheet would run it.")
        elif name and name != given_id(change, level):
            cells[_WORDS[level]] = name
    return _GOOGLE_STEMS[entity], cells, notes


def _microsoft_row(change: BudgetChange) -> tuple[str, Cells, list[str]]:
    entity, account = entity_of(change), digits(change.account_id) or ""
    if entity == "ad":
        raise Unwritable("Microsoft's file needs each ad's type, which is not known.")
    if change.shared_budget and not change.pause:
        kind, own, parent = "Budget", digits(change.shared_budget), account
        if not own or looks_rounded(own):
            raise Unwritable(
                "A shared budget is changed by its id, which the report lacks.",
                "Change it by hand, in the shared library.",
            )
    elif entity == "campaign":
        kind, own, parent = "Campaign", _required_id(change, entity), account
    else:
        kind, own = "Ad Group", _required_id(change, entity)
        parent = _required_id(change, "campaign")
    cells = {"Type": kind, "Id": own, "Parent Id": parent, "Account Id": account}
    if account:  # the Bulk API takes one account a file
        return f"microsoft-{account}", cells, []
    lacking = (
        "Microsoft asks for the account's id (not its number), which the report lacks. Add that "
        "column to the report, or fill in Account Id and each campaign's Parent Id."
    )
    return "microsoft", cells, [lacking]


def _required_id(change: BudgetChange, entity: Entity) -> str:
    text, column = given_id(change, entity), f"{_WORDS[entity]} ID"
    if (number := digits(text)) and not looks_rounded(number):
        return number
    if number or re.fullmatch(r"(?i)\d[.,]?\d*e\+?\d+", text or ""):
        raise Unwritable(
            f"Its {column} seems to have been rounded by a spreadsheet.",
            "Download the report again, and do not save it from a spreadsheet.",
        )
    raise Unwritable(
        f"The report gives no {column}, and a row without one could create a new one.",
        f"Download the report with the column {column}, move senden.toml aside, and run "
        "`senden init` again.",
    )


def _draft(platform: str, stem: str, settings: Sequence[_Setting]) -> UploadDraft:
    notes = [note for setting in settings for note in setting.notes]
    undone = [(setting, setting.old) for setting in settings if setting.old]
    if unknown := len(settings) - len(undone):
        notes.append(
            f"{unknown} of these changes cannot be undone by a file, since the report does not "
            "give the present budget. Note it down before you upload."
        )
    upload = _csv(platform, [(setting, setting.value) for setting in settings])
    undo = _csv(platform, undone) if undone else None
    said = tuple(dict.fromkeys(notes))
    return UploadDraft(platform, stem, ".csv", upload, undo, len(settings), _WHERE[platform], said)


def _csv(platform: str, values: Sequence[tuple[_Setting, str]]) -> bytes:
    rows: dict[tuple[str, ...], Cells] = {}
    for setting, value in values:
        row = rows.setdefault(setting.place[:-1], dict(setting.identity))
        row[setting.column] = value
        if setting.column == "Budget":
            row.update([_DAILY[platform]])
    text = io.StringIO()
    if platform == GOOGLE:
        identity = [column for setting, _ in values for column, _ in setting.identity]
        header = dict.fromkeys([*identity, *chain(*rows.values())])
        writer = csv.DictWriter(text, list(header))
        writer.writeheader()
    else:
        writer = csv.DictWriter(text, [*_MICROSOFT_HEADER, _DAILY[platform][0]])
        writer.writeheader()
        writer.writerow({"Type": "Format Version", "Name": "6.0"})
    writer.writerows(rows.values())
    # Microsoft requires the byte-order mark, and without it Excel garbles names.
    return text.getvalue().encode("utf-8-sig")

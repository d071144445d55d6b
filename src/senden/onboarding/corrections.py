"""The guess for each platform's files, with what a user has corrected in it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from senden._support.errors import InputError
from senden.onboarding.account_columns import is_id
from senden.onboarding.guesses import GuessedSettings, Value
from senden.onboarding.platforms import recognise
from senden.onboarding.proposal import Proposal, guess_table, proposal_of
from senden.onboarding.sample import TableSample
from senden.onboarding.several_platforms import by_platform, merged
from senden.settings import Formats, Settings
from senden.tables import Table, casefolded

FIGURES = {
    "time": ("time",),
    "outcome": ("conversions", "converted_at", "converted"),
    "trials": ("trials",),
    "cost": ("cost",),
    "value": ("value",),
}
"""The columns that `propose` can be told, and the keys that may then hold each."""
UNUSED, OTHER = "unused", "other"
"""`OTHER` is any role that can be kept or dropped, but not given."""
_LISTS = ("hierarchy", "attributes", "context", "status")
ROLES = (*_LISTS, "budget", "currency", "result_type")
_NOT_COLUMNS = (
    "path",
    "window",
    "timezone",
    "dated_by",
    "value_as",
    "platform",
    "since",
    "currency_code",
)
MICROS = {"none": (), "spend": ("cost", "budget"), "all": ("cost", "budget", "value")}
"""The keys whose columns are in millionths."""
_WHY = "As you chose."


@dataclass(frozen=True)
class Corrections:
    """For one platform's files, in their own column names. What is absent is guessed."""

    figures: Mapping[str, str] = field(default_factory=dict)
    """A column for any of `FIGURES`, or "none" to go without a cost or a value."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """For any other column, one of `ROLES`, or `UNUSED`."""
    window: str | None = None
    dated_by: str | None = None
    currency: str | None = None
    """That of all rows, whatever a column says."""
    micros: str | None = None
    """One of `MICROS`."""
    actions: Sequence[str] = ()
    """Those that are conversions, in a report with a row for each action."""

    def over(self, earlier: "Corrections") -> "Corrections":
        figures = {**earlier.figures, **self.figures}
        roles = {**earlier.roles, **self.roles}
        dropped = "currency" in self.roles.values()
        same_cost = figures.get("cost") == earlier.figures.get("cost")
        return Corrections(
            figures,
            {name: role for name, role in roles.items() if name not in figures.values()},
            self.window or earlier.window,
            self.dated_by or earlier.dated_by,
            self.currency or (None if dropped else earlier.currency),
            self.micros or (earlier.micros if same_cost else None),
            self.actions or earlier.actions,
        )


@dataclass(frozen=True)
class PlatformColumns:
    """How one platform's files are read."""

    name: str
    examples: Mapping[str, Sequence[str]]
    """A few cells of every column."""
    read_as: Corrections
    """Everything that is settled, whether guessed or corrected."""
    currencies: Sequence[str] = ()
    problem: str | None = None
    actions: Sequence[str] = ()


def corrected(
    table: Table, formats: Formats, corrections_for: Callable[[str, Table], Corrections], path: str
) -> tuple[list[PlatformColumns], Proposal | InputError]:
    """The columns are listed even where no settings can be made, so that the user can help."""
    known = recognise(table.columns)
    tables = by_platform(table, formats) or {known.name if known else "Report": table}
    asked = {name: corrections_for(name, one) for name, one in tables.items()}
    found = {name: _guessed(name, one, asked[name]) for name, one in tables.items()}
    platforms = [columns for columns, _ in found.values()]
    guesses = {name: guessed for name, (_, guessed) in found.items() if guessed}
    try:
        for problem in filter(None, (one.problem for one in platforms)):
            raise InputError(problem)
        if len(guesses) > 1:
            whole = merged(guesses, tables)
            for at, section in enumerate(whole.platforms):
                if code := asked[str(section["name"])].currency:
                    section["currency"] = code
                    whole.set("currency", whole.column("currency") or "currency", _WHY)
                if stated := section.get("currency"):
                    platforms[at] = replace(platforms[at], currencies=[str(stated)])
        else:
            (whole,), (only,) = guesses.values(), asked.values()
            if only.currency:
                whole.set("currency_code", only.currency, _WHY)
                platforms = [replace(platforms[0], currencies=[only.currency])]
        whole.set("path", path, "A later download replaces the dates that it covers.")
        return platforms, proposal_of(whole, table, formats)
    except InputError as error:
        return platforms, error


def corrections_in(settings: Settings, table: Table) -> Corrections:
    """Those that lead to these settings. None at all, for files that the settings do not fit."""
    if (log := settings.log) is None:
        return Corrections()
    keys = msgspec.to_builtins(log) | msgspec.to_builtins(settings.columns)
    for platform in log.platform or [None]:
        own = platform.columns if platform else {name: name for name in _names(list(keys.values()))}
        needed = [own[name] for name in _figures(keys).values() if name in own]
        if all(map(table.has, [*needed, *(platform.signs if platform else ())])):
            spelled = {casefolded(name): name for name in table.columns}
            own = {name: spelled.get(casefolded(column), column) for name, column in own.items()}
            figures = {key: own.get(name, name) for key, name in _figures(keys).items()}
            roles = {own[name]: _role(keys, name) for name in own}
            roles = {name: roles.get(name, UNUSED) for name in table.columns}
            its = log.on(platform) if platform else log
            currency = platform.currency if platform else log.currency_code
            micros, actions = _micros(keys, its.micros), its.actions.counted if its.actions else ()
            return Corrections(figures, roles, its.window, its.dated_by, currency, micros, actions)
    return Corrections()


def _guessed(
    name: str, table: Table, asked: Corrections
) -> tuple[PlatformColumns, GuessedSettings | None]:
    head = table.parts[0].raw().head(200)
    examples = {
        column.name: [str(cell) for cell in column.drop_nulls().unique(maintain_order=True)[:3]]
        for column in head
    }
    examples = {column: examples.get(column, []) for column in table.columns}
    try:
        table.require([column for column in asked.figures.values() if column != "none"])
        named = [asked.figures.get(key) for key in FIGURES]
        guessed = guess_table(table, named, None, asked.actions)
        for column, role in asked.roles.items():
            taken = column in _figures(_keys(guessed)).values() or column not in table.columns
            if role in (*ROLES, UNUSED) and not taken and role != _role(_keys(guessed), column):
                _give(guessed, table, column, role)
        if asked.currency:
            guessed.chosen.pop("currency", None)
        guessed.set("window", asked.window, _WHY)
        if asked.dated_by:
            guessed.chosen.pop("dated_by", None)
            guessed.set("dated_by", asked.dated_by if asked.dated_by != "click" else None, _WHY)
        if asked.micros in MICROS and asked.micros != _micros(_keys(guessed)):
            _set_micros(guessed, MICROS[asked.micros])
        currencies = _currencies(guessed, table)
    except InputError as error:
        return PlatformColumns(name, examples, asked, problem=str(error)), None
    keys = _keys(guessed)
    figures = _figures(keys)
    roles = {one: _role(keys, one) for one in table.columns if one not in figures.values()}
    window, dated_by = guessed.column("window") or "30d", guessed.column("dated_by") or "click"
    counted = keys.get("actions")
    chosen = tuple(counted["counted"]) if isinstance(counted, Mapping) else ()
    read_as = Corrections(figures, roles, window, dated_by, asked.currency, _micros(keys), chosen)
    return PlatformColumns(name, examples, read_as, currencies, actions=guessed.actions), guessed


def _micros(keys: Mapping[str, Any], listed: Sequence[str] | None = None) -> str:
    listed = _names(keys.get("micros")) if listed is None else listed
    return "all" if keys.get("value") in listed else "spend" if listed else "none"


def _set_micros(guessed: GuessedSettings, keys: Sequence[str]) -> None:
    if keys and guessed.column("value_as"):  # the value is then a multiple of the cost
        keys = MICROS["all"]
    guessed.chosen.pop("micros", None)
    guessed.notes = [note for note in guessed.notes if "[log] micros" not in note]
    guessed.set("micros", [name for key in keys if (name := guessed.column(key))], _WHY)


def _currencies(guessed: GuessedSettings, table: Table) -> list[str]:
    if column := guessed.column("currency"):
        codes = table.read({column: "label"}).to_series().drop_nulls().unique()
        return sorted({code.upper() for code in codes})
    return re.findall(r"[(（]([A-Z]{3})[)）]\s*$", guessed.column("cost") or "")


def _give(guessed: GuessedSettings, table: Table, column: str, role: str) -> None:
    for key, guess in list(guessed.chosen.items()):
        if key not in _NOT_COLUMNS and column in _names(guess.value):
            del guessed.chosen[key]
            guessed.set(key, _without(guess.value, column), guess.reason)
    guessed.left_out.pop(column, None)
    if role == UNUSED:
        guessed.left_out[column] = "as you chose"
    elif role not in _LISTS:
        guessed.set(role, column, _WHY)
    else:
        listed = [*_names(_keys(guessed).get(role)), column]
        if role == "hierarchy":  # widest first
            distinct = TableSample(table).distinct
            at = sum(distinct(*listed[:n]) <= distinct(column) for n in range(1, len(listed)))
            listed.insert(at, listed.pop())
            if is_id(column) and guessed.column("trials"):
                guessed.set("ids", [*_names(_keys(guessed).get("ids")), column], _WHY)
        guessed.set(role, listed, _WHY)


def _without(value: Value, column: str) -> Value | None:
    if isinstance(value, Mapping):
        if "column" in value:  # `actions`, which means nothing without its column
            return None
        return {key: item for key, item in value.items() if column not in (key, item)}
    return None if isinstance(value, str) else [name for name in value if name != column]


def _keys(guessed: GuessedSettings) -> dict[str, Value]:
    return {key: guess.value for key, guess in guessed.chosen.items()}


def _figures(keys: Mapping[str, Any]) -> dict[str, str]:
    found = {figure: keys[key] for figure, own in FIGURES.items() for key in own if key in keys}
    return {"cost": "none", "value": "none"} | found


def _role(keys: Mapping[str, Any], column: str) -> str:
    naming = [key for key in keys if key not in _NOT_COLUMNS and column in _names(keys[key])]
    return next((role for role in ROLES if role in naming), OTHER if naming else UNUSED)


def _names(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [*value, *_names(list(value.values()))]
    if isinstance(value, list | tuple):
        return [name for item in value for name in _names(item)]
    return [value] if isinstance(value, str) else []

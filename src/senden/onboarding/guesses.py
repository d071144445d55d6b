"""A project's settings while they are being guessed, each with the reason for it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from senden.settings import Formats

Value = str | list[str] | Mapping[str, str | list[str]]

REASONS = {
    "trials": "The chances to convert in each row.",
    "conversions": "The conversions in each row; a blank is zero.",
    "cost": "The spend in each row.",
    "value": "What each row's conversions were worth.",
    "no window": "A click follows its impression at once.",
}
NO_CONVERSIONS = "No conversions were found, so clicks per impression are predicted."
ROUNDED_IDS = "its ids have lost digits to rounding; export them again, as text"
NO_CLICKS = "No column of clicks was found, so rates are per impression."

_ORDER = (
    "path time window timezone converted_at converted trials conversions dated_by cost value "
    "value_as budget budget_type budget_name lost_to_budget account_id micros currency "
    "currency_code status result_type actions ids names "
    "hierarchy attributes context user text categorical level levels platform"
)
_SECTIONS = dict.fromkeys(
    ("hierarchy", "attributes", "context", "user", "text", "categorical"), "columns"
)
_SECTIONS |= dict.fromkeys(("level", "levels", "platform"), "budget")
_OPTIONAL = {
    "cost": '# cost = "Cost"          # spend per row, for budget advice',
    "value": '# value = "Revenue"      # conversion value per row',
    "since": "# since = 2026-01-01     # ignore earlier rows",
}


@dataclass(frozen=True)
class NamedColumns:
    """The columns that the user named. An empty `cost` or `value` means that there is none."""

    time: str | None = None
    outcome: str | None = None
    trials: str | None = None
    cost: str | None = None
    value: str | None = None


@dataclass(frozen=True)
class Guess:
    key: str
    value: Value
    reason: str

    @property
    def names(self) -> list[str]:
        """Its value as a list."""
        if isinstance(self.value, Mapping):
            return [name for name in self.value.values() if isinstance(name, str)]
        return [self.value] if isinstance(self.value, str) else self.value


@dataclass(frozen=True)
class LeftOut:
    column: str
    reason: str


@dataclass
class GuessedSettings:
    platform: str | None = None
    chosen: dict[str, Guess] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    names_of_levels: dict[str, str] = field(default_factory=dict)
    """For a level that some other column stands in for, the column with its name."""
    platforms: list[dict[str, Value]] = field(default_factory=list)
    """The `[[log.platform]]` sections, where the files are from several."""
    actions: list[str] = field(default_factory=list)
    """All that the report lists, if it has a row for each."""

    def set(self, key: str, value: Value | None, reason: str) -> None:
        if value:
            self.chosen[key] = Guess(key, value, reason)

    def column(self, key: str) -> str | None:
        guess = self.chosen.get(key)
        return guess.value if guess and isinstance(guess.value, str) else None

    @property
    def guesses(self) -> list[Guess]:
        return [self.chosen[key] for key in _ORDER.split() if key in self.chosen]

    @property
    def used(self) -> list[str]:
        """The columns that some setting names."""
        plain = ("path", "window", "timezone", "dated_by", "value_as", "platform")
        return [name for guess in self.guesses if guess.key not in plain for name in guess.names]

    def note_rivals(self, outcome: str, candidates: list[str]) -> None:
        if rivals := [name for name in candidates if name != outcome]:
            self.notes.append(
                f"{outcome!r} was taken as the outcome, not {' or '.join(map(repr, rivals[:3]))}. "
                "To choose another, delete the project file and pass --outcome."
            )

    def toml(self, formats: Formats) -> str:
        what = f"a {self.platform} report" if self.platform else "the log"
        lines = [f"# Guessed by `senden init` from {what}. Edit it, then run `senden check`."]
        lines += [f"# Note: {_one_line(note)}" for note in self.notes]
        for section in ("log", "columns", "budget"):
            guesses = [one for one in self.guesses if _SECTIONS.get(one.key, "log") == section]
            lines += ["", f"[{section}]"] if guesses or section != "budget" else []
            for guess in guesses:
                lines += [f"# {_one_line(guess.reason)}", f"{guess.key} = {_toml(guess.value)}"]
            if section == "log":
                lines += [line for key, line in _OPTIONAL.items() if key not in self.chosen]
                lines += [line for platform in self.platforms for line in _platform_lines(platform)]
        if self.left_out:
            lines += ["", "# Columns left out:"]
            lines += [f"#   {_one_line(f'{name}: {why}')}" for name, why in self.left_out.items()]
        given = {key: getattr(formats, key) for key in formats.__struct_fields__}
        lines += ["", "[formats]", "# Needed only where a file can be read in two ways."]
        lines += [f"{key} = {_toml(value)}" for key, value in given.items() if value]
        examples = {"date_order": "dmy", "decimal": ",", "encoding": "cp932"}
        lines += [f'# {key} = "{value}"' for key, value in examples.items() if not given[key]]
        return "\n".join(lines) + "\n"


def _platform_lines(platform: Mapping[str, Value]) -> Iterator[str]:
    yield from ("", "[[log.platform]]")
    for key, value in platform.items():
        if key == "columns" and isinstance(value, Mapping):
            yield from (f"columns.{_toml(name)} = {_toml(own)}" for name, own in value.items())
        else:
            yield f"{key} = {_toml(value)}"


def _toml(value: Value) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(one)}" for key, one in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _one_line(text: str) -> str:
    """A header may hold line breaks, which would end a comment."""
    return "".join(letter if letter.isprintable() else " " for letter in text)

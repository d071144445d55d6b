"""From a look at a log to a project file."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from senden._support.errors import InputError
from senden.onboarding.account_columns import set_account_columns, set_ids_and_names
from senden.onboarding.actions import set_actions
from senden.onboarding.budget_columns import set_budget_level
from senden.onboarding.features import guess_features
from senden.onboarding.guesses import Guess, GuessedSettings, LeftOut, NamedColumns
from senden.onboarding.outcomes import guess_outcome
from senden.onboarding.platforms import recognise
from senden.onboarding.reports import guess_report
from senden.onboarding.sample import TableSample
from senden.onboarding.several_platforms import by_platform, merged
from senden.settings import Formats, Settings
from senden.settings.load import parse_project_text
from senden.tables import Kind, Source, Table, casefolded, open_table

_KINDS: Mapping[str, Kind] = {
    "time": "time",
    "converted_at": "time",
    "converted": "flag",
    "trials": "number",
    "conversions": "number",
    "cost": "number",
    "value": "number",
}


@dataclass(frozen=True, repr=False)
class Proposal:
    """Guessed settings, with the reason for each guess and for each column left out."""

    settings: Settings
    text: str
    """The same settings as a commented project file."""
    platform: str | None
    guesses: Sequence[Guess]
    left_out: Sequence[LeftOut]
    notes: Sequence[str]

    def __repr__(self) -> str:
        return self.text


def propose(
    log: Source,
    project: str | Path | None = None,
    *,
    time: str | None = None,
    outcome: str | None = None,
    trials: str | None = None,
    cost: str | None = None,
    value: str | None = None,
    timezone: str | None = None,
    formats: Formats | None = None,
) -> Proposal:
    """Guess the settings for a file, folder, glob or frame; name a column to overrule a guess.

    Parameters
    ----------
    log
        A path (file, folder, glob or URL), a Polars or pandas frame, or a list of dictionaries.
    project
        Where to write the project file, which must not exist yet. None writes nothing.
    time
        The column of click times or report dates.
    outcome
        The column of conversion times, 0/1 flags or conversion counts.
    trials
        The column of click counts, where each row sums many.
    cost, value
        The columns of spend and of conversion value (or ROAS), or "none" to go without.
    timezone
        The IANA zone of times that carry none, such as "Asia/Tokyo".
    formats
        The date order, decimal mark and encoding, where the file allows two readings.

    Examples
    --------
    >>> from senden import propose
    >>> rows = [{"ad": "A", "clicks": 40, "orders": 2}, {"ad": "B", "clicks": 55, "orders": 0}]
    >>> propose(rows).settings.log.conversions
    'orders'
    """
    formats = formats or Formats()
    target = None if project is None else Path(project)
    if target and os.path.lexists(target):
        raise InputError(f"{target} exists already. Edit it, or name another with --project.")
    table = open_table(log, formats)
    named = time, outcome, trials, cost, value
    table.require([name for name in named if name and name != "none"])
    tables = by_platform(table, formats)
    guesses = {name: guess_table(one, named, timezone) for name, one in tables.items()}
    if any(one.column("trials") for one in guesses.values()):
        guessed = merged(guesses, tables)
    else:
        guessed = guess_table(table, named, timezone)
    if isinstance(log, str | os.PathLike):
        why = "A file, folder or glob."
        if guessed.column("trials"):
            why += " In a folder of downloads, a later one replaces the dates it covers."
        guessed.set("path", _relative(os.fspath(log), target), why)
    proposal = proposal_of(guessed, table, formats)
    if target:
        _create(target, proposal.text)
    return proposal


def proposal_of(guessed: GuessedSettings, table: Table, formats: Formats) -> Proposal:
    encodings = {part.block.origin.encoding for part in table.parts} - {None, "utf-8", "utf-16"}
    if encodings and not formats.encoding:
        read_as = " and ".join(sorted(map(str, encodings)))
        guessed.notes.append(f"Read as {read_as}. If names look garbled, set [formats] encoding.")
    text = guessed.toml(formats)
    settings = parse_project_text(text, "the guessed settings")
    left_out = [LeftOut(*item) for item in guessed.left_out.items()]
    return Proposal(settings, text, guessed.platform, guessed.guesses, left_out, guessed.notes)


def guess_table(
    table: Table, named: Sequence[str | None], timezone: str | None, counted: Sequence[str] = ()
) -> GuessedSettings:
    """`named` are the user's time, outcome, trials, cost and value, where this table has them, and
    `counted` the actions that the user takes for conversions."""
    time, outcome, trials, cost, value = named
    choices = NamedColumns(
        *(_spelled(table, name) for name in (time, outcome, trials)),
        *("" if name == "none" else _spelled(table, name) for name in (cost, value)),
    )
    sample = TableSample(table)
    if not sample.rows:
        raise InputError(f"{table.name} has no data rows.")
    platform = recognise(table.columns)
    guessed = guess_report(platform, sample, choices) if platform else None
    if guessed is None:
        guessed = guess_outcome(sample, choices)
        set_account_columns(guessed, sample)
        guess_features(guessed, sample)
    set_actions(guessed, table, counted)
    set_ids_and_names(guessed, sample)
    set_budget_level(guessed, sample, platform)
    for key, kind in _KINDS.items():  # better to learn of a bad cell now than in the first run
        if column := guessed.column(key):
            sample.read(column, kind)
    _set_timezone(guessed, sample, timezone)
    return guessed


def _spelled(table: Table, name: str | None) -> str | None:
    """A column that the user named, as the table spells it."""
    if name is None or name in table.columns:
        return name
    return next((one for one in table.columns if casefolded(one) == casefolded(name)), None)


def _set_timezone(guessed: GuessedSettings, sample: TableSample, given: str | None) -> None:
    time = guessed.column("time")
    if given:
        guessed.set("timezone", given, "As you asked.")
    elif not time or guessed.column("timezone"):
        return
    elif (own := getattr(sample.schema[time], "time_zone", None)) not in (None, "UTC"):
        guessed.set("timezone", own, f"The zone of {time!r}.")
    elif re.search("[ぁ-ヿ]", "".join(sample.columns)):
        guessed.set("timezone", "Asia/Tokyo", "Because the headers are Japanese.")
    elif re.search("[가-힣]", "".join(sample.columns)):
        guessed.set("timezone", "Asia/Seoul", "Because the headers are Korean.")
    else:
        why = 'For times with no zone, and for days and hours. Set yours, as "Europe/Paris".'
        guessed.set("timezone", "UTC", why)


def _relative(log: str, project: Path | None) -> str:
    """Relative to the project file, so that their folder can move, unless it lies far away."""
    if "://" in log or project is None:
        return log
    path, folder = Path(log).expanduser(), project.parent.resolve()
    whole = path.parent.resolve() / path.name
    if path.is_absolute() and not whole.is_relative_to(folder):
        return path.as_posix()
    return Path(os.path.relpath(whole, folder)).as_posix()


def _create(path: Path, text: str) -> None:
    try:
        data = text.encode()
        with path.open("xb") as file:
            file.write(data)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "the log's path is not valid text")
        raise InputError(f"{path} cannot be written: {cause}.") from None

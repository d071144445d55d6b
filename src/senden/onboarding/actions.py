"""Which action is the conversion, in a report that has a row for each kind of action."""

from collections.abc import Sequence

from senden.data.events.once.actions import action_column, nearest_to_sale
from senden.data.events.once.rows import ReportColumns, ReportRows, as_written
from senden.onboarding.guesses import GuessedSettings
from senden.tables import Table

_FEATURES = ("hierarchy", "attributes", "context", "categorical", "text")


def set_actions(guessed: GuessedSettings, table: Table, counted: Sequence[str]) -> None:
    """Sets the `counted` actions, or else the nearest to a sale. Notes all that there are."""
    trials, conversions = guessed.column("trials"), guessed.column("conversions")
    if not (trials and conversions):
        return
    listed = {key: guessed.chosen[key] for key in _FEATURES if key in guessed.chosen}
    features = tuple(name for guess in listed.values() for name in guess.names)
    figures = guessed.column("time"), trials, conversions, guessed.column("cost"), None
    first = Table(table.name, table.columns, table.parts[:1])
    rows = ReportRows.of(first, ReportColumns(*figures, (), features, None))
    if not (column := action_column(rows)):
        return
    why = "Clicks and spend are repeated on each action's row."
    if not counted and (nearest := nearest_to_sale(rows, column)):
        counted, why = nearest.counted, f"{why} This action is nearest to a sale."
    if counted:  # where no action is a sale, reading the report asks which is meant
        guessed.set("actions", {"column": column, "counted": list(counted)}, why)
        guessed.left_out.pop(column, None)
        for key, guess in listed.items():
            del guessed.chosen[key]
            guessed.set(key, [name for name in guess.names if name != column], guess.reason)
    guessed.actions = as_written(first, column).drop_nulls().unique().sort().to_list()

"""A project's log and settings at one time, and whether a model still agrees with them."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from hashlib import blake2b

import msgspec
from msgspec import structs

from senden._support.errors import InputError
from senden.data.events.clock import DAY, Moment, microseconds
from senden.data.events.log import Log
from senden.model import Model
from senden.operations.monitoring import words
from senden.operations.monitoring.check import check, same_totals, unchecked
from senden.operations.monitoring.results import HealthReport
from senden.rates.update.run import as_fitted
from senden.settings import ColumnSettings, Settings
from senden.tables import parse_moment

_SLACK_DAYS = 0.1
"""A daily job must not miss its turn because today's log ends a little earlier."""
_MEANING = "time", "window", "timezone", "converted_at", "converted", "trials", "conversions"


class Situation:
    def __init__(
        self, settings: Settings, as_of: Moment | None, read: Callable[[Settings], Log]
    ) -> None:
        self.settings, self.as_of, self._read = settings, as_of, read
        self._logs: dict[ColumnSettings, Log] = {}

    @property
    def log(self) -> Log:
        """With the project file's columns."""
        return self._with(self.settings.columns)

    def _with(self, columns: ColumnSettings) -> Log:
        if columns not in self._logs:
            self._logs[columns] = self._read(structs.replace(self.settings, columns=columns))
        return self._logs[columns]

    def log_for(self, model: Model) -> Log | None:
        """With the model's columns. None if the project file has made the model meaningless."""
        scorer, log = model.scorer, self.log
        if _meaning(self.settings) != _meaning(scorer.settings):
            return None
        columns = scorer.settings.columns
        labels = tuple(name for name in columns.features if name not in scorer.encoder.bins)
        same = structs.replace(self.settings.columns, trusted=columns.trusted) == columns
        if same and all(log.schema.kinds[name] == "label" for name in labels):
            return log
        try:
            return self._with(structs.replace(columns, categorical=labels))
        except InputError:  # a column has left both the log and the project file
            return None

    @cached_property
    def digest(self) -> str:
        account, clock = self.log.account, self.log.clock
        totals = clock.as_of, account.rows, account.trials, account.conversions
        content = msgspec.json.encode([totals, self.settings])
        return blake2b(content, digest_size=8).hexdigest()

    @property
    def moment(self) -> datetime | None:
        return self.log.clock.moment if self.log.clock.timed else None

    def findings(self, model: Model) -> HealthReport:
        now = self._now(model)
        if (log := self.log_for(model)) is None:
            note = "The project file has changed too much for the model to be checked against it."
            health = unchecked(model, self.log, note)
        else:
            health = check(model, log, self.settings.monitor, now)
        return replace(health, due=self._due(model))

    def _now(self, model: Model) -> int:
        clock, trained = self.log.clock, model.as_of
        if self.as_of is None:
            return microseconds(datetime.now(UTC))
        now = microseconds(parse_moment(self.as_of, clock.timezone, "--as-of"))
        if trained and now < model.scorer.clock.as_of:
            raise InputError(
                f"--as-of is before the current model's as-of time, {trained:%Y-%m-%d %H:%M %Z}. "
                "Give a later time, or first run `senden train --as-of` with an earlier one."
            )
        return now

    def _due(self, model: Model) -> str | None:
        scorer, clock = model.scorer, self.log.clock
        if as_fitted(self.settings) != as_fitted(scorer.settings):
            return "The project file has changed."
        behind, report = (clock.as_of - scorer.clock.as_of) / DAY, scorer.log.trials is not None
        every = self.settings.monitor.schedule_days(report)
        if behind > 0 and behind >= every - min(_SLACK_DAYS, every / 10):
            return f"The log is {words.days(behind)} ahead of the model."
        if behind == 0 and (report or not clock.timed) and not same_totals(self.log, model):
            return "The log's figures have changed."
        return None


def _meaning(settings: Settings) -> list[object]:
    """The settings that say what a rate is."""
    assert settings.log is not None
    return [settings.log.events is None, *(getattr(settings.log, name) for name in _MEANING)]

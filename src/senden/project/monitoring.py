"""Monitoring, unattended runs and versions."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from senden._support.errors import InputError
from senden._support.progress import Progress, silent
from senden.project.workspace import Workspace

if TYPE_CHECKING:
    from senden.data.events.clock import Moment
    from senden.data.features.dataset import Dataset
    from senden.model import Model
    from senden.operations.monitoring import results
    from senden.operations.monitoring.journal import Journal
    from senden.operations.monitoring.situation import Situation
    from senden.operations.store import Version
    from senden.settings import Settings


class Monitoring(Workspace):
    def monitor(
        self, as_of: Moment | None = None, progress: Progress = silent
    ) -> results.HealthReport:
        """Check the current model against what the log has gained since its training.

        Parameters
        ----------
        as_of
            Ignore everything at or after this time: a date, a datetime, or ISO text. By default,
            the end of the log.
        progress
            Called with the name of each step and the share of the work that is done.

        Examples
        --------
        >>> project.monitor().version == project.model().version
        True
        """
        progress("Checking the current model", 0.0)
        model, situation = self.model(), self._situation(as_of)
        from senden.operations.monitoring.run import checked

        return checked(situation, self._journal, model)[0]

    def run(
        self,
        as_of: Moment | None = None,
        force: bool = False,
        accept: bool = False,
        progress: Progress = silent,
    ) -> results.RunDecision:
        """Monitor, retrain if due, and promote the new model only if it holds up.

        Parameters
        ----------
        as_of
            Ignore everything at or after this time: a date, a datetime, or ISO text. By default,
            the end of the log.
        force
            Retrain even if nothing calls for it.
        accept
            Take what looks like broken data as the new normal.
        progress
            Called with the name of each step and the share of the work that is done.

        Examples
        --------
        >>> decision = project.run()
        >>> project.history()[-1].reason == decision.reason
        True
        """
        from senden.operations.monitoring.results import RunDecision

        with self._journal.alone():
            version = None

            def adopt(model: Model, data: Dataset) -> Model:
                return self.store.add(model, data, version) if self.state else self.adopt(model)

            try:
                version = self.store.current_version() if self.state else None
                current = self.model() if version or self._held else None
                progress("Reading the log", 0.0)
                situation = self._situation(as_of)
                from senden.operations.monitoring.run import Run

                run = Run(situation, self._journal, adopt, progress)
                return self._journal.record(run.decide(current, force, accept))
            except Exception as error:
                self._journal.record(RunDecision.now("failed", str(error), version))
                raise

    def models(self) -> tuple[Version, ...]:
        """The stored versions, oldest first."""
        return self.store.versions()

    def rollback(self, version: int | None = None) -> Version:
        """Make an earlier model current.

        Parameters
        ----------
        version
            A number that `models` lists. By default, the last undamaged model that was current
            before this one.

        Examples
        --------
        >>> first = project.models()[0].version
        >>> project.rollback(first).current
        True
        """
        from senden.operations.monitoring.results import RunDecision

        previous = next((stored for stored in self.models() if stored.current), None)
        chosen = self.store.rollback(version)
        decision = RunDecision.now("rolled back", "It was asked for.", chosen.version)
        decision = (
            replace(decision, previous=previous.version, as_of=previous.as_of)
            if previous
            else decision
        )
        situation = next((entry.situation for entry in self.history()[::-1] if entry.situation), "")
        self._journal.record(replace(decision, situation=situation))
        return chosen

    def health(self) -> results.HealthReport | None:
        """What the latest `monitor` or `run` found. The log is not read."""
        return self._journal.health()

    def history(self) -> tuple[results.RunDecision, ...]:
        """What `run` and `rollback` decided, oldest first."""
        return tuple(self._journal.decisions())

    def cautions(self, model: Model | None = None) -> tuple[str, ...]:
        """What advice from a model must say first: that the data is broken, or a run has failed.

        They come from the latest `monitor` or `run`. The log is not read.

        Parameters
        ----------
        model
            By default, the current one.

        Examples
        --------
        >>> all(caution.endswith(".") for caution in project.cautions())
        True
        """
        model = model or self.model()
        return self._journal.cautions(model.version, model.account.conversions)

    def _caution_on_spend(self, model: Model) -> str:
        """Budgets and shares start from the last day's spend, so one unread download dates them."""
        if cautions := self.cautions(model):
            return " ".join(cautions)
        if unread := self._unread_download(model):
            return f"{unread.name} is newer than the model. Retrain before following this advice."
        return ""

    def _unread_download(self, model: Model) -> Path | None:
        """The last report saved since the current model was trained, or `run` chose to keep it."""
        log = self.settings.log
        if not (self.state and self.source is None and log and log.conversions and model.version):
            return None
        from senden.project.report_files import LogFiles

        with suppress(OSError):  # a file that is moved meanwhile
            if model.version == self.store.current_version():
                read = max(self.store.path(model.version).stat().st_mtime, self._journal.last_run())
                return LogFiles(self.root, log).last_saved_after(read)
        return None

    @cached_property
    def _journal(self) -> Journal:
        from senden.operations.monitoring.journal import Journal

        return Journal(self.state)

    def _situation(self, as_of: Moment | None) -> Situation:
        """The log is read while the checks are imported. Its error is kept for them to record."""
        from senden._support.threads import importing
        from senden.data.events.log import Log, read_log
        from senden.tables import parse_moment

        if as_of is not None:  # a mistyped time is no fault of the log's
            parse_moment(as_of, "UTC", "--as-of")
        with importing("senden._support.jit", "senden.operations.monitoring.run"):
            try:
                own: Log | InputError = read_log(self.settings, self.sources, as_of)
            except InputError as error:
                own = error
        from senden.operations.monitoring.situation import Situation

        def read(chosen: Settings) -> Log:
            log = own if chosen == self.settings else read_log(chosen, self.sources, as_of)
            if isinstance(log, InputError):
                raise log
            return log

        return Situation(self.settings, as_of, read)

"""What `monitor` and `run` recorded: the latest check, and the history of decisions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from senden.operations.monitoring.results import HealthReport, RunDecision
from senden.operations.store.records import Damaged, read_record, sole_writer, write_record
from senden.stored_format import HEALTH, RUN_DECISION

MOST_DECISIONS = 1000
_WAIT_SECONDS = 6 * 3600
_HISTORY = "history.json"


class Journal:
    """Without a folder, it lasts as long as the project object."""

    def __init__(self, state: Path | None) -> None:
        self._folder = state / "health" if state else None
        self._health: HealthReport | None = None
        self._decisions: list[RunDecision] = []

    def health(self) -> HealthReport | None:
        if self._folder:
            with suppress(Damaged):
                return read_record(self._folder / "check.json", HealthReport, HEALTH)
        return self._health

    def note(self, health: HealthReport) -> HealthReport:
        health = replace(health, at=datetime.now(UTC).replace(microsecond=0))
        if self._folder is None:
            self._health = health
            return health
        with sole_writer(self._folder):
            write_record(self._folder / "check.json", health, HEALTH)
        return health

    def decisions(self) -> list[RunDecision]:
        """Oldest first."""
        if self._folder:
            with suppress(Damaged):
                return read_record(self._folder / _HISTORY, list[RunDecision], RUN_DECISION) or []
        return list(self._decisions)

    def last_run(self) -> float:
        """The POSIX time of the last decision, repeated ones included; 0 if there was none."""
        path = self._folder and self._folder / _HISTORY
        return path.stat().st_mtime if path and path.exists() else 0.0

    def accepted(self) -> tuple[str, ...]:
        """The user's word lasts for as long as its alert keeps coming, or until a rollback."""
        decided = (entry for entry in reversed(self.decisions()) if entry.outcome != "failed")
        return next((entry.accepted for entry in decided), ())

    def cautions(self, version: int | None, conversions: float) -> tuple[str, ...]:
        """For the model of this version, whose log had so many conversions."""
        health, last = self.health(), self.decisions()[-1:]
        alerts = [a for a in health.alerts if a.spoils_advice] if health else []
        if health and (version or 0) > (health.version or 0):
            # Training by hand repairs nothing: only other figures show that the data has changed.
            same = health.conversions == conversions
            alerts = [a for a in alerts if same and not a.check.startswith("broken")]
        found = [f"{alert.verdict} Repair that before following this advice." for alert in alerts]
        for run in last:
            told = any(alert.evidence == run.reason for alert in alerts)
            if run.outcome == "failed" and run.version == version and not told:
                found.append(f"The run of {run.at:%Y-%m-%d} failed, so this advice may be old.")
        return tuple(found)

    def record(self, decision: RunDecision) -> RunDecision:
        if self._folder is None:
            self._decisions = _extended(self._decisions, decision)
            return decision
        path = self._folder / _HISTORY
        with sole_writer(self._folder):
            try:
                earlier = read_record(path, list[RunDecision], RUN_DECISION) or []
            except Damaged:
                earlier, aside = [], path.replace(path.with_suffix(".damaged"))
                reason = f"{decision.reason} The earlier history was damaged, and is in {aside}."
                decision = replace(decision, reason=reason)
            write_record(path, _extended(earlier, decision), RUN_DECISION)
        return decision

    @contextmanager
    def alone(self) -> Iterator[None]:
        """A second run waits for the first. The system frees the lock of one that is killed."""
        from filelock import FileLock

        if self._folder is None:
            yield
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "run.lock", timeout=_WAIT_SECONDS):
            yield


def _extended(history: list[RunDecision], decision: RunDecision) -> list[RunDecision]:
    """A run that only repeats the last one adds nothing."""

    def gist(entry: RunDecision) -> tuple[object, ...]:
        keys = [alert.key for alert in entry.alerts]
        return entry.outcome, entry.reason, entry.version, entry.situation, entry.accepted, keys

    if history and gist(history[-1]) == gist(decision):
        return history
    return [*history, decision][-MOST_DECISIONS:]

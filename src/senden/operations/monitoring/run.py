"""The unattended run: check, retrain if that is due and safe, and promote only what holds up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from senden._support.errors import InputError
from senden._support.progress import Progress
from senden.data.features.dataset import Dataset
from senden.data.features.encoding import encode_log
from senden.model import Model
from senden.operations.monitoring.champion_challenger import against_constant, against_current
from senden.operations.monitoring.check import concluded
from senden.operations.monitoring.feed import retyped
from senden.operations.monitoring.journal import Journal
from senden.operations.monitoring.results import (
    WHOLE,
    Alert,
    Comparison,
    HealthReport,
    Outcome,
    RunDecision,
)
from senden.operations.monitoring.situation import Situation
from senden.operations.monitoring.words import AGAIN
from senden.operations.store import Superseded
from senden.rates.training.pipeline import train


@dataclass(frozen=True)
class Run:
    situation: Situation
    journal: Journal
    adopt: Callable[[Model, Dataset], Model]
    progress: Progress

    def decide(self, current: Model | None, force: bool, accept: bool) -> RunDecision:
        situation = self.situation
        try:
            made = self._next(current, force, accept) if current else self._first()
        except Superseded:
            made = RunDecision.now(
                "kept", "Another command changed the model during this run.", None
            )
        return replace(made, as_of=situation.moment, situation=situation.digest)

    def _first(self) -> RunDecision:
        data = encode_log(self.situation.log, self.situation.settings)
        model = self.adopt(Model.of(train(data, progress=self.progress)), data)
        health = self.journal.note(concluded(_late(self.situation.findings(model)), ()))
        made = RunDecision.now("trained", "There was no model yet.", model.version)
        return replace(made, previous=None, alerts=health.alerts, retrained=True, promoted=True)

    def _next(self, current: Model, force: bool, accept: bool) -> RunDecision:
        self.progress("Checking the current model", 0.15)
        history = self.journal.decisions()
        health, accepted = checked(self.situation, self.journal, current, force or accept, accept)

        def made(outcome: Outcome, reason: str) -> RunDecision:
            plain = RunDecision.now(outcome, reason, current.version)
            return replace(plain, alerts=health.alerts, accepted=accepted)

        trigger = next((a.verdict for a in health.alerts if a.action == "retrain"), None)
        asked = "Retraining was asked for." if force or accept else None
        renewed = bool(accept and accepted)
        cause = "The user accepted a new normal." if renewed else trigger or health.due or asked
        if health.broken:
            return made("held", f"{health.broken[0].verdict} Nothing is learned from broken data.")
        if cause is None:
            return made("kept", "Nothing calls for retraining.")
        insisted = force or accept or health.model_is_broken
        if not insisted and (repeat := self._repeat(history, current)):
            return made("kept", repeat)
        judged = not renewed and not health.model_is_broken
        model, data, comparison = self._retrain(current, judged)
        result = replace(made("rejected", cause), retrained=True, comparison=comparison)
        if model is None:
            return replace(result, reason=f"{cause} The new model predicted worse.")
        version = self.adopt(model, data).version
        self.journal.note(replace(health, successor=version))
        how = "held up" if comparison else "was taken without a comparison"
        reason = f"{cause} The new model {how}."
        return replace(result, outcome="promoted", reason=reason, version=version, promoted=True)

    def _repeat(self, history: Sequence[RunDecision], current: Model) -> str | None:
        """Why training now would only redo or undo an earlier decision."""
        now = self.situation.moment
        for earlier in takewhile(lambda entry: entry.version == current.version, history[::-1]):
            same = earlier.situation == self.situation.digest
            if same and earlier.retrained:
                return "A model has already been trained on this same log."
            seen = same or (now and earlier.as_of and now <= earlier.as_of)
            if earlier.outcome == "rolled back" and seen:
                return "The log has nothing newer than the model that was rolled back."
        return None

    def _retrain(
        self, current: Model, judged: bool
    ) -> tuple[Model | None, Dataset, Comparison | None]:
        """The final model is None if it, or its first fit, lost the comparison."""
        situation, comparison = self.situation, None
        data = encode_log(situation.log, situation.settings)
        choices = current.update_state.asked if current.update_state else ("auto", "auto")
        leeway = situation.settings.monitor.tolerance
        theirs = situation.log_for(current)
        if judged and theirs and not retyped(theirs, current):
            self.progress("Comparing a new model with the current one", 0.2)
            comparison = against_current(data, (situation.log, theirs), current, choices, leeway)
            if comparison and not comparison.holds_up:
                return None, data, comparison
        model = Model.of(train(data, *choices, self.progress))
        if judged and comparison is None:
            comparison = against_constant(model, leeway)
        return (model if comparison is None or comparison.holds_up else None), data, comparison


def checked(
    situation: Situation,
    journal: Journal,
    model: Model,
    insisted: bool = False,
    accept: bool = False,
) -> tuple[HealthReport, tuple[str, ...]]:
    """The check, which is noted even if the log cannot be read, and the keys of accepted alerts."""
    try:
        digest = situation.digest
    except InputError as error:
        alert = Alert("unreadable log", "keep", "The log cannot be read.", str(error), WHOLE, AGAIN)
        journal.note(HealthReport((alert,), False, model.version, model.as_of, None))
        raise
    found = situation.findings(model)
    # An old log that has changed since the last run is only late, as downloads are.
    last = next((run.situation for run in reversed(journal.decisions()) if run.situation), None)
    changed = last != digest if last else bool(found.due and model.scorer.log.trials)
    if situation.as_of is None and (insisted or changed):
        found = _late(found)
    keys = {alert.key for alert in found.broken if alert.check != "stalled log"}
    accepted = keys if accept else keys & {*journal.accepted()}
    return journal.note(concluded(found, accepted)), tuple(sorted(accepted))


def _late(health: HealthReport) -> HealthReport:
    """A log seen from its own end is sound to learn from, however long ago that was."""
    old = "The log is not up to date."
    alerts = (
        replace(alert, action="look", verdict=old) if alert.check == "stalled log" else alert
        for alert in health.alerts
    )
    return replace(health, alerts=tuple(alerts))

"""`senden monitor`, `run`, `models` and `rollback`."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from senden._support.atomic_write import write_atomically
from senden._support.errors import InputError
from senden.cli.common import (
    PROJECT_FILE,
    AsOfOption,
    Commands,
    Flag,
    JsonOption,
    ProjectOption,
    emit,
    figure,
    open_project,
    printable,
    progress_bar,
    text_table,
)
from senden.cli.train import ClusterOption

if TYPE_CHECKING:
    from datetime import datetime

    from senden.budgets.plan import BudgetPlan
    from senden.model import Model
    from senden.operations.monitoring.results import Alert, HealthReport, RunDecision
    from senden.operations.store import Version
    from senden.project import Project

FailOption = Annotated[bool, Parameter(negative="", help="Exit with code 1 if there is an alert.")]
_LABELS = {"keep": "BROKEN DATA", "retrain": "CHANGE", "look": "NOTICE"}


def monitor(
    *,
    as_of: AsOfOption = None,
    cluster: ClusterOption = None,
    fail_on_alert: FailOption = False,
    project: ProjectOption = PROJECT_FILE,
    json: JsonOption = False,
) -> None:
    """Look for drift and broken data since the current model's training."""
    opened = open_project(project)
    with opened.cluster(cluster), progress_bar() as progress:
        health = opened.monitor(as_of, progress)
    emit(health, _health_lines(health), json)
    if fail_on_alert and health.alerts:
        sys.exit(1)


def run(
    *,
    as_of: AsOfOption = None,
    cluster: ClusterOption = None,
    force: Flag = False,
    accept: Flag = False,
    fail_on_alert: FailOption = False,
    project: ProjectOption = PROJECT_FILE,
    json: JsonOption = False,
) -> None:
    """Monitor, retrain if due, promote a model that holds up, plan budgets, and write report.html.

    Parameters
    ----------
    force
        Retrain even if nothing calls for it. Broken data and the comparison still count.
    accept
        Take what looks like broken data, such as a dead tag, as the new normal, and retrain on it.
    """
    from senden.report import report_html

    opened = open_project(project)
    with opened.cluster(cluster), progress_bar() as progress:
        made = opened.run(as_of, force, accept, progress)
    report = opened.root / "report.html"
    try:
        plan, said = _budgets(opened, model := opened.model())
        write_atomically(report, report_html(opened, model=model, plan=plan).encode())
    except Exception:
        print(printable("\n".join(_decision_lines(made))), file=sys.stderr)
        raise
    lines = [*said, *_decision_lines(made), f"Wrote {report}."]
    budgets = plan and {"plan": plan.number, "first_day": plan.first_day, **vars(plan.totals)}
    emit({**vars(made), "budgets": budgets, "report": report}, lines, json)
    if fail_on_alert and (made.alerts or made.outcome == "rejected"):
        sys.exit(1)


def _budgets(project: Project, model: Model) -> tuple[BudgetPlan | None, list[str]]:
    """Records the plan that the report shows. A refusal does not fail the run."""
    from senden.budgets.words import headline
    from senden.operations.budget_rows import has_budgets

    if not has_budgets(model):
        undated = ["Budgets need a report with a row for each day, and this one has no dates.", ""]
        return None, undated if model.scorer.log.cost else []
    try:
        plan = project.budget(model=model)
    except InputError as error:
        return None, [f"No plan of budgets can be made. {error}", ""]
    said = [*plan.notes[: plan.cautioned], *headline(plan)]
    said += [f"Recorded as plan {plan.number}. `senden budget` lists each budget.", ""]
    return plan, said


def models(*, project: ProjectOption = PROJECT_FILE, json: JsonOption = False) -> None:
    """List the stored versions of the model."""
    versions = open_project(project).models()
    current = next((stored.version for stored in versions if stored.current), None)
    emit({"current": current, "versions": versions}, _version_lines(versions), json)


def rollback(
    version: int | None = None, *, project: ProjectOption = PROJECT_FILE, json: JsonOption = False
) -> None:
    """Go back to an earlier model.

    Parameters
    ----------
    version
        As `senden models` lists it. By default, the last whole model that was current before.
    """
    chosen = open_project(project).rollback(version)
    when = f", as of {_time(chosen.as_of)}" if chosen.as_of else ""
    emit(chosen, [f"Model {chosen.version} is current{when}."], json)


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else "-"


def _alert_lines(alerts: Sequence[Alert]) -> Iterator[str]:
    from senden.operations.monitoring.results import WHOLE

    for alert in alerts:
        label = "BROKEN MODEL" if alert.check == "broken model" else _LABELS[alert.action]
        yield f"\n{label}: {alert.verdict}\n  {alert.evidence}"
        if alert.segment != WHOLE and alert.segment not in alert.verdict:
            yield f"  Most responsible: {alert.segment}"
        yield f"  Next: {alert.next_step}"


def _health_lines(health: HealthReport) -> Iterator[str]:
    times = f", trained as of {_time(health.trained_as_of)}, checked as of {_time(health.as_of)}"
    yield f"Model {health.version}{times if health.as_of else ''}."
    if health.new_trials:
        yield (
            f"{health.new_trials:,.0f} new trials have {health.observed:,.0f} conversions, "
            f"of {health.expected:,.0f} expected by now."
        )
    if health.scores:
        shifts = (*health.inputs, health.scores)
        rows = [(s.column, f"{s.psi:.3f}", str(s.days), s.status) for s in shifts]
        yield from ["", *text_table(["Column", "PSI", "Days", "Status"], rows)]
    if weeks := [week for week in health.weeks if not week.fitted][-8:]:
        header = ["Week from", "Observed", "Expected", "PR-AUC", "Base rate", "Mature"]
        cells = [
            (
                str(week.start),
                *(f"{count:,.0f}" for count in (week.observed, week.expected)),
                *(figure(share, ".3f") for share in (week.pr_auc, week.base_rate)),
                "yes" if week.mature else "not yet",
            )
            for week in weeks
        ]
        yield from ["", *text_table(header, cells)]
    yield from health.notes
    yield from _alert_lines(health.alerts)
    step = " `senden run` will retrain." if health.due and not health.broken else ""
    yield f"\n{health.summary}{step}"


def _decision_lines(made: RunDecision) -> Iterator[str]:
    yield f"{made.headline} {made.reason}"
    if made.comparison:
        yield made.comparison.summary
    yield from _alert_lines(made.alerts)
    if made.alerts:
        yield ""


def _version_lines(versions: Sequence[Version]) -> Iterator[str]:
    if not versions:
        yield "There is no model yet. Run `senden train` first."
        return
    header = ["Version", "As of", "Model", "Delay", "Rows", "Log loss", "PR-AUC", "Data"]
    rows = [
        (
            f"{stored.version}{' current' * stored.current}{' unusable' * bool(stored.problem)}",
            _time(stored.as_of),
            stored.model or "-",
            stored.delay or "-",
            figure(stored.rows, ","),
            figure(stored.metrics.log_loss if stored.metrics else None, ".5f"),
            figure(stored.metrics.pr_auc if stored.metrics else None, ".4f"),
            stored.fingerprint or "-",
        )
        for stored in versions
    ]
    yield from text_table(header, rows)
    for stored in versions:
        if stored.converged is False:
            yield f"The fit of model {stored.version} did not converge."
    yield from (stored.problem for stored in versions if stored.problem)


COMMANDS: Commands = (monitor, run, models, rollback)

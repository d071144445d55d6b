"""The report: every part's sections on one page."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from senden._support.atomic_write import write_atomically
from senden._support.errors import InputError

if TYPE_CHECKING:
    from senden.budgets.plan import BudgetPlan
    from senden.model import Model
    from senden.project import Project
    from senden.report.page import ReportSection


def report_html(
    project: Project,
    title: str | None = None,
    *,
    model: Model | None = None,
    plan: BudgetPlan | None = None,
) -> str:
    """The report as text: a section for each part of `project` that has something to show.

    A caller that already has the current model, or its plan of budgets, may pass them.
    """
    from senden.report.page import page

    sections: list[ReportSection] = []
    about = []
    station = _station_sections(project)
    if project.settings.log or not station:
        try:
            model = model or project.model()
        except InputError:
            if not station or project.store.current_version() is not None:
                raise
        else:
            sections = _advertising_sections(project, model, plan)
            about += [f"Model {model.version}"] if model.version else []
            about += [f"as of {model.as_of:%d %B %Y, %H:%M %Z}"] if model.as_of else []
    return page(title or project.root.name, ", ".join(about), sections + station)


def _advertising_sections(
    project: Project, model: Model, plan: BudgetPlan | None
) -> list[ReportSection]:
    from senden.report import ads, backtest, conversion, health, level, nowcast

    return [
        *ads.sections(project, model, plan),
        *health.sections(project, model),
        *level.sections(model),
        *nowcast.sections(model),
        *conversion.sections(model),
        *backtest.sections(project),
    ]


def _station_sections(project: Project) -> list[ReportSection]:
    if project.settings.tv is None:
        return []
    from senden.report import tv

    found = tv.sections(project.tv)
    if not found and project.settings.log is None:
        raise InputError("There is nothing to report yet. Run `senden tv learn` first.")
    return found


def write_report(project: Project, path: str | Path, title: str | None = None) -> None:
    """Writes the report as one HTML file that needs no network.

    `path` ends in .html or .htm, in a folder that exists. `title` is by default the name of the
    project's folder.
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report is a web page, so end its name with .html.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist.")
    write_atomically(path, report_html(project, title).encode())

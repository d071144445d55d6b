"""The Budgets page. Its address holds the choices that its plan was made with, so that Back shows
an earlier plan. Its forms hold the plan's digest too, so that no file is ever of another plan."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import wraps
from hashlib import sha256
from typing import Any

import msgspec

from senden._support.errors import InputError
from senden.budgets import platform_rules
from senden.budgets.bulk import BulkFiles
from senden.budgets.plan import BudgetPlan
from senden.operations.budget_rows import BudgetRows, has_budgets
from senden.project import Project
from senden.project.report_files import safe_name
from senden.report import budgets as report
from senden.server import limits
from senden.server.live import Served
from senden.server.pages import budget_files
from senden.server.pages.budget_choices import asked, changes_of, fields_of, with_changes
from senden.server.pages.files import attachment, written
from senden.server.pages.frame import (
    Form,
    Page,
    View,
    from_field,
    link,
    page,
    redirect,
    subtitle,
    trained,
)
from senden.server.pages.status import background
from senden.server.pages.uploads import saved
from senden.server.pages.wording import html_for_pages
from senden.settings.budget import BudgetLimit
from senden.settings.calendar import CalendarEvent
from senden.settings.log import PLATFORM
from senden.settings.save import settings_lock
from senden.tables import write_table

_PLATFORMS = [
    getattr(platform_rules, name)
    for name in ("GOOGLE", "META", "MICROSOFT", "AMAZON", "TIKTOK", "YAHOO", "LINKEDIN")
]


def _refusing_here(view: View) -> View:
    """A refusal is shown on the page, with what was typed."""

    @wraps(view)
    def shown(served: Served, form: Form) -> Page:
        try:
            return view(served, form)
        except InputError as refused:
            return _shown(served, form, str(refused))

    return trained(shown)


@trained
def plan(served: Served, form: Form) -> Page:
    return _shown(served, form)


@_refusing_here
def recalculate(served: Served, form: Form) -> Page:
    """Choices are saved only if a plan can be made with them."""
    _plan(served, _project(served, form))
    served.project.save_settings(changes_of(_fields(served, form)))
    return redirect(link("/budgets", **fields_of(served.project.settings, served.model)))


@_refusing_here
def limit(served: Served, form: Form) -> Page:
    """Sets one budget's limits, or removes those of a name."""

    def change(project: Project) -> dict[str, Any]:
        old = project.settings.budget.limit
        if form["remove"]:
            return {"budget": {"limit": [o for o in old if _key(o.name) != form["remove"]] or None}}
        floor, cap = (from_field(n, form[n]) if form[n] else None for n in ("floor", "cap"))
        if not (form["locked"] or form["floor"] or form["cap"]):
            raise InputError("Tick Lock, or give a floor or a cap.")
        if form["locked"] and (form["floor"] or form["cap"]):
            raise InputError("A locked budget stays as it is, so it takes no floor or cap.")
        labels = served.model.budget_holders(project.settings.budget)
        names = {_key(path): path for path in labels.id_paths}
        if (name := names.get(form["of"])) is None:
            raise InputError("Choose the budget to limit.")
        new = BudgetLimit(name, floor, cap, bool(form["locked"]))
        named = labels.named(name)
        kept = [one for one in old if (labels.named(one.name) != named).any()]
        _plan(served, project, limit=(*kept, new))
        return {"budget": {"limit": [*kept, new]}}

    _save(served, change)
    return redirect("/budgets")


@_refusing_here
def calendar(served: Served, form: Form) -> Page:
    """Adds or removes sale days. The model takes them in when it is trained."""

    def change(project: Project) -> dict[str, Any]:
        old = project.settings.calendar
        if form["remove"]:
            return {"calendar": [one for one in old if _key(one) != form["remove"]] or None}
        given = {"name": form["sale"], "start": form["start"], "end": form["end"] or form["start"]}
        if given["end"] < given["start"]:
            raise InputError("The sale's last day is before its first.")
        with suppress(msgspec.ValidationError):
            if (event := msgspec.convert(given, CalendarEvent)).name:
                return {"calendar": sorted({*old, event}, key=lambda one: (one.start, one.name))}
        raise InputError("Give the sale a name and a first day.")

    _save(served, change)
    background(served).start("apply")
    return redirect("/training")


@_refusing_here
def download(served: Served, form: Form) -> Page:
    shown = _on_screen(served, form)
    content = written(lambda path: write_table(shown.table, path), form["format"])
    return attachment(content, f"plan-{_record(served, shown)}", form["format"])


@_refusing_here
def upload(served: Served, form: Form) -> Page:
    """The plan is recorded only if some file can be made."""
    shown, number = _on_screen(served, form), None
    given = [(one, safe_name(one.name)) for one in form.uploads if one.name]
    with saved(given) as exports:
        files = budget_files.tried(shown, exports)
        if files.files:
            number = _record(served, shown)
            files = budget_files.write(shown, budget_files.folder(served, number), exports)
    return _shown(served, form, made=(number, files))


def _shown(
    served: Served,
    form: Form,
    error: str | None = None,
    made: tuple[int | None, BulkFiles] | None = None,
) -> Page:
    model, settings = served.model, served.project.settings
    if not has_budgets(model):
        return page(served, "/budgets", "Budgets", "no_budgets.html", log=model.scorer.log)
    fields, as_saved = _fields(served, form), fields_of(settings, model)
    shown = labels = files = no_plan = None
    sections, reviews = [], []
    try:
        labels = model.budget_holders(settings.budget)
        reviews = served.project.plans(report.PLANS_SHOWN, model=model)
    except InputError as refused:
        no_plan = str(refused)
    try:
        shown = _plan(served, _project(served, form))
        sections = report.sections(BudgetRows(model, shown))
        files = made[1] if made else budget_files.tried(shown)
    except InputError as refused:
        no_plan = str(refused)
    kept = {one.number: budget_files.addresses(served, one.number) for one in reviews}
    sections += report.earlier_sections(reviews, {n: own for n, own in kept.items() if own})
    return page(
        served,
        "/budgets",
        "Budgets",
        "budgets.html",
        subtitle=subtitle(model),
        error=error or no_plan,
        status=400 if error or (no_plan and fields != as_saved) else 200,
        parts={one.anchor: (one.title, html_for_pages(one.body)) for one in sections},
        form=form,
        model=model,
        settings=settings,
        fields=fields,
        saved=fields == as_saved,
        levels=[level for level in model.history.account.hierarchy if level != PLATFORM],
        platforms=dict.fromkeys(filter(None, [*_PLATFORMS, fields.get("platform")])),
        labels=labels,
        key=_key,
        plan=shown,
        digest=shown and _digest(shown),
        files=files,
        made=made,
        unwritten=budget_files.by_cause(files) if files else {},
        takes_export=shown and budget_files.takes_export(shown),
        most_bytes=limits.REPORT_BYTES,
    )


def _fields(served: Served, form: Form) -> dict[str, str]:
    return asked(form, fields_of(served.project.settings, served.model))


def _project(served: Served, form: Form) -> Project:
    """As it would be if the form's choices were saved."""
    project = copy(served.project)
    project.settings = with_changes(project.settings, changes_of(_fields(served, form)))
    return project


def _plan(served: Served, project: Project, limit: Any = None) -> BudgetPlan:
    return project.budget(model=served.model, record=False, limit=limit)


def _on_screen(served: Served, form: Form) -> BudgetPlan:
    shown = _plan(served, _project(served, form))
    if form["digest"] != _digest(shown):
        raise InputError("The plan has changed since it was shown. Check these figures first.")
    return shown


def _record(served: Served, shown: BudgetPlan) -> int:
    number = served.project.record_plan(shown).number
    assert number is not None
    return number


def _save(served: Served, change: Callable[[Project], dict[str, Any]]) -> None:
    """A list is replaced whole, so it is read again under the lock."""
    assert served.project.file
    with settings_lock(served.project.file):
        project = Project(served.project.file)
        project.save_settings(change(project))


def _digest(plan: BudgetPlan) -> str:
    return sha256(plan.table.write_csv().encode()).hexdigest()[:16]


def _key(value: object) -> str:
    """Stands for it in a form."""
    return msgspec.json.encode(value).decode()

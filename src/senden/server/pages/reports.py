"""The Reports page: downloads are added and withdrawn, and their columns are corrected."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from senden._support.errors import InputError
from senden.onboarding.corrections import FIGURES, Corrections
from senden.project.report_files import SUFFIXES, safe_name
from senden.project.report_totals import ReportTotals
from senden.project.reports import ReadingChoices, Reports
from senden.server import limits
from senden.server.live import Served
from senden.server.pages.frame import Form, Page, page, redirect
from senden.server.pages.status import background
from senden.server.pages.uploads import saved
from senden.tables.sources import natural_order

_FILES_SHOWN = 20
_FORMATS = ("date_order", "decimal", "encoding", "overlap")


def listing(served: Served, form: Form, refusals: Sequence[str] = ()) -> Page:
    reports = _reports(served)
    waiting, in_use = reports.waiting(), reports.in_use()
    log = reports.settings.log
    sizes = [file.stat().st_size for file in in_use.values()]
    quick = sum(sizes) <= limits.REPORT_BYTES
    correctable = reports.log.takes_files and quick and not (log and (log.events or log.lookup))
    review, settings = None, reports.settings if log else None
    if waiting or (in_use and (not log or (correctable and form["columns"]))):
        review = reports.review(_choices(form))
        settings = review.settings

    def totals(file: Path) -> ReportTotals | None:
        small = file.stat().st_size <= limits.REPORT_BYTES
        return reports.totals(file, settings) if settings and small else None

    newest = sorted(in_use.items(), key=lambda item: -item[1].stat().st_mtime)
    files = [(*item, True) for item in waiting.items()] + [(*item, False) for item in newest]
    start = form.count("from")
    return page(
        served,
        "/reports",
        "Reports" if log else "Start with your reports",
        "reports.html",
        status=400 if refusals else 200,
        form=form,
        refusals=refusals,
        log=reports.log,
        settings=settings,
        saved=reports.settings,
        review=review,
        correctable=correctable and bool(in_use),
        whole=review.whole if review else reports.totals() if log and in_use and quick else None,
        files=[(name, waits, totals(file)) for name, file, waits in files[start:][:_FILES_SHOWN]],
        start=start,
        count=len(files),
        step=_FILES_SHOWN,
        withdrawn=list(reports.withdrawn()),
        suffixes=SUFFIXES,
        most_bytes=limits.REPORT_BYTES,
        key=_key,
    )


def add(served: Served, form: Form) -> Page:
    refusals, named = [], []
    for upload in sorted(form.uploads, key=lambda upload: natural_order(upload.name)):
        try:
            upload.require_within(limits.REPORT_BYTES)
            named.append((upload, safe_name(upload.name)))
        except InputError as error:
            refusals.append(str(error))

    def work(reports: Reports) -> None:
        if not form.uploads:
            raise InputError("Choose a file.")
        with saved(named) as paths:
            refusals.extend(reports.add(paths))

    return _changing(served, work, refusals)


def withdraw(served: Served, form: Form) -> Page:
    name = "".join(form.all("waiting") or form.all("name"))
    return _changing(served, lambda reports: reports.withdraw(name, bool(form["waiting"])), [])


def restore(served: Served, form: Form) -> Page:
    return _changing(served, lambda reports: reports.restore("".join(form.all("name"))), [])


def confirm(served: Served, form: Form) -> Page:
    try:
        changed = _reports(served).confirm(_choices(form))
    except InputError as error:
        return listing(served, form, [f"Nothing was saved. {error}"])
    background(served).start("apply" if changed else "train")
    return redirect("/training")


def _changing(served: Served, work: Callable[[Reports], None], refusals: list[str]) -> Page:
    """A change to the log is followed by a check, which says whether retraining is due."""
    reports = _reports(served)
    before = reports.in_use()
    try:
        work(reports)
    except InputError as error:
        refusals.append(str(error))
    if served.held and reports.in_use() != before:
        background(served).start("check")
    return listing(served, Form(), refusals) if refusals else redirect("/reports")


def _reports(served: Served) -> Reports:
    assert served.project.file
    return Reports(served.project.file)


def _key(*parts: str) -> str:
    """A field's name. The parts may be the user's own column names."""
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":"))


def _choices(form: Form) -> ReadingChoices:
    """An empty field leaves the guess, or the saved setting, as it is."""
    fields: dict[str, dict[str, Any]] = defaultdict(lambda: {"figures": {}, "roles": {}})
    rates = {}
    try:
        for name, value in form.filled([n for n in form.names if n.startswith("[")]).items():
            match json.loads(name):
                case ["rate", str(code)]:
                    rates[code] = float(value)
                case ["role", str(platform), str(column)]:
                    fields[platform]["roles"][column] = value
                case ["window", str(platform)]:
                    fields[platform]["window"] = f"{float(value):g}d"
                case ["currency", str(platform)]:
                    fields[platform]["currency"] = value.upper()
                case ["dated_by" | "micros" as choice, str(platform)]:
                    fields[platform][choice] = value
                case ["action", str(platform)]:
                    fields[platform]["actions"] = [value]
                case [str(figure), str(platform)] if figure in FIGURES:
                    fields[platform]["figures"][figure] = value
    except (ValueError, RecursionError):
        raise InputError("A window or an exchange rate is not a number.") from None
    formats = {key: None if v == "auto" else v for key, v in form.filled(_FORMATS).items()}
    log = {**form.filled(["timezone"]), **({"exchange_rates": rates} if rates else {})}
    platforms = {platform: Corrections(**given) for platform, given in fields.items()}
    return ReadingChoices(platforms, {"log": log, "formats": formats}, bool(form["guess_again"]))

"""Which address shows which page. No GET changes anything."""

import re
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import msgspec
from litestar import Request, Response, get, post, route
from litestar.datastructures import UploadFile
from litestar.handlers import HTTPRouteHandler

from senden.server import limits
from senden.server.access import SESSION_SECONDS, Access
from senden.server.api import OPERATIONS
from senden.server.live import Live, Served
from senden.server.openapi import examples
from senden.server.pages import (
    ads,
    ads_allocation,
    budget_files,
    budgets,
    health,
    marketing,
    reports,
)
from senden.server.pages.desk import routes as desk
from senden.server.pages.frame import SIGNED_IN, Form, Page, View, page, redirect
from senden.server.pages.uploads import Upload

AnyRequest = Request[Any, Any, Any]
_SIGN_IN_BYTES = 16_384
_PART_HEADER_BYTES = 1 << 19


def home(served: Served, form: Form) -> Page:
    settings = served.project.settings
    if settings.log:
        return ads.overview(served, form)
    return desk.SHOWN["/desk"](served, form) if settings.tv else redirect("/reports")


def guide(served: Served, form: Form) -> Page:
    bodies = {
        path: msgspec.json.format(msgspec.json.encode(example), indent=0).decode()
        for path, example in examples(served).items()
    }
    return page(
        served, "/api", "API", "api.html", operations=OPERATIONS, bodies=bodies, limits=limits
    )


_SHOWN: dict[str, View] = {
    "/": home,
    "/budgets": budgets.plan,
    "/budgets/file": budget_files.file,
    "/campaigns": ads.campaigns,
    "/ads": ads.all_ads,
    "/ad": ads.one,
    "/allocation": ads_allocation.allocation,
    "/health": health.health,
    "/status": health.bar,
    "/training": health.training,
    "/reports": reports.listing,
    "/model": marketing.about_model,
    **desk.SHOWN,
    "/api": guide,
}
_POSTED: dict[str, View] = {
    "/budgets": budgets.recalculate,
    "/budgets/limit": budgets.limit,
    "/budgets/calendar": budgets.calendar,
    "/budgets/download": budgets.download,
    "/budgets/upload": budgets.upload,
    "/allocation": ads_allocation.recalculate,
    "/allocation/download": ads_allocation.download,
    "/health/check": health.start,
    "/reports/add": reports.add,
    "/reports/withdraw": reports.withdraw,
    "/reports/restore": reports.restore,
    "/reports/confirm": reports.confirm,
    **desk.POSTED,
}


def page_routes(live: Live, access: Access) -> list[HTTPRouteHandler]:
    def answering(path: str, method: Any, view: View) -> HTTPRouteHandler:
        large = view in (reports.add, budgets.upload)
        most = limits.REPORT_BYTES + _PART_HEADER_BYTES if large else limits.BODY_BYTES

        @route(path, http_method=method, status_code=200, request_max_body_size=most)
        async def handle(request: AnyRequest) -> Page:
            SIGNED_IN.set(access.token is not None)
            request.state.served = await live.now()  # for the menu of an error's page
            sent, uploads = await _sent(request)
            return await live.run(lambda served: view(served, Form(sent, uploads)))

        return handle

    return [
        *(answering(path, "GET", view) for path, view in _SHOWN.items()),
        *(answering(path, "POST", view) for path, view in _POSTED.items()),
        _static("app.css", "text/css"),
        _static("app.js", "text/javascript"),
        *ads.scripts(),
        *_signing_in(access),
    ]


async def _sent(request: AnyRequest) -> tuple[bytes, list[Upload]]:
    """The form's fields, encoded as a query, and its files."""
    if request.method != "POST":
        return request.scope["query_string"], []
    if request.content_type[0] != "multipart/form-data":
        return await request.body(), []
    parts = await request.form()
    texts = [(name, value) for name, value in parts.multi_items() if isinstance(value, str)]
    files = [one for one in parts.getall("file", []) if isinstance(one, UploadFile)]
    return urlencode(texts).encode(), [Upload(one.filename, one.file) for one in files]


def _static(name: str, kind: str) -> HTTPRouteHandler:
    content = files("senden.server").joinpath("static", name).read_bytes()

    @get(f"/{name}")
    async def handle() -> Page:
        return Response(content, media_type=kind)

    return handle


def _signing_in(access: Access) -> list[HTTPRouteHandler]:
    def sign_in(form: Form, error: str | None = None) -> Page:
        status = 401 if error else 200
        return page(None, "", "Sign in", "login.html", error=error, status=status, to=_own(form))

    @get("/login")
    async def ask(request: AnyRequest) -> Page:
        form = Form(request.scope["query_string"])
        return sign_in(form) if access.token else redirect(_own(form))

    @post("/logout")
    async def leave(request: AnyRequest) -> Page:
        answer = redirect("/login")
        if access.token:
            access.sign_out(dict(request.scope["headers"]))
            answer.delete_cookie(access.cookie)
        return answer

    @post("/login", request_max_body_size=_SIGN_IN_BYTES)
    async def admit(request: AnyRequest) -> Page:
        form = Form(await request.body())
        if not access.is_token(form["token"].encode()):
            return sign_in(form, "That is not the token.")
        answer = redirect(_own(form))
        origin = request.headers.get("origin", "")  # behind a proxy, only it shows the scheme
        secure = request.scope["scheme"] == "https" or origin.startswith("https:")
        answer.set_cookie(
            access.cookie, access.session(), SESSION_SECONDS, httponly=True, secure=secure
        )
        return answer

    return [ask, admit, leave]


def _own(form: Form) -> str:
    """The page to go on to. Browsers take "//host" and "/\\host" for another site."""
    return form["next"] if re.fullmatch(r"/(?![/\\])[!-~]*", form["next"]) else "/"

"""The application: routes, and the way from an error to an answer."""

import logging
from pathlib import Path
from typing import Any

import msgspec
from litestar import Litestar, Response, get, head, post
from litestar.exceptions import HTTPException
from litestar.handlers import HTTPRouteHandler
from litestar.response.base import ASGIResponse
from prometheus_client import CONTENT_TYPE_LATEST

from senden._support.errors import InputError
from senden.desk import ConflictError
from senden.server import api, limits
from senden.server.access import Access
from senden.server.bodies import RowReader, decoded
from senden.server.gate import Gate, is_page
from senden.server.limits import Refusal
from senden.server.live import Live, Served
from senden.server.messages import Failure, Health
from senden.server.metrics import ServerMetrics
from senden.server.openapi import describe
from senden.server.pages.frame import failure
from senden.server.pages.routes import AnyRequest, page_routes

_JSON = "application/json"
_QUICK_BYTES = 256 << 10
"""A prediction this small takes less time than handing it to a thread would."""
_LONGEST_MESSAGE = 4000
_encode = msgspec.json.Encoder(enc_hook=str).encode
_log = logging.getLogger("senden.server")


def create_app(project: Path, token: str | None = None) -> Gate:
    live, metrics = Live(project), ServerMetrics()
    access = Access(project.parent / ".senden" / "signed-out", token)
    routes = [
        *(_route(operation, live, metrics) for operation in api.OPERATIONS),
        *_about(live, access, metrics),
        *page_routes(live, access),
    ]
    app = Litestar(
        routes,
        exception_handlers={Exception: _failure},
        request_max_body_size=limits.BODY_BYTES,
        openapi_config=None,
        logging_config=None,
    )
    return Gate(app, access, metrics, {path for route in routes for path in route.paths})


def _route(operation: api.Operation, live: Live, metrics: ServerMetrics) -> HTTPRouteHandler:
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(operation.question)
    predicts, reader = operation.work is api.predict, RowReader()

    def answer(served: Served, body: bytes) -> bytes:
        if not predicts:
            return _encode(operation.work(served, decoded(decoder, body)))
        found = api.predicted(served, *reader.read(body))
        metrics.rows.inc(len(found.cvr))
        return _encode(found)

    @post(operation.path, status_code=200)
    async def handle(request: AnyRequest) -> ASGIResponse:
        # No form can send this type, so even a browser that hides the origin cannot book.
        if operation.writes and request.content_type[0] != _JSON:
            raise Refusal(415, f"Send the header `Content-Type: {_JSON}`.")
        body = await request.body()
        if predicts and len(body) <= _QUICK_BYTES:
            return ASGIResponse(body=answer(await live.now(), body), media_type=_JSON)
        encoded = await live.run(lambda served: answer(served, body))
        return ASGIResponse(body=encoded, media_type=_JSON)

    return handle


def _about(live: Live, access: Access, metrics: ServerMetrics) -> list[HTTPRouteHandler]:
    @get("/healthz")
    async def health(request: AnyRequest) -> Health:
        served = await live.now()
        model, awaited = served.held, served.project.settings.log is not None
        found = Health("degraded" if served.problems else "ok")
        if awaited and model is None:
            found.status = "no model"
        if access.admits(dict(request.scope["headers"])):
            found.problems = list(served.problems)
            if model:
                found.model_version, found.as_of = model.version, model.as_of
        return found

    @head("/healthz")
    async def alive() -> None:
        """Uptime checks often ask only for the head."""

    @get("/metrics")
    async def figures() -> ASGIResponse:
        served = await live.now()
        model = served.held
        metrics.version.set((model and model.version) or 0)
        metrics.as_of.set(model.as_of.timestamp() if model and model.as_of else 0)
        metrics.problems.set(len(served.problems))
        return ASGIResponse(body=metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @get("/openapi.json")
    async def description() -> ASGIResponse:
        found = await live.run(lambda served: describe(served, access.token is not None))
        return ASGIResponse(body=_encode(found), media_type=_JSON)

    return [health, alive, figures, description]


def _failure(request: AnyRequest, error: Exception) -> Response[Any]:
    status, message, headers = 400, str(error), None
    if isinstance(error, Refusal):
        status = error.status
    elif isinstance(error, ConflictError):
        status = 409
    elif isinstance(error, HTTPException) and error.status_code == 413:
        most = request.route_handler.resolve_request_max_body_size() or 0
        limit = f"{most >> 20} MiB" if most >> 20 else f"{most:,} bytes"
        status, message = 413, f"The body is past the limit of {limit}."
    elif isinstance(error, HTTPException) and error.status_code < 500:
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, OSError):
        _log.error("%s %a failed: %s", request.method, request.scope["path"], error)
        status, message = 503, f"The server could not use its files: {error}"
    elif not isinstance(error, InputError):
        _log.error("%s %a failed", request.method, request.scope["path"], exc_info=error)
        status, message = 500, "This is a fault in senden. The server's log has the details."
    message = message[:_LONGEST_MESSAGE].encode(errors="replace").decode()
    if is_page(request.scope["path"]):
        return failure(request.scope.get("state", {}).get("served"), status, message)
    return Response(Failure(message), status_code=status, headers=headers, media_type=_JSON)

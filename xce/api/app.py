"""Puts the routes together, with what holds for every answer."""

import logging
import time
from typing import Any

from litestar import Litestar, Request, Router
from litestar.datastructures import State
from litestar.di import Provide
from litestar.exceptions import HTTPException
from litestar.routes import HTTPRoute
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from xce.api.exchange import Answer, Call
from xce.api.filters import read_filters
from xce.api.gate import QUERY, Gate, address_of
from xce.api.lookout import Lookout
from xce.api.names import route_undecoded
from xce.api.paging import read_paging
from xce.api.problems import MEDIA_TYPE, problem_of
from xce.api.routes import (
    access,
    backups,
    claims,
    cluster,
    config,
    control,
    cron,
    discovery,
    executors,
    files,
    frameworks,
    history,
    job_files,
    jobs,
    maintenance,
    providers,
    quotas,
    reservations,
    roles,
    schedulers,
    service,
    services,
    sessions,
    sets,
    site,
    streams,
    submission,
    tasks,
    updates,
)

logger = logging.getLogger(__name__)

VERSIONED = (
    jobs,
    submission,
    control,
    streams,
    tasks,
    job_files,
    history,
    sets,
    services,
    updates,
    discovery,
    cron,
    quotas,
    maintenance,
    sessions,
    reservations,
    frameworks,
    roles,
    executors,
    schedulers,
    providers,
    claims,
    site,
    config,
    access,
    cluster,
    backups,
)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    b"content-security-policy": _POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
    b"cache-control": b"no-store",
}


def create_app(gate: Gate, lookout: Lookout) -> ASGIApp:
    def answer_problem(request: Request[Any, Any, Any], error: Exception) -> Answer[bytes]:
        gate.note_failure(request.scope, error)
        problem = problem_of(error)
        headers = problem.headers()
        if isinstance(error, HTTPException):
            headers |= error.headers or {}
        return Answer(
            problem.encode() + b"\n",
            status_code=problem.status,
            media_type=MEDIA_TYPE,
            headers=headers,
        )

    versioned = Router(
        "/v1",
        route_handlers=[route for module in VERSIONED for route in module.ROUTES],
        dependencies={"paging": Provide(read_paging), "filters": Provide(read_filters)},
    )
    app = Litestar(
        [versioned, *service.ROUTES, *files.ROUTES],
        middleware=[gate.middleware],
        exception_handlers={Exception: answer_problem},
        request_class=Call,
        response_class=Answer,
        request_max_body_size=None,  # The gate has read it, under its own limit.
        state=State({"gate": gate, "lookout": lookout, "files": files.read_files()}),
        openapi_config=None,  # With one, Litestar would add pages that load from other hosts.
        logging_config=None,
        debug=False,
        pdb_on_exception=False,
    )
    _note_query_names(app)
    return _with_headers(app)


def _note_query_names(app: Litestar) -> None:
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for handler, model in route.route_handler_map.values():
                names = (each.field_alias for each in model.expected_query_params)
                handler.opt[QUERY] = frozenset(names)


def _with_headers(app: Litestar) -> ASGIApp:
    """Outside Litestar, so that its own refusals get them too."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name.lower(): value for name, value in message["headers"]}
                message["headers"] = list((_HEADERS | own).items())
                _log(scope, message["status"], time.monotonic() - began)
            await send(message)

        route_undecoded(scope)
        await app(scope, receive, send_with_headers)

    return serve


def _log(scope: Any, status: int, seconds: float) -> None:
    # The route's pattern, since a token may have been put anywhere in the request by mistake.
    route = scope.get("path_template", "(no route)")
    address = address_of(scope)
    logger.debug("%s %s %s: %d in %.0f ms", address, scope["method"], route, status, seconds * 1000)

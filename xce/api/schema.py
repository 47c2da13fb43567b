"""The OpenAPI document: Litestar's own, with what it can't see in the handlers."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from litestar import Litestar
from litestar.config.app import AppConfig
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme
from litestar.routes import HTTPRoute

from xce.api.gate import PUBLIC, needs_json
from xce.api.problems import MEDIA_TYPE, Problem
from xce.model.version import RELEASE

RAW_BODY = "raw_body"  # In a route's `opt`: the media type of a body that is not JSON.

_PROBLEM = {
    "description": "The cause, and the next step.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def _configuration() -> OpenAPIConfig:
    return OpenAPIConfig(
        title="XCE",
        version=RELEASE,
        description="Each request is made with the caller's own token and rights.",
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}],
        use_handler_docstrings=True,
        operation_id_creator=_operation_id,
    )


def _operation_id(handler: HTTPRouteHandler, method: str, path: object) -> str:
    return handler.handler_name + ("_head" if method == "HEAD" else "")


@functools.cache
def describe(app: Litestar) -> dict[str, Any]:
    # Only now, and apart from the app, which would otherwise get Litestar's own pages for it.
    app.plugins.get("OpenAPIPlugin").on_app_init(AppConfig(openapi_config=_configuration()))
    document: dict[str, Any] = app.openapi_schema.to_schema()
    document["components"]["schemas"] |= msgspec.json.schema_components([Problem])[1]
    for path, method, handler in _operations(app):
        if method in ("head", "options"):
            document["paths"][path].pop(method, None)
            continue
        operation = document["paths"][path][method]
        operation["tags"] = [handler.fn.__module__.rpartition(".")[2]]
        operation["summary"] = operation.pop("description", operation["summary"])
        operation["responses"].pop("400", None)
        operation["responses"] |= {"4XX": _PROBLEM, "5XX": _PROBLEM}
        if handler.opt.get(PUBLIC):
            operation["security"] = []
        if media_type := handler.opt.get(RAW_BODY):
            content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
            operation["requestBody"] = {"content": content}
        elif "requestBody" in operation:
            operation["requestBody"]["required"] = needs_json(handler)
    # Clients are generated from these names, and Litestar's would hold our modules' paths.
    text = re.sub(r"Page(?:_|\[)xce\.[\w.]+\.([A-Za-z]+)(?:_|\])", r"\1Page", json.dumps(document))
    return dict(json.loads(text))


def _operations(app: Litestar) -> Iterator[tuple[str, str, HTTPRouteHandler]]:
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for method, (handler, _) in route.route_handler_map.items():
                if handler.resolve_include_in_schema():
                    yield route.path_format, method.lower(), handler

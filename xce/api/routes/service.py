"""What lies outside /v1, but for the dashboard: probes, metrics and the schema."""

from http import HTTPStatus
from typing import Any

from litestar import get, route
from msgspec import Struct

from xce.api import metrics
from xce.api.exchange import Answer, Call
from xce.api.gate import PUBLIC
from xce.api.lookout import Lookout
from xce.api.problems import Rejected
from xce.api.schema import describe


class Health(Struct):
    ok: bool


@route("/health", http_method=["GET", "HEAD"], opt={PUBLIC: True})
async def check_health() -> Health:
    """Whether this server serves."""
    return Health(True)


@route("/health/primary", http_method=["GET", "HEAD"], opt={PUBLIC: True})
async def check_primary(request: Call) -> Health:
    """Whether this server reaches a primary."""
    lookout: Lookout = request.app.state.lookout
    if not await lookout.has_primary():
        detail = "This server reaches no primary. See its log, and `xce ctrlstatus`."
        raise Rejected(HTTPStatus.SERVICE_UNAVAILABLE, "no_primary", detail)
    return Health(True)


@get("/metrics", media_type="text/plain")
async def scrape_metrics(request: Call) -> Answer[bytes]:
    """Every controller's and worker's, in Prometheus's text format."""
    text = await metrics.scrape(request.cluster)
    return Answer(text, headers={"Content-Type": metrics.CONTENT_TYPE})


@get("/openapi.json")
async def show_schema(request: Call) -> dict[str, Any]:
    """This document."""
    await request.cluster.whoami()
    return describe(request.app)


ROUTES = (check_health, check_primary, scrape_metrics, show_schema)

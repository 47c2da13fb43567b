"""The running instances of services, for Prometheus's HTTP service discovery."""

import re
from collections.abc import Iterator
from typing import Annotated

from litestar import get
from litestar.params import FromQuery, QueryParameter
from msgspec import Struct

from xce.api import limits
from xce.api.exchange import Answer, Call, to_json
from xce.api.routes.services import read_services
from xce.model.addresses import join_address
from xce.model.errors import InvalidInput
from xce.model.job_ids import format_job_id
from xce.model.service_messages import InstanceState, ServiceView
from xce.model.units import format_size

# Prometheus drops labels with this start unless a rule asks for them, so an owner's metadata can
# neither steer a scrape nor reach the series by itself.
_PREFIX = "__meta_xce_"


class TargetGroup(Struct):
    targets: tuple[str, ...]
    labels: dict[str, str]


@get("/discovery/prometheus")
async def discover_targets(
    request: Call,
    *,
    owner: FromQuery[str | None] = None,
    environment: FromQuery[str | None] = None,
    service: Annotated[str | None, QueryParameter(description="Its name alone.")] = None,
    port: Annotated[str | None, QueryParameter(description="A port's name.")] = None,
    metadata: Annotated[
        list[str] | None, QueryParameter(description="All of these, as K=V, or K for any value.")
    ] = None,
) -> Answer[list[TargetGroup]]:
    """One target group for each named port of each running instance. It has no pages."""
    parts, size, after = [], 0, ""
    while True:
        page = await request.run(read_services(owner, environment, True, after))
        for view in page.services:
            if service not in (None, view.name) or not _has_all(view, metadata or []):
                continue
            for group in target_groups(view, port):
                parts.append(to_json(group))
                if (size := size + len(parts[-1])) > limits.DISCOVERY_BYTES:
                    raise InvalidInput(
                        f"The targets are over {format_size(limits.DISCOVERY_BYTES)}. "
                        "Ask for fewer, with `owner`, `environment`, `service` or `port`."
                    )
        if not (after := page.next):
            return Answer(b"[%b]\n" % b",".join(parts))  # type: ignore[arg-type]


def _has_all(view: ServiceView, wanted: list[str]) -> bool:
    own = {text for name, value in _metadata(view) for text in (name, f"{name}={value}")}
    return own.issuperset(wanted)


def _metadata(view: ServiceView) -> Iterator[tuple[str, str]]:
    return ((label.name, label.value) for label in view.rules.metadata)


def target_groups(view: ServiceView, port_name: str | None) -> Iterator[TargetGroup]:
    shared = {"owner": view.owner, "environment": view.environment, "service": view.name}
    for name, value in _metadata(view):
        shared.setdefault(f"metadata_{re.sub(r'[^A-Za-z0-9]', '_', name)}", value)
    for instance in view.instances:
        for port in instance.ports if instance.state is InstanceState.RUNNING else ():
            if port_name is None or port.name == port_name.lower():
                labels = shared | {
                    "instance": str(instance.number),
                    "port": port.name,
                    "version": str(instance.version),
                    "worker": instance.worker,
                    "job_id": format_job_id(instance.job_id),
                }
                yield TargetGroup(
                    (join_address(instance.host, port.amount),),
                    {_PREFIX + name: value for name, value in labels.items()},
                )


ROUTES = (discover_targets,)

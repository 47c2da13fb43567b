"""The bodies that define a service or a cron entry. They have the keys of the files."""

from collections.abc import Collection
from typing import Any, Literal

import msgspec

from xce.api.exchange import Body
from xce.api.routes.submission import NewJob
from xce.client.definitions import cron_file, service_file

Scalar = str | int | float | bool

# Those that take more than in a submit. A duration is text, since it needs its unit.
_AS_IN_FILES: dict[str, Any] = {
    "command": list[Scalar] | None,
    "env": dict[str, Scalar] | None,
    "labels": dict[str, Scalar] | list[str] | str | None,
    "time": str | None,
    "partition_delay": str | None,
}


class Named(Body):
    name: str
    environment: str | None = None


def _with_job(name: str, keys: Collection[str]) -> Any:
    """A submit has no `script_file`, so no body can name a file for this server to read."""
    fields: list[Any] = [
        (field.name, _AS_IN_FILES.get(field.name, field.type), None)
        for field in msgspec.structs.fields(NewJob)
        if field.name in keys and field.name != "name"
    ]
    return msgspec.defstruct(name, fields, bases=(Named,))


class HealthTable(Body):
    type: Literal["command", "tcp", "http"] | None = None
    command: list[Scalar] | None = None
    shell: str | None = None
    port: str | None = None
    path: str | None = None
    interval: str | None = None
    timeout: str | None = None
    failures: int | None = None
    grace: str | None = None


class RestartTable(Body):
    stable: str | None = None
    first_delay: str | None = None
    longest_delay: str | None = None


class UpdateTable(Body):
    group_size: int | None = None
    strict: bool | None = None
    watch: str | None = None
    start_timeout: str | None = None
    instance_failures: int | None = None
    total_failures: int | None = None
    rollback: bool | None = None
    only: int | str | list[int | str] | None = None
    pulse: str | None = None


_ServiceJob: Any = _with_job("ServiceJob", service_file.KEYS)
_CronJob: Any = _with_job("CronJob", cron_file.KEYS)


class ServiceDefinition(_ServiceJob):  # type: ignore[misc]
    instances: int | None = None
    minimum: int | None = None
    max_per: dict[str, int] | None = None
    contact: str | None = None
    metadata: dict[str, Scalar] | None = None
    links: dict[str, str] | None = None
    health: HealthTable | None = None
    restart: RestartTable | None = None
    update: UpdateTable | None = None


class CronDefinition(_CronJob, kw_only=True):  # type: ignore[misc, call-arg]
    schedule: str
    time_zone: str | None = None
    on_collision: Literal["skip", "kill"] | None = None
    catch_up: str | None = None

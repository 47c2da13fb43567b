"""Reads a service's definition."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from xce.client.definitions.job_part import (
    ONE_TIME_OPTIONS,
    OPTION_KEYS,
    RUN_KEYS,
    read_command,
    read_environment_name,
    read_job,
    read_name,
    read_scalar,
    read_shell,
    refuse_options,
)
from xce.client.definitions.source import (
    Keys,
    MappingTable,
    opened,
    read_duration,
    read_keys,
    read_table,
)
from xce.client.service_values import Definition, parse_instances
from xce.client.values import parse_whole
from xce.model import limits
from xce.model.config_values import choice, read_boolean
from xce.model.errors import InvalidInput
from xce.model.health import HealthCheck
from xce.model.jobs import Constraint, JobSpec
from xce.model.service_checks import check_minimum, check_service
from xce.model.services import ServiceDefinition, ServiceRules, UpdateSettings
from xce.model.serving_checks import check_serving
from xce.model.toml_text import Table
from xce.model.values import Label

_count = partial(parse_whole, what="It", lowest=0, highest=limits.INSTANCES)
_positive = partial(_count, lowest=1)

# An instance is one task, its service restarts it, and no executor leases it.
_BATCH_OPTIONS = (
    *("tasks", "array", "retries", "retry_mem"),
    *("namespace", "annotations", "expose", "executor_spec"),
)
_OWN_KEYS: Keys = {
    "name": ("name", partial(read_name, what="service")),
    "environment": ("environment", read_environment_name),
    "instances": ("instances", _count),
}
_RULE_KEYS: Keys = {
    "minimum": ("minimum", _count),
    "contact": ("contact", lambda value: read_scalar(value).strip()),
}
TABLES: Mapping[str, Keys] = {
    "health": {
        "type": ("type", choice({kind: kind for kind in ("command", "tcp", "http")}).read),
        "command": ("command", read_command),
        "shell": ("shell", read_shell),
        "port": ("port", lambda value: read_scalar(value).strip().lower()),
        "path": ("path", lambda value: read_scalar(value).strip()),
        "interval": ("interval_ms", read_duration),
        "timeout": ("timeout_ms", read_duration),
        "failures": ("failures", partial(_positive, highest=limits.RETRIES)),
        "grace": ("grace_ms", read_duration),
    },
    "restart": {
        "stable": ("stable_ms", read_duration),
        "first_delay": ("first_delay_ms", read_duration),
        "longest_delay": ("longest_delay_ms", read_duration),
    },
    "update": {
        "group_size": ("group_size", _positive),
        "strict": ("strict", read_boolean),
        "watch": ("watch_ms", read_duration),
        "start_timeout": ("start_timeout_ms", read_duration),
        "instance_failures": ("instance_failures", partial(_count, highest=limits.RETRIES)),
        "total_failures": ("total_failures", _count),
        "rollback": ("rollback", read_boolean),
        "only": ("only", parse_instances),
        "pulse": ("pulse_ms", read_duration),
    },
}
KEYS = (
    *_OWN_KEYS,
    *_RULE_KEYS,
    *RUN_KEYS,
    *(key for key in OPTION_KEYS if key not in _BATCH_OPTIONS),
    *("max_per", "metadata", "links"),
    *TABLES,
)
_HOMES = {key: f"in [{name}]" for name, keys in TABLES.items() for key in keys if key != "port"}
_HOMES |= dict.fromkeys(KEYS, "at the top of the file, above the first [table]")
_HOMES["schedule"] = "in a file for `xce cron apply`"


def read_service(
    definition: Definition | None,
    text: str | bytes | None = None,
    update: Mapping[str, Any] | None = None,
) -> ServiceDefinition:
    if not isinstance(update, Mapping | None):
        raise InvalidInput("update= must be a mapping, such as {'group_size': 2}.")
    overrides = read_table(MappingTable(update or {}), TABLES["update"])
    with opened(definition, text) as source:
        table = source.table
        refuse_options(source, (*ONE_TIME_OPTIONS, *_BATCH_OPTIONS), "a service")
        present = table.known_keys(KEYS, _HOMES)
        inner = {name: read_table(table.table(name), keys, _HOMES) for name, keys in TABLES.items()}
        if "name" not in present:
            raise InvalidInput('the service has no name. Give one, as in name = "web".')
        job = read_job(source, present)
        constraints = tuple(sorted((*job.constraints, *_read_spread(table.table("max_per")))))
        if "health" in present:
            with table.blaming(present["health"]):
                job = replace(job, health=_health_check(inner["health"], job))
                check_serving(replace(job, arguments=(), environment=b""))
        service = ServiceDefinition(
            **read_keys(table, present, _OWN_KEYS),
            job=replace(job, constraints=constraints),
            rules=ServiceRules(
                **read_keys(table, present, _RULE_KEYS),
                **inner["restart"],
                metadata=_read_labels(table.table("metadata")),
                links=_read_labels(table.table("links")),
            ),
            update=UpdateSettings(**inner["update"] | overrides),
        )
        with table.blaming("minimum"):
            check_minimum(service.rules, service.instances)
        check_service(service)
        return service


def _read_labels(table: Table) -> tuple[Label, ...]:
    labels = []
    for name, value in table.values.items():
        with table.blaming(name):
            labels.append(Label(read_scalar(name).strip(), read_scalar(value)))
    return tuple(sorted(labels))


def _read_spread(table: Table) -> list[Constraint]:
    constraints = []
    for label, value in table.values.items():
        with table.blaming(label):
            constraints.append(
                Constraint(read_scalar(label).strip().lower(), limit=_positive(value))
            )
    return constraints


def _health_check(fields: dict[str, Any], job: JobSpec) -> HealthCheck:
    if "shell" in fields and "command" in fields:
        raise InvalidInput("give command or shell, not both.")
    if "shell" in fields:
        fields["command"] = fields.pop("shell")
    implied = "command" if "command" in fields else "http" if "path" in fields else "tcp"
    kind = fields.pop("type", implied)
    if kind == "http" and implied == "tcp":
        fields["path"] = "/"
    elif kind == "command" != implied:
        raise InvalidInput("a check of this type needs `command` or `shell`. Give one.")
    elif kind != implied:
        stray = "command" if implied == "command" else "path"
        raise InvalidInput(f"a check of type {kind} takes no {stray}. Remove one of the two.")
    if kind != "command" and "port" not in fields:
        if len(job.ports) != 1:
            raise InvalidInput("give `command`, or as `port` the name of one of `ports`.")
        fields["port"] = job.ports[0]
    return HealthCheck(**fields)

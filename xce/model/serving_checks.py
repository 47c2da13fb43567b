"""What a job's ports, constraints, health check and partition policy must look like."""

import re

from xce.model import limits
from xce.model.bounds import check_range, check_size
from xce.model.errors import InvalidInput
from xce.model.health import HealthCheck
from xce.model.jobs import Constraint, JobSpec, OnPartition
from xce.model.placeholders import PORT_NAME, count_placeholders, ports_named
from xce.model.text import quoted
from xce.model.workers import HostFacts

SHORTEST_INTERVAL_MS = 50
_LAST_PORT = 65_535
_ADDRESS = re.compile(r"[A-Za-z0-9_.:-]{0,255}")
_PATH = re.compile(r"/[!-~]*")


def check_serving(spec: JobSpec) -> None:
    check_range("the partition delay in ms", spec.partition_delay_ms, 0, limits.DURATION_MS)
    if spec.partition_delay_ms and spec.on_partition is not OnPartition.REPLACE:
        raise InvalidInput("a partition delay is for the policy `replace`: leave it out")
    check_size("the job", len(spec.constraints), limits.CONSTRAINTS, "constraints", "use fewer")
    for constraint in spec.constraints:
        _check_constraint(constraint)
    if spec.ports:
        _check_ports(spec)
    if spec.health:
        _check_health(spec.health, spec.ports)


def _check_ports(spec: JobSpec) -> None:
    check_size("the job", len(spec.ports), limits.PORTS, "ports", "use fewer")
    for name in spec.ports:
        if not PORT_NAME.fullmatch(name):
            raise InvalidInput(
                f"{quoted(name)} can't name a port. The cluster chooses the numbers: give a name "
                "such as http, of up to 32 lower-case letters, digits and underscores"
            )
    if len(set(spec.ports)) < len(spec.ports):
        raise InvalidInput("the job names a port twice: give each once")
    if spec.maximum_tasks > 1:
        raise InvalidInput("only a job of one task can have ports: leave out --tasks or --port")
    check_placeholders(spec)


def check_placeholders(spec: JobSpec) -> None:
    command = spec.health.command if spec.health else ()
    text = b"\0".join((*spec.arguments, spec.environment, spec.output, spec.error, *command))
    # Filled in, they must not make a start too large to send.
    count = count_placeholders(text)
    check_size("the job", count, limits.PLACEHOLDERS, "placeholders", "use its variables")
    check_ports_named(text, spec.ports)


def check_ports_named(text: bytes, ports: tuple[str, ...]) -> None:
    for name in ports_named(text):
        if name not in ports:
            raise InvalidInput(f"{{port.{name}}} names no port: add {quoted(name)} to the ports")


def _check_constraint(constraint: Constraint) -> None:
    label, values = constraint.label, constraint.values
    check_range("the length of a constraint's label", len(label), 1, limits.NAME_CHARACTERS)
    what = f"the constraint on {quoted(label)}"
    check_size(what, len(values), limits.CONSTRAINT_VALUES, "values", "use fewer")
    check_size(what, sum(map(len, values)), limits.CONSTRAINT_CHARACTERS, "characters of values")
    check_range(f"the limit of {what}", constraint.limit, 0, limits.INSTANCES)
    if bool(values) == bool(constraint.limit):
        raise InvalidInput(f"{what} takes either values or a limit: give one of them")


def _check_health(check: HealthCheck, ports: tuple[str, ...]) -> None:
    if bool(check.command) == bool(check.port) or (check.path and not check.port):
        raise InvalidInput("a health check takes either a command or a port: give one of them")
    if check.port and check.port not in ports:
        raise InvalidInput(f"the health check's port {quoted(check.port)} is not among the ports")
    command = b" ".join(check.command)
    check_size("the health check's command", len(command), limits.HOOK_BYTES, "bytes")
    if b"\0" in command or check.command[:1] == (b"",):
        raise InvalidInput("the health check's command needs a program, and can't hold a NUL byte")
    if check.path and not (len(check.path) <= limits.PATH_BYTES and _PATH.fullmatch(check.path)):
        raise InvalidInput(
            f"the health check's path {quoted(check.path)} must start with /, and have spaces and "
            "characters beyond ASCII percent-encoded"
        )
    most_ms = limits.DURATION_MS
    check_range("a health check's interval in ms", check.interval_ms, SHORTEST_INTERVAL_MS, most_ms)
    check_range("a health check's timeout in ms", check.timeout_ms, 1, most_ms)
    check_range("a health check's grace in ms", check.grace_ms, 0, most_ms)
    check_range("a health check's number of failures", check.failures, 1, limits.RETRIES)


def check_address(facts: HostFacts) -> None:
    if not _ADDRESS.fullmatch(facts.address):
        raise InvalidInput(f"{quoted(facts.address)} is not a host's name or IP address")
    last = facts.first_port + facts.port_count - 1
    if facts.port_count and not 1 <= facts.first_port <= last <= _LAST_PORT:
        raise InvalidInput(f"a worker's ports must be from 1 to {_LAST_PORT}")

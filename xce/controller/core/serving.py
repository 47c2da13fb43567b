"""What a job that serves is told of its place, and the order to check its health."""

from msgspec.structs import replace

from xce.model.health import CheckHealth
from xce.model.jobs import Job, JobSpec
from xce.model.placeholders import filled, values_for
from xce.state.service_table import name_of
from xce.state.tables import State


def in_its_place(state: State, job: Job, spec: JobSpec) -> JobSpec:
    """`spec` has its environment. A job with neither a port nor a service gets it as typed."""
    if not (spec.ports or job.service):
        return spec
    attempt = job.attempts[-1]
    host = state.workers[attempt.worker].facts.address or attempt.worker
    ports = dict(zip(spec.ports, attempt.hosts[0].ports, strict=False))
    values = values_for(host, ports, job.instance if job.service else None)
    variables = {"XCE_HOST": host} | {f"XCE_PORT_{n.upper()}": str(ports[n]) for n in ports}
    if service := state.services.by_id.get(job.service):
        variables |= {"XCE_SERVICE": name_of(service), "XCE_INSTANCE": str(job.instance)}
    added = "".join(f"{name}={value}\0" for name, value in variables.items()).encode()
    health = spec.health and replace(
        spec.health, command=tuple(filled(each, values) for each in spec.health.command)
    )
    return replace(
        spec,
        arguments=tuple(filled(each, values) for each in spec.arguments),
        environment=filled(spec.environment, values) + added,
        output=filled(spec.output, values),
        error=filled(spec.error, values),
        health=health,
    )


def check_of(state: State, job: Job, term: int) -> CheckHealth:
    attempt = job.attempts[-1]
    spec = in_its_place(state, job, job.spec)
    assert spec.health
    name = spec.health.port
    port = attempt.hosts[0].ports[spec.ports.index(name)] if name else 0
    return CheckHealth(term, job.id, attempt.number, job.user, spec.health, port)

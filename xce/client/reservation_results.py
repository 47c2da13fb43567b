"""What the clients return about reservations."""

from datetime import datetime

from xce.client.result_base import Result, optional_time, to_cpus, to_time
from xce.client.session_results import Amounts
from xce.model import reservations
from xce.model.job_ids import format_job_id
from xce.model.session_ids import format_reservation, format_session

_HELD = ("allocated", "unreachable")
# A reservation is in the first of these that any of its resources is in.
_PRECEDENCE = ("pending", *_HELD, "rejected", "lost", "preempted", "revoked", "expired", "released")


class ReservedResource(Result):
    name: str
    state: str
    reason: str  # Why it waits, or why it ended.
    job_id: str  # Of its placeholder.
    cpus: float
    mem: int
    gpus: int
    on: str | None  # The host that it must have,
    prefer: str | None  # or prefers.
    host: str | None
    gpu_devices: tuple[int, ...]
    until: datetime | None


class Reservation(Result):
    id: str
    state: str
    reason: str
    user: str
    queue: str
    project: str
    tier: str
    priority: int
    session: str | None
    key: str | None
    created_at: datetime
    begin: datetime | None
    ttl_ms: int | None
    until: datetime | None  # When the first of what it holds expires.
    holds: Amounts
    running: int  # Jobs inside it.
    waiting: int
    resources: tuple[ReservedResource, ...]


def _resource_result(resource: reservations.ReservedResource) -> ReservedResource:
    wanted = resource.wanted
    return ReservedResource(
        name=wanted.name,
        state=resource.standing.name.lower() if resource.standing else "pending",
        reason=resource.reason,
        job_id=format_job_id(resource.job_id),
        cpus=to_cpus(wanted.millicpus),
        mem=wanted.memory_bytes,
        gpus=wanted.gpus,
        on=wanted.host if wanted.is_strict else None,
        prefer=None if wanted.is_strict else wanted.host or None,
        host=resource.host or None,
        gpu_devices=resource.gpus,
        until=optional_time(resource.until_ms),
    )


def reservation_result(view: reservations.ReservationView) -> Reservation:
    reservation, resources = view.reservation, tuple(map(_resource_result, view.resources))
    first = min(resources, key=lambda each: _PRECEDENCE.index(each.state))
    held = [each for each in resources if each.state in _HELD]
    millicpus = sum(round(each.cpus * 1000) for each in held)
    return Reservation(
        id=format_reservation(reservation.id),
        state=first.state,
        reason=first.reason,
        user=reservation.user,
        queue=reservation.queue,
        project=reservation.project,
        tier=reservation.tier.name.lower(),
        priority=reservation.priority,
        session=format_session(reservation.session) if reservation.session else None,
        key=reservation.key or None,
        created_at=to_time(reservation.created_ms),
        begin=optional_time(reservation.begin_ms),
        ttl_ms=reservation.ttl_ms or None,
        until=min((each.until for each in held if each.until), default=None),
        holds=Amounts(to_cpus(millicpus), sum(e.mem for e in held), sum(e.gpus for e in held), {}),
        running=view.running,
        waiting=view.waiting,
        resources=resources,
    )

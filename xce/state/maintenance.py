"""A host's maintenance: scheduled, then draining, and then over."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.bounds import check_range, check_size
from xce.model.commands import CallOffMaintenance, PlanMaintenance, TendMaintenance
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity
from xce.model.messages import Done
from xce.model.site_messages import HostsControlled
from xce.model.text import quoted
from xce.model.workers import Gate, Maintenance, Worker
from xce.state.gates import hosts_matching, requeue_batch_jobs
from xce.state.tables import State


def due_ms(maintenance: Maintenance) -> int | None:
    """When it next moves on by itself."""
    return (maintenance.end_ms or None) if maintenance.has_begun else maintenance.start_ms


def plan_maintenance(state: State, command: PlanMaintenance, author: Identity) -> HostsControlled:
    check_size("the reason", len(command.reason), limits.REASON_CHARACTERS, "characters")
    check_range("the duration in ms", command.duration_ms, 0, limits.DURATION_MS)
    start_ms = max(command.start_ms, state.now_ms)
    end_ms = command.end_ms
    if command.duration_ms:
        end_ms = (command.start_ms or state.now_ms) + command.duration_ms
    if command.end_ms and command.duration_ms:
        raise InvalidInput("give a maintenance either an end or a duration, and not both")
    if 0 < end_ms <= start_ms:
        raise InvalidInput("the maintenance would be over before it starts: give a later end")
    if max(start_ms, end_ms) > state.now_ms + 2 * limits.DURATION_MS:
        raise InvalidInput("the maintenance is more than 20 years away: check the year")
    maintenance = Maintenance(start_ms, end_ms, author.user, command.reason, command.requeue)
    names = hosts_matching(state, command.hosts)
    for name in names if start_ms > state.now_ms else ():
        if (earlier := state.workers[name].maintenance) and earlier.has_begun:
            raise Refused(
                Status.CONFLICT,
                f"{name} is in maintenance now, and a host has one at a time: "
                "use `xce maintenance end` first",
            )
    for name in names:
        _advance(state, replace(_without(state.workers[name]), maintenance=maintenance))
    return HostsControlled(len(names))


def call_off_maintenance(
    state: State, command: CallOffMaintenance, author: Identity
) -> HostsControlled:
    names = [name for name in hosts_matching(state, command.hosts) if name in state.in_maintenance]
    if not names:
        problem = f"{quoted(command.hosts)} has no maintenance: see `xce maintenance status`"
        raise Refused(Status.NOT_FOUND, problem)
    for name in names:
        state.put_worker(_without(state.workers[name]))
    return HostsControlled(len(names))


def tend_maintenance(state: State, command: TendMaintenance, author: Identity) -> Done:
    for name in command.hosts:
        if name in state.in_maintenance:
            _advance(state, state.workers[name])
    return Done()


def _without(worker: Worker) -> Worker:
    if (maintenance := worker.maintenance) and maintenance.has_begun:
        worker = replace(
            worker, gate=maintenance.earlier_gate, gate_reason=maintenance.earlier_reason
        )
    return replace(worker, maintenance=None)


def _advance(state: State, worker: Worker) -> None:
    maintenance = worker.maintenance
    assert maintenance
    if 0 < maintenance.end_ms <= state.now_ms:
        state.put_worker(_without(worker))
    elif maintenance.has_begun or maintenance.start_ms > state.now_ms:
        state.put_worker(worker)
    else:
        begun = replace(
            maintenance, has_begun=True, earlier_gate=worker.gate, earlier_reason=worker.gate_reason
        )
        reason = ": ".join(filter(None, (f"in maintenance by {begun.user}", begun.reason)))
        state.put_worker(replace(worker, gate=Gate.DRAINING, gate_reason=reason, maintenance=begun))
        if maintenance.requeue:
            requeue_batch_jobs(state, worker.name, maintenance.user)

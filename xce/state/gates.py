"""Opening and closing hosts and queues."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptResult, Ending
from xce.model.commands import SetGates, SwitchQueue
from xce.model.errors import Refusal, Refused, Status
from xce.model.identity import Identity
from xce.model.jobs import JobState, Stopping
from xce.model.messages import Done
from xce.model.site import QueueSwitch
from xce.model.site_messages import HostsControlled, QueueAction
from xce.model.text import quoted
from xce.model.workers import Gate
from xce.state.lookup import is_operator
from xce.state.orders import is_ending, stop
from xce.state.tables import State

_LAUNCHED = (Ending.EXITED, Ending.TIME_LIMIT, Ending.MEMORY_LIMIT, Ending.OVER_LIMIT)


def hosts_matching(state: State, hosts: str) -> list[str]:
    names = [name for name in state.workers if state.site.host_groups.matches(hosts, name)]
    if not names:
        problem = f"there is no host or host group {quoted(hosts)}: see `xce workers`"
        raise Refused(Status.NOT_FOUND, problem)
    return names


def set_gates(state: State, command: SetGates, author: Identity) -> HostsControlled | Refusal:
    """A host that is in maintenance gets the gate once that is over."""
    names, gate = hosts_matching(state, command.hosts), command.gate
    verb = "closed" if gate is Gate.CLOSED else "drained"
    reason = "" if gate is Gate.OPEN else _signed(verb, author, command.reason)
    for name in names:
        worker = replace(state.workers[name], launch_failures=0)
        if not (maintenance := worker.maintenance) or not maintenance.has_begun:
            state.put_worker(replace(worker, gate=gate, gate_reason=reason))
        elif gate is Gate.OPEN and len(names) == 1:
            return Refusal(Status.CONFLICT, f"{name} is in maintenance: use `xce maintenance end`")
        else:
            maintenance = replace(maintenance, earlier_gate=gate, earlier_reason=reason)
            state.put_worker(replace(worker, maintenance=maintenance))
        if command.requeue and gate is Gate.DRAINING:
            requeue_batch_jobs(state, name, author.user)
    return HostsControlled(len(names))


def requeue_batch_jobs(state: State, name: str, user: str) -> None:
    """Services move their own instances, as their minimums allow."""
    for job_id in state.jobs.placed_on(name):
        if not is_ending(job := state.jobs.rows[job_id]) and not job.service:
            why = f"requeued to drain {name}"
            stopping = Stopping(JobState.PENDING, why, limits.KILL_GRACE_MS, unless_done=True)
            stop(state, job, stopping, user, why)


def count_launch(state: State, name: str, result: AttemptResult) -> None:
    """Close a host that keeps failing to launch jobs. What a job does to itself never counts."""
    worker = state.workers[name]
    if result.ending is Ending.HOST_FAULT:
        worker = replace(worker, launch_failures=worker.launch_failures + 1)
        most = state.config.settings.workers.launch_failure_count
        if 0 < most <= worker.launch_failures and worker.gate is Gate.OPEN:
            reason = f"closed after {worker.launch_failures} failed launches: {result.detail}"
            worker = replace(worker, gate=Gate.CLOSED, gate_reason=reason)
        state.put_worker(worker)
    elif worker.launch_failures and result.ending in _LAUNCHED:
        state.put_worker(replace(worker, launch_failures=0))


def switch_queue(state: State, command: SwitchQueue, author: Identity) -> Done | Refusal:
    queue, action = state.site.queues.get(command.queue), command.action
    if queue is None:
        problem = f"there is no queue {quoted(command.queue)}: see `xce queues`"
        return Refusal(Status.NOT_FOUND, problem)
    if not is_operator(state, author, queue.name):
        problem = f"{author.user} is not an operator of queue {queue.name}: ask one who is"
        return Refusal(Status.FORBIDDEN, problem)
    switch = state.switches.get(queue.name, QueueSwitch(queue.name))
    if action in (QueueAction.OPEN, QueueAction.CLOSE):
        switch = replace(switch, open=action is QueueAction.OPEN)
    else:
        switch = replace(switch, active=action is QueueAction.ACTIVATE)
    if action in (QueueAction.CLOSE, QueueAction.INACTIVATE):
        switch = replace(switch, reason=_signed("set", author, command.reason))
    elif False not in (switch.open, switch.active):
        switch = replace(switch, reason="")
    state.switches[queue.name], state.has_switched_queue = switch, True
    return Done()


def _signed(verb: str, author: Identity, reason: str) -> str:
    return f"{verb} by {author.user}{': ' if reason else ''}{reason[: limits.REASON_CHARACTERS]}"

"""Opening and closing hosts and queues."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptResult, Ending
from xce.model.commands import SetGates, SwitchQueue
from xce.model.errors import Refusal, Status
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


def set_gates(state: State, command: SetGates, author: Identity) -> HostsControlled | Refusal:
    names = [name for name in state.workers if state.site.host_groups.matches(command.hosts, name)]
    if not names:
        problem = f"there is no host or host group {quoted(command.hosts)}: see `xce workers`"
        return Refusal(Status.NOT_FOUND, problem)
    verb = "closed" if command.gate is Gate.CLOSED else "drained"
    reason = "" if command.gate is Gate.OPEN else _signed(verb, author, command.reason)
    for name in names:
        worker = state.workers[name]
        state.put_worker(replace(worker, gate=command.gate, gate_reason=reason, launch_failures=0))
        requeues = command.requeue and command.gate is Gate.DRAINING
        for job_id in state.jobs.placed_on(name) if requeues else ():
            if not is_ending(job := state.jobs.rows[job_id]):
                why = f"requeued to drain {name}"
                stopping = Stopping(JobState.PENDING, why, limits.KILL_GRACE_MS, unless_done=True)
                stop(state, job, stopping, author.user, why)
    return HostsControlled(len(names))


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

"""Operations on hosts and queues, and on how they are shared."""

from xce.client.base import BaseClient, monotonic_ms
from xce.client.errors import WaitTimeout
from xce.client.operations.steps import Operation, ask, growing_pauses, read_all
from xce.client.site_results import (
    Limit,
    Load,
    Queue,
    Resource,
    Share,
    Worker,
    limit_result,
    load_result,
    queue_result,
    resource_results,
    share_result,
    worker_result,
)
from xce.client.timeouts import Duration
from xce.client.values import check_text
from xce.model import messages
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.limits import HOST_NAME_CHARACTERS, NAME_CHARACTERS, REASON_CHARACTERS
from xce.model.site_messages import (
    ControlHosts,
    ControlQueue,
    HostsControlled,
    QueueAction,
    Sharing,
    ShowSharing,
)
from xce.model.text import counted
from xce.model.units import format_duration, parse_duration
from xce.model.views import WorkerView
from xce.model.workers import Gate, WorkerState


def worker_views(stale: bool = False) -> Operation[list[WorkerView]]:
    request = messages.ListWorkers(stale=stale)
    return (yield from read_all(request, messages.WorkerPage, lambda page: page.workers))


def workers(client: BaseClient, *, stale: bool = False) -> Operation[list[Worker]]:
    """All workers, by name. With `stale`, any controller may answer, and may be behind."""
    return list(map(worker_result, (yield from worker_views(stale))))


def load(client: BaseClient) -> Operation[list[Load]]:
    """What each worker last reported: its load indices, and the values of resources' scripts."""
    return list(map(load_result, (yield from worker_views())))


def queues(client: BaseClient, *, stale: bool = False) -> Operation[list[Queue]]:
    """All queues, highest priority first."""
    answer = yield from ask(messages.ListQueues(stale), messages.QueueList)
    return [queue_result(view) for view in answer.queues]


def resources(client: BaseClient) -> Operation[list[Resource]]:
    """The site's own resources: the shared ones, and then each worker's."""
    sharing = yield from ask(ShowSharing(), Sharing)
    found = resource_results(sharing.resources, sharing.values)
    shared = {resource.name for resource in found}
    for view in (yield from worker_views()):
        own = resource_results(view.resources, view.values, view.name)
        found.extend(resource for resource in own if resource.name not in shared)
    return found


def limits(client: BaseClient) -> Operation[list[Limit]]:
    """How much of each limit is used, the fullest first."""
    return list(map(limit_result, (yield from ask(ShowSharing(), Sharing)).limits))


def shares(client: BaseClient) -> Operation[list[Share]]:
    """Fair share: whose jobs go first, and the use that puts them there."""
    return list(map(share_result, (yield from ask(ShowSharing(), Sharing)).shares))


def open_host(client: BaseClient, hosts: str) -> Operation[int]:
    """Let hosts take jobs again, and return how many they are.

    `hosts` is a name, a glob, a host group's name or `all`.
    """
    return _set_gate(Gate.OPEN, hosts, None)


def close_host(client: BaseClient, hosts: str, reason: str | None = None) -> Operation[int]:
    """Give hosts no new jobs. Those that run there go on."""
    return _set_gate(Gate.CLOSED, hosts, reason)


def drain_host(
    client: BaseClient,
    hosts: str,
    reason: str | None = None,
    *,
    requeue: bool = False,
    wait: bool = False,
    timeout: Duration | None = None,
) -> Operation[int]:
    """Like `close_host`, and each is `drained` once it has no jobs.

    `requeue` stops those jobs and runs them again elsewhere. `wait` returns only when none is
    left, or raises `WaitTimeout` after `timeout`.
    """
    timeout_ms = None if timeout is None else parse_duration(timeout)
    count = yield from _set_gate(Gate.DRAINING, hosts, reason, bool(requeue))
    if wait:
        yield from wait_until_empty(hosts.strip(), timeout_ms)
    return count


def _set_gate(gate: Gate, hosts: str, reason: str | None, requeue: bool = False) -> Operation[int]:
    request = ControlHosts(gate, parse_hosts(hosts), parse_reason(reason), requeue)
    return (yield from ask(request, HostsControlled)).count


def parse_hosts(hosts: str) -> str:
    hosts = check_text(hosts, "The host", 4 * HOST_NAME_CHARACTERS).strip()
    if not hosts:
        raise InvalidInput("The host's name is empty. Give a name, a glob, a host group or `all`.")
    return hosts


def parse_reason(reason: str | None) -> str:
    return check_text(reason, "The reason", REASON_CHARACTERS)


def wait_until_empty(hosts: str, timeout_ms: int | None) -> Operation[None]:
    from xce.model.config_text import parse_settings
    from xce.model.groups import Groups

    started_ms = monotonic_ms()
    config = yield from ask(messages.ShowConfig(), messages.ConfigText)
    groups = Groups(parse_settings(config.text).host_groups)
    for pause in growing_pauses():
        views = yield from worker_views()
        busy = [view for view in views if view.jobs and groups.matches(hosts, view.name)]
        if not busy:
            return
        for view in busy:
            if view.state == WorkerState.OK:
                advice = f"{view.name} was opened before it had drained. Drain it again."
                raise Refused(Status.CONFLICT, advice)
        if timeout_ms is not None and monotonic_ms() - started_ms >= timeout_ms:
            name = busy[0].name
            raise WaitTimeout(
                f"After {format_duration(timeout_ms)}, {name} still has "
                f"{counted(busy[0].jobs, 'job')} and goes on draining. "
                f"See `xce jobs --worker {name}`."
            )
        yield pause


def open_queue(client: BaseClient, queue: str) -> Operation[None]:
    """Let a queue accept jobs again."""
    return _switch(QueueAction.OPEN, queue, None)


def close_queue(client: BaseClient, queue: str, reason: str | None = None) -> Operation[None]:
    """Refuse new jobs for a queue. Those that it has still start."""
    return _switch(QueueAction.CLOSE, queue, reason)


def activate_queue(client: BaseClient, queue: str) -> Operation[None]:
    """Let a queue start jobs again."""
    return _switch(QueueAction.ACTIVATE, queue, None)


def inactivate_queue(client: BaseClient, queue: str, reason: str | None = None) -> Operation[None]:
    """Start none of a queue's jobs. It still accepts them, and those that run go on."""
    return _switch(QueueAction.INACTIVATE, queue, reason)


def _switch(action: QueueAction, queue: str, reason: str | None) -> Operation[None]:
    name = check_text(queue, "The queue", 4 * NAME_CHARACTERS)
    if not name:
        raise InvalidInput("The queue's name is empty. `xce queues` lists them.")
    yield from ask(ControlQueue(action, name, parse_reason(reason)), messages.Done)

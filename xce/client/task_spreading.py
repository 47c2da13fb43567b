"""Decides how many tasks a launch puts on each host of an allocation."""

from collections.abc import Iterable, Mapping, Sequence

from xce.client.values import check_text, parse_whole
from xce.model import limits
from xce.model.attempts import HostSlice
from xce.model.errors import InvalidInput
from xce.model.task_messages import TaskGroup
from xce.model.text import printable, quoted

_HOSTS_SHOWN = 10


def spread(
    allocation: Sequence[HostSlice],
    hosts: str | Iterable[str] | None,
    tasks: int | None,
    per_host: int | None,
) -> tuple[TaskGroup, ...]:
    """Groups in the order of their ranks. A mapping as `hosts` gives each one's count."""
    chosen = _choose(allocation, hosts) if hosts else allocation
    most = limits.TASKS_PER_REQUEST
    if tasks is not None and per_host is not None:
        raise InvalidInput("Give a number of tasks in all or for each host, not both.")
    if isinstance(hosts, Mapping) and hosts and tasks is None and per_host is None:
        chosen = [_choose(allocation, [name])[0] for name in hosts]
        counts = [parse_whole(each, "A host's tasks", 1, most) for each in hosts.values()]
    elif per_host is not None:
        counts = [parse_whole(per_host, "The tasks for each host", 1, most)] * len(chosen)
    elif tasks is not None:
        counts = _fill(chosen, parse_whole(tasks, "The number of tasks", 1, most))
    else:
        counts = [host.tasks for host in chosen]
    if sum(counts) > most:
        raise InvalidInput(
            f"That makes {sum(counts)} tasks, and one launch starts at most {most}. "
            "Run several launches side by side, each on some of the hosts."
        )
    pairs = zip(chosen, counts, strict=True)
    return tuple(TaskGroup(host.worker, count) for host, count in pairs if count)


def _fill(hosts: Sequence[HostSlice], tasks: int) -> list[int]:
    """Fill each host's slots in turn, and go round again while tasks remain."""
    rounds, rest = divmod(tasks, sum(host.tasks for host in hosts))
    counts = []
    for host in hosts:
        extra = min(rest, host.tasks)
        counts.append(rounds * host.tasks + extra)
        rest -= extra
    return counts


def _choose(allocation: Sequence[HostSlice], hosts: str | Iterable[str]) -> list[HostSlice]:
    texts = hosts if isinstance(hosts, Iterable) and not isinstance(hosts, str) else [hosts]
    names = [name.strip() for text in texts for name in check_text(text, "A host").split(",")]
    exact = {host.worker: host for host in allocation}
    found = dict.fromkeys(exact.get(name) or _find(allocation, name) for name in names)
    return list(found or allocation)


def _find(allocation: Sequence[HostSlice], name: str) -> HostSlice:
    """In any case, and with or without its domain, which mpirun drops."""
    near = [
        host
        for host in allocation
        if name.lower() in (host.worker.lower(), host.worker.lower().partition(".")[0])
    ]
    if len(near) == 1:
        return near[0]
    choices = near or allocation
    listed = ", ".join(printable(host.worker) for host in choices[:_HOSTS_SHOWN])
    more = f" and {len(choices) - _HOSTS_SHOWN} more" if len(choices) > _HOSTS_SHOWN else ""
    problem = "could be several of the job's hosts" if near else "is not one of the job's hosts"
    raise InvalidInput(f"{quoted(name)} {problem}. Use one of: {listed}{more}.")

"""Puts a step's tasks on CPUs of its job that no other step is using."""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import NamedTuple

from xce.cli.compat.options import Options
from xce.cli.compat.slurm import site, values
from xce.cli.compat.slurm.records import Record
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import counted, quoted

_SHORTEST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0


class Step(NamedTuple):
    hosts: dict[str, int]  # Those that it may use, with the job's own number of tasks on each.
    tasks: int
    nodes: tuple[int, int]
    node_tasks: int  # The most on one host.
    task_cpus: int


def plan(job: Record, options: Options, warn: Callable[[str], None]) -> Step:
    hosts = _hosts(job, options)
    node_tasks = options.read("--ntasks-per-node", values.count)
    nodes = options.read("--nodes", values.count_range)
    if nodes and nodes[0] > len(hosts):
        raise InvalidInput(
            f"The step asks for {nodes[0]} nodes, and may use {len(hosts)} of its job's. "
            "Lower --nodes."
        )
    if not nodes and site.named_hosts(options):
        nodes = len(hosts), len(hosts)
    fewest, most = nodes or (1, len(hosts))
    most = min(most, len(hosts))
    given = options.last("--ntasks")
    if node_tasks and (given is None or given.where):
        tasks = node_tasks * most
    else:
        tasks = options.read("--ntasks", values.count) or (most if nodes else sum(hosts.values()))
    if tasks > limits.TASKS_PER_REQUEST:
        raise InvalidInput(
            f"A step has at most {limits.TASKS_PER_REQUEST} tasks, not {tasks}. Use mpirun, or "
            "several steps."
        )
    if tasks < fewest:
        warn(f"{counted(tasks, 'task')} can't use {fewest} nodes, so the step takes {tasks}.")
    step = Step(
        hosts, tasks, (min(fewest, tasks), min(most, tasks)), node_tasks or tasks, job.task_cpus
    )
    cpus = dict(zip(job.job.workers, job.cpus_by_host, strict=True))
    stated = options.read("--cpus-per-task", values.count)
    for task_cpus in [stated] if stated else [job.task_cpus, 1]:
        if place(step._replace(task_cpus=task_cpus), cpus):
            return step._replace(task_cpus=task_cpus)
    if "--overcommit" in options and place(step._replace(task_cpus=0), cpus):
        return step._replace(task_cpus=0)
    raise InvalidInput(
        f"More processors requested than permitted: {counted(tasks, 'task')} of "
        f"{counted(stated or 1, 'CPU')} won't fit in job {job.id}. Ask for less, or add -O."
    )


def _hosts(job: Record, options: Options) -> dict[str, int]:
    hosts = dict(zip(job.job.workers, job.tasks_by_host, strict=True))
    # mpirun drops their domains.
    known = {name.lower().partition(".")[0]: name for name in hosts} | {
        name: name for name in hosts
    }
    named = site.named_hosts(options)
    if foreign := [name for name in named if name not in known]:
        raise InvalidInput(f"{quoted(foreign[0])} is not a node of the job. Use {job.node_list}.")
    wanted = {known[name] for name in named} or set(hosts)
    wanted -= {known.get(name, name) for name in options.read("--exclude", site.hosts_in) or ()}
    first = options.read("--relative", lambda text: values.count(text, 0)) or 0
    found = {name: count for name, count in list(hosts.items())[first:] if name in wanted}
    if not found:
        raise InvalidInput(f"The options leave the step none of its job's nodes, {job.node_list}.")
    return found


def place(step: Step, free_cpus: dict[str, int]) -> dict[str, int]:
    """How many tasks go on each host. It is empty if they don't fit."""
    room = {
        name: min(
            step.node_tasks, free_cpus[name] // step.task_cpus if step.task_cpus else step.tasks
        )
        for name in step.hosts
    }
    names = [name for name in room if room[name]]
    chosen = names[: step.nodes[1]]
    if sum(room[name] for name in chosen) < step.tasks:
        roomiest = set(sorted(names, key=lambda name: -room[name])[: step.nodes[1]])
        chosen = [name for name in names if name in roomiest]
    if len(chosen) < step.nodes[0] or sum(room[name] for name in chosen) < step.tasks:
        return {}
    counts = dict.fromkeys(chosen, 0)
    for _ in range(step.tasks):
        # Evenly, and beyond the job's own number on a host only when all have theirs.
        open_hosts = (name for name in chosen if counts[name] < room[name])
        counts[
            min(
                open_hosts,
                key=lambda name: (counts[name] >= max(1, step.hosts[name]), counts[name]),
            )
        ] += 1
    return counts


@contextmanager
def claimed(
    job: Record, step: Step, warn: Callable[[str], None], *, overlaps: bool
) -> Iterator[dict[str, int]]:
    """Each CPU is a byte of a file, whose locks the kernel frees however an `srun` ends."""
    cpus = dict(zip(job.job.workers, job.cpus_by_host, strict=True))
    if overlaps or not step.task_cpus:
        yield place(step, cpus)
        return
    starts = dict(zip(cpus, accumulate(cpus.values(), initial=1), strict=False))
    places = {name: range(starts[name], starts[name] + cpus[name]) for name in step.hosts}
    name = f".srun-{os.getuid()}-{job.raw_id}-{job.job.attempt}"
    path = os.path.join(tempfile.gettempdir(), name)
    with ExitStack() as stack:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, descriptor)
            pause_s = _SHORTEST_PAUSE_S
            while not (counts := _try_to_claim(descriptor, step, places)):
                if pause_s < _LONGEST_PAUSE_S <= 2 * pause_s:
                    warn(f"the step waits for CPUs that others of job {job.id} are using.")
                time.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        except OSError as error:  # Some shared file systems have no locks.
            warn(f"steps may share CPUs, since {path} can't be locked: {error.strerror}.")
            counts = place(step, cpus)
        yield counts


def _try_to_claim(descriptor: int, step: Step, places: dict[str, range]) -> dict[str, int]:
    def take(byte: int) -> bool:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            return False
        return True

    fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, 0)  # One `srun` chooses at a time.
    free = {name: list(filter(take, its)) for name, its in places.items()}
    counts = place(step, {name: len(its) for name, its in free.items()})
    for name, its in free.items():
        for byte in its[counts.get(name, 0) * step.task_cpus :]:
            fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, byte)
    fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, 0)
    return counts

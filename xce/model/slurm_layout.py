"""How many of a Slurm job's tasks and CPUs are on each of its hosts.

A task is usually one of the job's slots. Where Slurm counts memory or GPUs by the node, a slot is
all that the job has on a host, and these labels say what it stands for.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from xce.model import limits

TASKS = "slurm-tasks"
TASKS_PER_NODE = "slurm-tasks-per-node"
CPUS_PER_TASK = "slurm-cpus-per-task"

_REPEATED = re.compile(r"([0-9]{1,9})(?:\(x([0-9]{1,9})\))?")


def number_in(labels: Mapping[str, str], name: str) -> int:
    """Zero if there is none. Users can change labels to anything."""
    text = labels.get(name, "")
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0


def evenly(tasks: int, hosts: int) -> list[int]:
    each, extra = divmod(tasks, hosts)
    return [each + (place < extra) for place in range(hosts)]


def tasks_by_host(labels: Mapping[str, str], slots: Sequence[int]) -> list[int]:
    if tasks := number_in(labels, TASKS):
        return evenly(tasks, len(slots))
    return [number_in(labels, TASKS_PER_NODE) or count for count in slots]


def cpus_by_host(millicpus: int, slots: Sequence[int]) -> list[int]:
    return [max(count, count * millicpus // 1000) for count in slots]


def format_counts(counts: Iterable[int]) -> str:
    """As in `4(x2),3`."""
    runs = ((count, len(list(same))) for count, same in itertools.groupby(counts))
    return ",".join(f"{count}(x{times})" if times > 1 else str(count) for count, times in runs)


def parse_counts(text: str) -> list[int]:
    runs = (itertools.repeat(int(each[1]), int(each[2] or 1)) for each in _REPEATED.finditer(text))
    return list(itertools.islice(itertools.chain.from_iterable(runs), limits.TASKS))

"""Turns Slurm's tasks, nodes and amounts for each node into XCE's equal slots."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xce.cli.compat import lookup
from xce.cli.compat.options import Options
from xce.cli.compat.slurm import values
from xce.cli.compat.slurm.job_variables import MEMORY
from xce.client.blocking import Client
from xce.model import slurm_layout
from xce.model.errors import InvalidInput
from xce.model.text import quoted


def _typed_count(text: str) -> tuple[str, int]:
    kind, _, number = text.strip().rpartition(":")
    return kind, values.count(number, 0)


def amounts(text: str) -> list[tuple[str, str, int]]:
    """The name, type and number of each item of --gres or --licenses."""
    found = []
    for item in values.items(text) if text.lower() != "none" else ():
        name, *rest = item.removeprefix("gres:").removeprefix("gres/").split(":")
        number = values.count(rest.pop(), 0) if rest and rest[-1].isdigit() else 1
        if len(rest) > 1 or not name or (rest and name.lower() != "gpu"):
            raise InvalidInput(f"{quoted(item)} will not do. Write NAME:N, or gpu:TYPE:N.")
        found.append((name.lower(), "".join(rest), number))
    return found


@dataclass
class Shape:
    """Keywords for `submit`, in parts that others add to."""

    keywords: dict[str, Any]
    require: list[str]
    labels: dict[str, str] = field(default_factory=dict)
    resources: dict[str, int] = field(default_factory=dict)


class Wishes:
    """What the options ask for. Zero stands for no wish."""

    def __init__(self, client: Client, options: Options, named_hosts: list[str]) -> None:
        def number(name: str) -> int:
            return options.read(name, values.count) or 0

        self._client, self._options, self._named_hosts = client, options, named_hosts
        self._queue = options.text("--partition") or None
        self.gpu_types: set[str] = set()
        self.gpus, self.task_gpus, self.node_gpus = map(
            self._gpus, ("--gpus", "--gpus-per-task", "--gpus-per-node")
        )
        self.node_resources: dict[str, int] = {}
        for name, kind, amount in options.read("--gres", amounts) or ():
            if name == "gpu":
                self.node_gpus = max(self.node_gpus, amount)
                self.gpu_types.add(kind)
            else:
                self.node_resources[name] = amount
        self.nodes = options.read("--nodes", values.count_range)
        self.node_tasks = number("--ntasks-per-node")
        gpus = self.gpus or self.node_gpus * (self.nodes or (1, 1))[0]
        self.tasks = number("--ntasks") or number("--ntasks-per-gpu") * gpus
        if self.task_gpus and self.gpus and not self.tasks:
            self.tasks = math.ceil(self.gpus / self.task_gpus)
        self.task_cpus, self.gpu_cpus = number("--cpus-per-task") or 1, number("--cpus-per-gpu")
        self.least_cpus = number("--mincpus")
        # The three kinds exclude each other, so the command line's replaces the script's.
        last = options.last(*MEMORY)
        self.memory = dict.fromkeys(MEMORY, 0)
        if last:
            self.memory[last.option.name] = options.read(last.option.name, values.mebibytes) or 0
        self.is_exclusive, self.is_overcommitted = (
            "--exclusive" in options,
            "--overcommit" in options,
        )

    def _gpus(self, name: str) -> int:
        kind, number = self._options.read(name, _typed_count) or ("", 0)
        self.gpu_types.add(kind)
        return number

    @property
    def _counts_by_node(self) -> bool:
        return any(
            (
                *(self.memory["--mem"], self.gpus, self.node_gpus, self.node_resources),
                *(self.least_cpus, self.gpu_cpus, self.is_exclusive, self.is_overcommitted),
            )
        )

    @cached_property
    def _largest_host(self) -> tuple[int, int]:
        """The most CPUs, and the most GPUs, that any host of the queue has."""
        settings = lookup.settings_of(self._client)
        queue = lookup.queue_named(settings, self._queue)
        hosts = lookup.hosts_of_queue(settings, queue, self._client.workers())
        return max((each.cpus for each in hosts), default=0), max(
            (each.gpus for each in hosts), default=0
        )

    def _fewest_nodes(self) -> int:
        cpus, gpus = self._largest_host if max(self.tasks, self.gpus) > 1 else (0, 0)
        needs = [1, math.ceil(self.gpus / gpus) if gpus else 1]
        if cpus and not self.is_overcommitted:
            needs.append(math.ceil(self.tasks / max(1, cpus // self.task_cpus)))
        if gpus and self.task_gpus:
            needs.append(math.ceil(self.tasks / max(1, gpus // self.task_gpus)))
        return max(needs)

    def _node_range(self) -> tuple[int, int] | None:
        """None leaves it to the scheduler."""
        named = len(self._named_hosts)
        nodes = self.nodes or ((named, named) if named else None)
        if nodes and named and nodes[0] > named:
            raise InvalidInput("--nodelist names fewer hosts than --nodes asks for. Name them all.")
        if not self.tasks and (nodes or not self.gpus):
            return nodes or (1, 1)
        if nodes is None and not (self.node_tasks or self._counts_by_node):
            return None
        fewest, most = nodes or (1, math.inf)
        if self.tasks and self.node_tasks:
            needed = math.ceil(self.tasks / self.node_tasks)
            if needed > most:
                raise InvalidInput(
                    f"{self.tasks} tasks at {self.node_tasks} for each node need {needed} nodes. "
                    "Raise --nodes or --ntasks-per-node."
                )
        else:
            needed = self._fewest_nodes() if fewest < most else fewest
        chosen = int(min(max(fewest, needed), most, self.tasks or math.inf))
        return chosen, chosen

    def shape(self) -> Shape:
        nodes = self._node_range()
        if nodes is None:
            return Shape(self._slots(self.tasks, self.task_cpus, self.task_gpus), [])
        fewest, most = nodes
        each = math.ceil(self.tasks / fewest) if self.tasks else self.node_tasks or 1
        tasks = self.tasks or each * fewest
        if fewest == most == math.ceil(tasks / each) and not self._counts_by_node:
            span = [f"span[ptile={each}]"] if tasks > 1 else []
            return Shape(self._slots(tasks, self.task_cpus, self.task_gpus), span)
        return self._by_node(nodes, each)

    def _by_node(self, nodes: tuple[int, int], tasks: int) -> Shape:
        gpus = max(self.node_gpus, self.task_gpus * tasks, math.ceil(self.gpus / nodes[0]))
        cpus = self.task_cpus * (1 if self.is_overcommitted else tasks)
        cpus = max(cpus, self.least_cpus, self.gpu_cpus * gpus)
        require = ["span[ptile=1]"] if nodes[1] > 1 else []
        if self.is_exclusive:
            cpus = self._whole_host_cpus(nodes[0], cpus)
            require.append(f"select[ncpus=={cpus}]")
        shape = Shape(self._slots(nodes, cpus, gpus), require, resources=self.node_resources)
        if self.tasks > nodes[0] or (self.tasks and cpus != self.task_cpus):
            shape.labels[slurm_layout.TASKS] = str(self.tasks)
        elif self.node_tasks and not self.tasks:
            shape.labels[slurm_layout.TASKS_PER_NODE] = str(tasks)
        if cpus != self.task_cpus:
            shape.labels[slurm_layout.CPUS_PER_TASK] = str(self.task_cpus)
        return shape

    def _whole_host_cpus(self, hosts: int, least: int) -> int:
        workers = self._client.workers() if self._named_hosts else []
        sizes = {each.cpus for each in workers if each.name in self._named_hosts}
        if len(sizes) == 1 and min(sizes) >= least:
            return min(sizes)
        return lookup.whole_host_cpus(self._client, self._queue, hosts, least)

    def _slots(self, count: int | tuple[int, int], cpus: int, gpus: int) -> dict[str, Any]:
        each_node, each_cpu, each_gpu = self.memory.values()
        if each_gpu and not gpus:
            raise InvalidInput("--mem-per-gpu is for a job with GPUs. Ask for some, or use --mem.")
        memory = each_node + each_cpu * cpus + each_gpu * gpus
        return {"tasks": count, "cpus": cpus, "gpus": gpus or None, "mem": memory or None}

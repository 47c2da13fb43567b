"""Hosts and queues in Slurm's words."""

import re
from typing import NamedTuple

from xce.cli.compat import lookup
from xce.cli.compat.slurm.records import NULL
from xce.client.blocking import Client
from xce.client.site_results import Queue, Worker
from xce.model import limits

# In the order of a listing, with their short forms.
STATES = {
    "down*": "down*",
    "draining": "drng",
    "drained": "drain",
    "mixed": "mix",
    "allocated": "alloc",
    "idle": "idle",
}


class Node(NamedTuple):
    worker: Worker
    load: dict[str, float | str]

    @property
    def state(self) -> str:
        worker = self.worker
        if worker.state == "unavailable":
            return "down*"
        if worker.state != "ok":
            return "draining" if worker.jobs else "drained"
        if not worker.jobs and not worker.cpus_used:
            return "idle"
        return "allocated" if worker.cpus_used >= worker.cpus else "mixed"

    @property
    def cpu_counts(self) -> tuple[int, int, int, int]:
        """Those that are allocated, idle or out of use, and all."""
        total = self.worker.cpus
        used = min(total, -int(-self.worker.cpus_used // 1))
        idle = total - used if self.worker.state == "ok" else 0
        return used, idle, total - used - idle, total

    @property
    def memory(self) -> int:
        return self.worker.mem // limits.MIB

    @property
    def free_memory(self) -> int | str:
        free = self.load.get("mem")
        return int(free) // limits.MIB if isinstance(free, int | float) else "N/A"

    @property
    def cpu_load(self) -> str:
        load = self.load.get("r1m")
        return f"{load:.2f}" if isinstance(load, int | float) else "N/A"

    @property
    def features(self) -> str:
        labels = self.worker.labels.items()
        words = (name if value in ("", "true") else f"{name}={value}" for name, value in labels)
        return ",".join(words) or NULL

    @property
    def gres(self) -> str:
        counts = {"gpu": self.worker.gpus} | {
            each.name: each.capacity for each in self.worker.resources
        }
        return ",".join(f"{name}:{count}" for name, count in counts.items() if count) or NULL


class Partition(NamedTuple):
    queue: Queue
    default_time_ms: int
    users: str  # Empty if anyone may use it.
    nodes: list[Node]

    @property
    def state(self) -> str:
        if self.queue.open:
            return "up" if self.queue.active else "down"
        return "drain" if self.queue.active else "inact"


def name_order(name: str) -> list[str | int]:
    """`w2` comes before `w10`."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def survey(client: Client) -> tuple[list[Node], list[Partition]]:
    settings, loads = (
        lookup.settings_of(client),
        {each.name: each.indices for each in client.load()},
    )
    workers = sorted(client.workers(), key=lambda each: name_order(each.name))
    nodes = {each.name: Node(each, loads.get(each.name, {})) for each in workers}
    queues = {each.name: each for each in client.queues()}
    partitions = [
        Partition(
            queues[rules.name],
            rules.default_time_ms,
            ",".join(rules.users),
            [nodes[each.name] for each in lookup.hosts_of_queue(settings, rules, workers)],
        )
        for rules in settings.queues
        if rules.name in queues
    ]
    return list(nodes.values()), partitions

"""The metrics that only a primary can give: workers, queues, resources, limits and services."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client import Metric

from xce.api.metric_families import gauge, single
from xce.api.metric_lending import Lending, lending_families
from xce.api.metric_services import service_families
from xce.client.site_results import limit_result, resource_results
from xce.model.limits import MIB
from xce.model.service_messages import ServiceView
from xce.model.site_messages import Sharing
from xce.model.values import LOAD_INDICES
from xce.model.views import QueueView, WorkerView
from xce.model.workers import WorkerState


class Site(NamedTuple):
    workers: tuple[WorkerView, ...]
    queues: tuple[QueueView, ...]
    sharing: Sharing
    services: tuple[ServiceView, ...]
    lending: Lending


# The end of a name, what it counts, and how to read it.
_AMOUNTS: tuple[tuple[str, str, Callable[[WorkerView], float]], ...] = (
    ("cpus", "CPUs", lambda view: view.facts.cpus),
    ("cpus_used", "CPUs that jobs have claimed", lambda view: view.used_millicpus / 1000),
    ("memory_bytes", "Memory", lambda view: view.facts.memory_bytes),
    ("memory_used_bytes", "Memory that jobs have claimed", lambda view: view.used_memory_bytes),
    ("gpus", "GPUs", lambda view: view.facts.gpus),
    ("gpus_used", "GPUs that jobs have claimed", lambda view: view.used_gpus),
)

# By load index: the metric, its meaning, and the factor to its base unit.
_LOAD = {
    "r1m": ("xce_worker_run_queue_length", "The run queue's length, over a minute.", 1),
    "ut": ("xce_worker_cpu_busy_ratio", "How busy its CPUs are, from 0 to 1.", 1),
    "pg": ("xce_worker_swapped_pages_per_second", "Pages that it swaps.", 1),
    "io": ("xce_worker_disk_bytes_per_second", "Its disk traffic.", 1024),
    "mem": ("xce_worker_memory_free_bytes", "Its free memory.", MIB),
    "swp": ("xce_worker_swap_free_bytes", "Its free swap.", MIB),
    "tmp": ("xce_worker_tmp_free_bytes", "Free space on its data directory's disk.", MIB),
}
_LABELS = ("worker",)


def site_families(site: Site) -> Iterator[Metric]:
    # What a silent worker last said would pass for a current reading.
    present = [view for view in site.workers if view.state != WorkerState.UNAVAILABLE]
    yield from _queues(site.queues)
    yield from _sharing(site.sharing)
    yield from _states(site.workers)
    yield from _amounts(present)
    yield from _own_resources(present, site.sharing)
    yield from _load(present)
    yield from service_families(site.services)
    yield from lending_families(site.lending)


def _queues(queues: tuple[QueueView, ...]) -> Iterator[Metric]:
    yield gauge(
        "xce_queue_open",
        "1 if the queue accepts jobs.",
        ("queue",),
        (((queue.name,), queue.open) for queue in queues),
    )
    yield gauge(
        "xce_queue_active",
        "1 if the queue starts jobs.",
        ("queue",),
        (((queue.name,), queue.active) for queue in queues),
    )


def _sharing(sharing: Sharing) -> Iterator[Metric]:
    labels = ("resource", "resource_instance")  # Prometheus keeps `instance` for itself.
    yield gauge(
        "xce_shared_resource_capacity",
        "How much there is of a shared resource.",
        labels,
        (((each.name, each.instance), each.capacity) for each in sharing.resources),
    )
    yield gauge(
        "xce_shared_resource_used",
        "How much of a shared resource jobs have claimed.",
        labels,
        (((each.name, each.instance), each.used) for each in sharing.resources),
    )
    yield gauge(
        "xce_shared_resource_value",
        "A shared number or boolean that jobs can't claim.",
        labels,
        (
            ((each.name, each.instance or ""), each.value)
            for each in resource_results((), sharing.values)
            if isinstance(each.value, int | float)
        ),
    )
    yield gauge(
        "xce_limit_used_ratio",
        "How much of a limit is used. One that allows nothing is full.",
        ("limit", "scope", "resource"),
        (
            (
                (each.name, each.scope or "", each.resource),
                each.used / each.allowed if each.allowed else 1,
            )
            for each in map(limit_result, sharing.limits)
        ),
    )


def _states(workers: tuple[WorkerView, ...]) -> Iterator[Metric]:
    counts = Counter(view.state for view in workers)
    yield gauge(
        "xce_workers",
        "Workers in each state.",
        ("state",),
        (((state.name.lower(),), counts[state]) for state in WorkerState),
    )
    yield gauge(
        "xce_worker_state",
        "1, with the state that the worker is in.",
        (*_LABELS, "state"),
        (((view.name, view.state.name.lower()), 1) for view in workers),
    )
    yield gauge(
        "xce_worker_jobs",
        "Jobs that hold resources on the worker.",
        _LABELS,
        (((view.name,), view.jobs) for view in workers),
    )


def _amounts(workers: list[WorkerView]) -> Iterator[Metric]:
    for ending, what, read in _AMOUNTS:
        total = round(sum(map(read, workers)), 3)
        yield single(f"xce_{ending}", f"{what}, on all workers that are not unavailable.", total)
        # Most hosts have no GPUs, and two series for each would say so.
        chosen = [view for view in workers if view.facts.gpus] if "gpus" in ending else workers
        rows = (((view.name,), read(view)) for view in chosen)
        yield gauge(f"xce_worker_{ending}", f"{what}, on the worker.", _LABELS, rows)


def _own_resources(workers: list[WorkerView], sharing: Sharing) -> Iterator[Metric]:
    labels = (*_LABELS, "resource")
    shared = {each.name for each in resource_results(sharing.resources, sharing.values)}
    claimable = [
        ((view.name, each.name), each)
        for view in workers
        for each in view.resources
        if each.name not in shared
    ]
    yield gauge(
        "xce_worker_resource_capacity",
        "How much the worker has of one of the site's resources.",
        labels,
        ((key, each.capacity) for key, each in claimable),
    )
    yield gauge(
        "xce_worker_resource_used",
        "How much of that resource jobs have claimed.",
        labels,
        ((key, each.used) for key, each in claimable),
    )
    yield gauge(
        "xce_worker_resource_value",
        "A number or boolean that a resource's script reported on the worker.",
        labels,
        (
            ((view.name, each.name), each.number)
            for view in workers
            for each in view.load
            if not (each.is_text or each.name in LOAD_INDICES)
            and each.name.partition("/")[0] not in shared
        ),
    )


def _load(workers: list[WorkerView]) -> Iterator[Metric]:
    for index, (name, meaning, factor) in _LOAD.items():
        rows = (
            ((view.name,), each.number * factor)
            for view in workers
            for each in view.load
            if each.name == index
        )
        yield gauge(name, meaning, _LABELS, rows)

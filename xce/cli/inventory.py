"""The commands that list hosts and queues, and how they are shared."""

from collections.abc import Sequence

import click

from xce.cli.job_tables import local, rounded
from xce.cli.options import json_option, with_client
from xce.cli.render import Row, pairs_text, print_notice, print_results
from xce.client.blocking import Client
from xce.client.site_results import Limit, Load, Queue, Resource, Share, Worker
from xce.model.site import DEFAULT_POOL
from xce.model.units import format_duration, format_size
from xce.model.values import LOAD_INDICES, SIZE_NAMES

_NO_WORKERS = "No worker has joined. Start one with: xce worker --config worker.toml"

stale_option = click.option(
    "--stale", is_flag=True, help="Let any controller answer, even without a primary. It may lag."
)


@click.command()
@stale_option
@json_option
@with_client
def workers(client: Client, stale: bool, as_json: bool) -> None:
    """List the workers, with what is in use on each."""
    found = client.workers(stale=stale)
    print_workers(found, as_json=as_json)


def print_workers(found: Sequence[Worker], *, as_json: bool = False) -> None:
    has_pools = any(worker.pools not in ((), (DEFAULT_POOL,)) for worker in found)
    print_results(found, as_json, lambda worker: _worker_row(worker, has_pools), _NO_WORKERS)


def _worker_row(worker: Worker, has_pools: bool) -> Row:
    return {
        "NAME": worker.name,
        "STATE": worker.state if worker.takes_jobs else f"{worker.state} (takes no jobs)",
        "JOBS": worker.jobs,
        "CPUS": f"{worker.cpus_used}/{worker.cpus}",
        "MEMORY": f"{format_size(worker.mem_used)}/{format_size(worker.mem)}",
        "GPUS": f"{worker.gpus_used}/{worker.gpus}" if worker.gpus else None,
        "SLOTS": None if worker.slots is None else f"{worker.slots_used}/{worker.slots}",
        "POOLS": ",".join(worker.pools) if has_pools else None,
        "LABELS": pairs_text(worker.labels),
        "TAINTS": ",".join(worker.taints),
        "EXECUTOR": worker.executor,
        "DEDICATED TO": worker.dedicated,
        "MAINTENANCE": worker.maintenance and local(worker.maintenance.start),
        "RUNS AS": worker.user,
        "LIMITS BY": worker.enforcement,
        "SINCE": local(worker.since),
        "REASON": worker.reason,
    }


@click.command()
@json_option
@with_client
def load(client: Client, as_json: bool) -> None:
    """List each worker's load indices, and what resources' scripts report."""
    found = client.load()
    print_results(found, as_json, _load_row, _NO_WORKERS)
    for each in () if as_json else found:
        for name, problem in each.problems.items():
            print_notice(f"Warning: {each.name} has no value for {name}: {problem}")


def _index_text(name: str, value: float | str | None) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if name in SIZE_NAMES:
        return format_size(int(value))
    return f"{value:.0%}" if name == "ut" else f"{value:.2f}".rstrip("0").rstrip(".")


def _load_row(load: Load) -> Row:
    others = {name: value for name, value in load.indices.items() if name not in LOAD_INDICES}
    return {
        "NAME": load.name,
        "STATE": load.state,
        **{name: _index_text(name, load.indices.get(name)) for name in LOAD_INDICES},
        "SCRIPTS": pairs_text(others),
        "REASON": load.reason,
    }


@click.command()
@stale_option
@json_option
@with_client
def queues(client: Client, stale: bool, as_json: bool) -> None:
    """List the queues, highest priority first."""
    print_results(client.queues(stale=stale), as_json, _queue_row, "There are no queues.")


def _queue_row(queue: Queue) -> Row:
    return {
        "NAME": queue.name,
        "PRIORITY": queue.priority,
        "DEFAULT": "yes" if queue.default else None,
        "STATE": f"{'open' if queue.open else 'closed'},{'active' if queue.active else 'inactive'}",
        "PENDING": queue.pending,
        "HELD": queue.held,
        "RUNNING": queue.running - queue.suspended,
        "SUSPENDED": queue.suspended,
        "MAX_TIME": queue.max_time_ms and format_duration(queue.max_time_ms),
        "DESCRIPTION": queue.description,
        "REASON": queue.reason,
    }


@click.command()
@json_option
@with_client
def resources(client: Client, as_json: bool) -> None:
    """List the site's own resources, such as licences, and how much of each is claimed."""
    none = "No resources. Define them under [resources] in cluster.toml."
    print_results(client.resources(), as_json, _resource_row, none)


def _resource_row(resource: Resource) -> Row:
    shared = f"shared by {resource.instance}" if resource.instance else "shared"
    return {
        "NAME": resource.name,
        "WHERE": resource.worker or shared,
        "USED": resource.used,
        "CAPACITY": resource.capacity,
        "VALUE": resource.value,
    }


@click.command()
@json_option
@with_client
def limits(client: Client, as_json: bool) -> None:
    """List the limits, and how much of each is used."""
    print_results(client.limits(), as_json, _limit_row, "No limits. Define them in cluster.toml.")


def _limit_row(limit: Limit) -> Row:
    used, allowed = (
        format_size(int(amount)) if limit.resource == "mem" else amount
        for amount in (limit.used, limit.allowed)
    )
    return {
        "NAME": limit.name,
        "FOR": limit.scope or "all together",
        "RESOURCE": limit.resource,
        "USED": used,
        "ALLOWED": allowed,
    }


@click.command()
@json_option
@with_client
def shares(client: Client, as_json: bool) -> None:
    """List the fair shares. Among equal priorities, the lowest rank goes first."""
    print_results(client.shares(), as_json, _share_row, "Nobody has used the cluster yet.")


def _share_row(share: Share) -> Row:
    return {
        "RANK": share.rank,
        "NAME": share.name,
        "WEIGHT": f"{share.weight:g}",
        "RUNNING_CPUS": share.running_cpus,
        "PAST_CPU_TIME": rounded(share.past_cpu_ms),
    }

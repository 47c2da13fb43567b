"""Finds the jobs and hosts that a command names."""

from collections import Counter
from collections.abc import Iterable, Sequence

from xce.client.blocking import Client
from xce.client.operations.jobs import batches, fetch_all
from xce.client.results import Job, job_result
from xce.client.site_results import Worker
from xce.client.values import parse_job_id
from xce.model.config import Settings
from xce.model.config_text import parse_settings
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.groups import Groups
from xce.model.messages import ListJobs
from xce.model.site import Queue
from xce.model.text import quoted


def find_jobs(client: Client, job_ids: Iterable[str]) -> dict[str, Job]:
    """By XCE's id, and also from the history. Those that don't exist are left out."""
    found: dict[str, Job] = {}
    pending = list(batches(list(dict.fromkeys(map(parse_job_id, job_ids)))))
    while pending:
        batch = pending.pop()
        try:
            jobs = map(job_result, client._run(fetch_all(ListJobs(job_ids=batch))))
            found.update((job.id, job) for job in jobs)
        except Refused as error:
            if error.status != Status.NOT_FOUND:
                raise
            if half := len(batch) // 2:  # One that is missing fails its whole request.
                pending += (batch[:half], batch[half:])
    return found


def elements_of(client: Client, job: Job, states: Sequence[str] = ()) -> list[Job]:
    """An array's elements, or else the job itself. With `states`, only those in one of them."""
    if job.array is None:
        return [job] if not states or job.state in states else []
    if states and not any((job.counts or {}).get(state) for state in states):
        return []
    try:
        return client.jobs(array=job.id, state=states or None)
    except Refused as error:
        if error.status != Status.NOT_FOUND:
            raise
    past = client.history(array=job.id, limit=0).jobs
    return [each for each in past if not states or each.state in states]


def settings_of(client: Client) -> Settings:
    return parse_settings(client.config().text)


def queue_named(settings: Settings, name: str | None) -> Queue:
    """None stands for the default queue."""
    for queue in settings.queues:
        if queue.name == name if name else queue.default:
            return queue
    names = ", ".join(queue.name for queue in settings.queues)
    raise InvalidInput(f"There is no queue {quoted(name or '')}. Use one of: {names}.")


def hosts_of_queue(settings: Settings, queue: Queue, workers: Iterable[Worker]) -> list[Worker]:
    groups, pools = Groups(settings.host_groups), set(queue.pools)
    return [
        each
        for each in workers
        if not pools.isdisjoint(each.pools) and groups.admits(queue.hosts, each.name)
    ]


def whole_host_cpus(client: Client, queue: str | None, hosts: int, least_cpus: float) -> int:
    """How many CPUs to claim on each of a job's hosts, so that it has them to itself.

    The job must also require that many `ncpus`. It is the commonest size that will do.
    """
    settings = settings_of(client)
    workers = hosts_of_queue(settings, queue_named(settings, queue), client.workers())
    sizes = Counter(each.cpus for each in workers if each.cpus >= least_cpus)
    if not sizes:
        raise InvalidInput(
            f"No host of the queue has {least_cpus:g} CPUs or more, so there is none to take "
            "whole. Ask for fewer, or wait until one has joined."
        )
    usable = Counter(each.cpus for each in workers if each.state == "ok" and not each.taints)
    return max(sizes, key=lambda size: (sizes[size] >= hosts, usable[size], sizes[size], -size))

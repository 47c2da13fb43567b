"""Whether a job could ever start in its reservation."""

from collections import Counter
from contextlib import suppress

from xce.cli.render import print_notice
from xce.client.blocking_base import BlockingBase
from xce.client.operations import jobs, reservations
from xce.client.reservation_results import Reservation
from xce.client.results import Job
from xce.model.errors import XceError

_WORDS = {"cpus": "CPUs", "mem": "memory", "gpus": "GPUs"}


def warn_if_too_large(client: BlockingBase, job_id: str, reservation_id: str) -> None:
    with suppress(XceError):  # The job is submitted, and its id must still be printed.
        job: Job = client._run(jobs.show(client, job_id))
        found: Reservation = client._run(reservations.reservation(client, reservation_id))
        if not job.finished and not job.started_at and (short := _lacking(job, found)):
            print_notice(
                f"Warning: job {job_id} needs more {_WORDS[short]} than {found.id} has for it, "
                f"and waits until that grows. See `xce reservation expand {found.id} --help`."
            )


def _lacking(job: Job, found: Reservation) -> str | None:
    """A resource that is pending may yet land on any host."""
    live = [e for e in found.resources if e.state in ("pending", "allocated", "unreachable")]
    for key in _WORDS:
        # In thousandths, so that parts of a CPU add up exactly.
        on_hosts = Counter[str | None]()
        for each in live:
            on_hosts[each.host] += round(getattr(each, key) * 1000)
        total, pending = on_hosts.total(), on_hosts.pop(None, 0)
        task = round(getattr(job, key) * 1000)
        if task > pending + max(on_hosts.values(), default=0) or task * job.min_tasks > total:
            return key
    return None

"""Whether a job could ever start in its reservation."""

from collections import Counter

from xce.model.jobs import JobSpec
from xce.state.tables import State

_WORDS = {"millicpus": "CPUs", "memory_bytes": "memory", "gpus": "GPUs"}


def lacking_in_reservation(state: State, spec: JobSpec) -> str:
    """What it has too little of, if anything. A pending resource may yet land on any host."""
    live = [state.jobs.rows[each] for each in state.jobs.ties.live.get(spec.reservation, ())]
    for field, word in _WORDS.items():
        on_hosts = Counter[str]()
        for job in live:
            on_hosts[job.attempts[-1].worker if job.attempts else ""] += getattr(job.spec, field)
        total, pending, task = on_hosts.total(), on_hosts.pop("", 0), getattr(spec, field)
        if task > pending + max(on_hosts.values(), default=0) or task * spec.minimum_tasks > total:
            return word
    return ""

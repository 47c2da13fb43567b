"""What the demo claims, judged from what it saw."""

from collections.abc import Iterable
from typing import NamedTuple

from xce.model.text import counted


class Evidence(NamedTuple):
    """Each submit has a label of the demo's own, which tells a doubled job from another job."""

    old_primary: str
    old_term: int
    new_primary: str | None
    new_term: int
    acknowledged: dict[str, str]  # Job ids by label.
    long_jobs: dict[str, str]  # The states after the failover of those running before it, by id.
    outcomes: dict[str, str]  # The final state of every job that the cluster lists, by id.
    starts: list[tuple[str, str]]  # A label and an id, written by each job itself as it began.


class Verdict(NamedTuple):
    claim: str
    fault: str  # Empty if the claim holds.


def judge(seen: Evidence) -> list[Verdict]:
    return [
        Verdict(
            f"{seen.new_primary or 'a standby'} took over from {seen.old_primary} in a later term",
            _failover_fault(seen),
        ),
        Verdict(
            f"{counted(len(seen.long_jobs), 'long job')} kept running through the failover",
            _some(
                f"job {id} was {state}"
                for id, state in seen.long_jobs.items()
                if state != "running"
            ),
        ),
        Verdict(
            f"all {len(seen.acknowledged)} acknowledged jobs succeeded, and there is no other job",
            _some(_outcome_faults(seen)),
        ),
        Verdict(
            "every job ran exactly once, by the marks that the jobs themselves left on disk",
            _some(_start_faults(seen)),
        ),
    ]


def _failover_fault(seen: Evidence) -> str:
    if seen.new_primary in (None, seen.old_primary):
        return "no other controller is the primary"
    return "" if seen.new_term > seen.old_term else f"the term is {seen.new_term}"


def _outcome_faults(seen: Evidence) -> Iterable[str]:
    unclaimed = dict(seen.outcomes)
    for job_id in seen.acknowledged.values():
        if (state := unclaimed.pop(job_id, "missing")) != "succeeded":
            yield f"job {job_id} is {state}"
    for job_id in unclaimed:
        yield f"job {job_id} was never acknowledged"


def _start_faults(seen: Evidence) -> Iterable[str]:
    started: dict[str, list[str]] = {}
    for label, job_id in seen.starts:
        started.setdefault(label, []).append(job_id)
    for label, job_id in seen.acknowledged.items():
        ids = started.pop(label, [])
        if len(ids) != 1:
            yield f"job {job_id} started {len(ids)} times"
        elif ids != [job_id]:
            yield f"job {job_id} ran as job {ids[0]}"
    for ids in started.values():
        yield f"job {ids[0]} ran, but was never acknowledged"


def _some(faults: Iterable[str]) -> str:
    found = list(faults)
    return ", ".join(found[:3]) + (f" and {len(found) - 3} more" if len(found) > 3 else "")

"""An array's records, where elements that never started share one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from xce.cli.compat import lookup
from xce.cli.compat.slurm import values
from xce.cli.compat.slurm.records import Record
from xce.client.blocking import Client
from xce.client.operations.jobs import fetch_all
from xce.client.results import Job, job_result
from xce.model.errors import Refused, Status
from xce.model.job_ids import index_of
from xce.model.jobs import JobFilter, JobState
from xce.model.messages import ListJobs

LISTED = 500  # With more elements in one state, only those that are not in it are read.

_MAY_NOT_HAVE_STARTED = ("pending", "held", "cancelled")


def folded(client: Client, array: Job, states: Sequence[str]) -> Iterator[Record]:
    counts, cap = array.counts or {}, f"%{array.array_cap}" if array.array_cap else ""
    if sum(counts.values()) in (counts["pending"], counts["held"]):
        yield Record(array, f"{array.array}{cap}")
        return
    crowded = [each for each in states if each in _MAY_NOT_HAVE_STARTED and counts[each] > LISTED]
    elements: list[Job] = []
    indexes: dict[str, set[int]] = {}
    try:
        for state in crowded:
            read, indexes[state] = _sampled(client, array, state)
            elements += read
    except Refused as error:
        if error.status != Status.NOT_FOUND:  # Which means that only the history has it.
            raise
        crowded, elements, indexes = [], [], {}
    if others := [each for each in states if each not in crowded]:
        elements += lookup.elements_of(client, array, others)
    samples: dict[str, Job] = {}
    for element in sorted(elements, key=lambda each: each.array_index or 0):
        if element.attempts:
            yield Record(element)
        else:
            samples.setdefault(element.state, element)
            indexes.setdefault(element.state, set()).add(element.array_index or 0)
    for state, sample in samples.items():
        yield Record(sample, _ranges(indexes[state]) + cap)


def _sampled(client: Client, array: Job, state: str) -> tuple[list[Job], set[int]]:
    """Elements in a state up to one that never started, and the indexes of the later ones."""
    wanted = JobState[state.upper()]
    request = ListJobs(filter=JobFilter(states=(wanted,)), array=int(array.id), limit=LISTED)
    read: list[Job] = []
    while page := client._run(fetch_all(request, LISTED)):
        read += map(job_result, page)
        request = replace(request, after=page[-1].id)
        if not page[-1].attempts:
            others = JobFilter(states=tuple(each for each in JobState if each is not wanted))
            apart = client._run(fetch_all(replace(request, filter=others)))
            last = index_of(request.after)
            later = {index for index in values.indexes(array.array or "") if index > last}
            return read, later - {index_of(each.id) for each in apart}
    return read, set()


def _ranges(indexes: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(indexes)), lambda pair: pair[1] - pair[0])
    ends = ([index for _, index in run] for _, run in runs)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ends)

"""Which jobs a command's ids and filters name."""

import re
from collections.abc import Sequence
from typing import Any

from xce.cli.compat.call import Call
from xce.cli.compat.lookup import elements_of, find_jobs
from xce.cli.compat.lsf import values
from xce.cli.compat.options import Option, Options
from xce.client.results import Job
from xce.client.values import parse_job_ids
from xce.model.errors import InvalidInput
from xce.model.index_ranges import Indexes, parse_array
from xce.model.job_ids import format_job_id
from xce.model.text import quoted

WAITING = ("pending", "held")
PLACED = ("running", "suspended", "unknown")
EXITED = ("failed", "cancelled", "lost")
FINISHED = ("succeeded", *EXITED)
UNFINISHED = (*WAITING, *PLACED)

FILTERS = (
    Option("-u", "USER|all", "Whose jobs. By default, yours."),
    Option("-q", "QUEUE", "Only this queue's."),
    Option("-J", "NAME", "Only those of this name, in which * is any text."),
    Option("-P", "PROJECT", "Only this project's."),
    Option("-g", "GROUP", "Only this job set's."),
    Option("-m", "HOST", "Only those on this host."),
)
_KEYWORDS = {"-u": "user", "-q": "queue", "-P": "project", "-g": "set"}
_IDS_NAMED = 100_000


def lsf_id(job_id: str) -> str:
    """`12[3]` for XCE's `12.3`."""
    return re.sub(r"\.([0-9]+)", r"[\1]", job_id)


def ids_in(words: Sequence[str]) -> list[str]:
    """XCE's, in their order."""
    ids: list[int] = []
    for word in words:
        try:
            ids += parse_job_ids([word])
        except InvalidInput:
            raise InvalidInput(
                f"{quoted(word)}: Illegal job ID. Write 12, 12[3] or 12[1-5]."
            ) from None
        if len(ids) > _IDS_NAMED:
            raise InvalidInput(f"That names over {_IDS_NAMED} jobs. Give the array's own id.")
    return list(map(format_job_id, dict.fromkeys(ids)))


def named_jobs(call: Call, words: Sequence[str]) -> dict[str, Job | None]:
    ids = ids_in(words)
    found = find_jobs(call.client, ids)
    return {job_id: found.get(job_id) for job_id in ids}


def has_filters(options: Options) -> bool:
    return options.last(*(option.name for option in FILTERS)) is not None


def filters_of(call: Call, options: Options) -> dict[str, Any]:
    """The keywords of `Client.jobs` that suit whole arrays."""
    for given in options.all(*(option.name for option in FILTERS)):
        if not given.value.strip():  # A variable that is not set must not widen a `bkill`.
            raise InvalidInput(f"{given.written} is empty. Give it a value, or leave it out.")
    filters = {keyword: options.text(name) for name, keyword in _KEYWORDS.items()}
    filters["user"] = filters["user"] or call.client.whoami().user
    filters["project"] = values.project(filters["project"] or "") or None
    name, _ = values.name_and_array(options.text("-J") or "")
    return filters | {"name": values.name_pattern(name) or None}


def matching_jobs(call: Call, options: Options, states: Sequence[str]) -> list[Job]:
    """Oldest first. An array is whole, if any of its elements is in one of the states."""
    only_unfinished = set(states) <= set(UNFINISHED)
    found = call.client.jobs(all=not only_unfinished, **filters_of(call, options))
    return [job for job in found if is_in(job, states)]


def is_in(job: Job, states: Sequence[str]) -> bool:
    return any(job.counts[state] for state in states) if job.counts else job.state in states


def narrows_arrays(options: Options) -> bool:
    return "-m" in options or values.name_and_array(options.text("-J") or "")[1] is not None


def rows_of(call: Call, options: Options, jobs: Sequence[Job], states: Sequence[str]) -> list[Job]:
    """Arrays as their elements, and only what the filters by host and by index leave."""
    rows = [each for job in jobs for each in elements_of(call.client, job, states)]
    if host := options.text("-m"):
        rows = [job for job in rows if not set(host.split()).isdisjoint(job.workers)]
    if array := values.name_and_array(options.text("-J") or "")[1]:
        indexes = Indexes(parse_array(array)[0])
        rows = [
            job
            for job in rows
            if job.array_index is not None and indexes.position_of(job.array_index) is not None
        ]
    return rows

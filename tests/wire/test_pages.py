"""The pages and starts that a controller builds fit a frame, whatever its jobs are like."""

import pytest
from msgspec.structs import replace

from tests.history.records import cancelled_array, job
from tests.wire.test_sizes import HOST, LARGEST_SPEC, REASON, USAGE
from xce.controller.core.job_queries import JobViewer, list_jobs
from xce.controller.core.starts import start_of
from xce.model import limits
from xce.model.attempts import Attempt, HostSlice
from xce.model.job_ids import element_id
from xce.model.jobs import Event, JobFilter, JobState
from xce.model.messages import ListJobs, Reply, Request
from xce.model.page_sizes import start_bytes
from xce.policy.outlook import Outlook
from xce.state.describing import view_of
from xce.state.tables import State
from xce.wire.codec import decode, encode

NAMES = [f"{number:04}{HOST[4:]}" for number in range(limits.HOSTS_PER_JOB)]
EVERY_GPU = tuple(range(limits.GPUS))


def attempt_on(hosts, gpus=()):
    slices = tuple(HostSlice(name, HOST, 1, gpus) for name in NAMES[:hosts])
    return Attempt(1, slices, 1, 2, reason=REASON, memory_bytes=1, usage=USAGE)


def largest_job(job_id, gpus):
    earlier = attempt_on(limits.HOSTS_PER_JOB, EVERY_GPU)
    attempts = [earlier] * (limits.ATTEMPTS_KEPT - 2)
    attempts += [attempt_on(limits.EARLIER_HOSTS_SHOWN), attempt_on(limits.HOSTS_PER_JOB, gpus)]
    return replace(
        job(job_id, attempts=tuple(attempts)),
        state=JobState.RUNNING,  # At rest it would be packed, and its repeats with it.
        spec=replace(LARGEST_SPEC, script=b"", environment=b"", queue="normal"),
        events=(Event(1, HOST, REASON),) * limits.EVENTS_KEPT,
    )


def pages_of(jobs, **query):
    state = State()
    for each in jobs:
        state.jobs.put(each)
    viewer, pages = JobViewer(state, Outlook.stale(state, 0)), []
    while not pages or pages[-1].next:
        after = pages[-1].next if pages else 0
        pages.append(list_jobs(state, ListJobs(after=after, **query), viewer))
    return pages


@pytest.mark.parametrize("gpus", [limits.GPUS_SHOWN // limits.HOSTS_PER_JOB, limits.GPUS])
def test_the_largest_job_fits_at_the_end_of_a_page_that_is_nearly_full(gpus):
    filler = job(1, arguments=(b"a" * 7,) * 45_000)
    pages = pages_of([filler, largest_job(2, EVERY_GPU[:gpus]), job(3)])
    assert [[view.id for view in page.jobs] for page in pages] == [[1, 2], [3]]
    assert len(encode(Reply(1, replace(pages[0], jobs=pages[0].jobs[1:])))) <= (
        limits.FRAME_BYTES - limits.PAGE_BYTES
    )


def test_only_the_oldest_attempts_lose_hosts_and_never_their_first():
    attempts = tuple(attempt_on(hosts, (0,)) for hosts in (2, 300, 300, 200, 2000))
    shown = view_of(job(1, attempts=attempts)).attempts
    assert shown[2:] == attempts[2:]
    assert [attempt.hosts for attempt in shown[:2]] == [attempts[0].hosts[:1]] * 2


def test_the_largest_start_fits_and_has_its_workers_gpus():
    state, largest = State(), largest_job(1, EVERY_GPU)
    largest = replace(
        largest,
        spec=replace(largest.spec, array=()),
        script=state.blobs.add(LARGEST_SPEC.script),
        environment=state.blobs.add(LARGEST_SPEC.environment),
    )
    start = start_of(state, largest, None, 1, HOST)
    data = encode(Request(1, start))
    is_intact = decode(data).body == start  # A diff would take minutes.
    assert is_intact
    assert (start.hosts[0].gpus, len(start.hosts)) == (EVERY_GPU, limits.HOSTS_PER_JOB)
    assert len(data) <= start_bytes(start) <= 2 * len(data)


def test_elements_without_rows_are_passed_over_together_if_they_cannot_match():
    *elements, array = cancelled_array(5, 1_000_000, [JobState.FAILED, JobState.SUCCEEDED] * 2)
    pages = pages_of([array, *elements], array=5, filter=JobFilter((JobState.FAILED,)), limit=1)
    ids = [[view.id for view in page.jobs] for page in pages]
    assert ids == [[element_id(5, 1)], [element_id(5, 3)]]

    *elements, array = cancelled_array(5, 3, [JobState.FAILED])
    (page,) = pages_of([array, *elements], array=5, filter=JobFilter((JobState.CANCELLED,)))
    assert [view.id for view in page.jobs] == [element_id(5, 2), element_id(5, 3)]

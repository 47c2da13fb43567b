"""Finished jobs, and a history on a real disk, for tests of the store alone."""

from msgspec.structs import replace

from xce.history.database import History
from xce.history.place import HistoryDirectory
from xce.history.tasks import Batch, Copied, ReadHistory, WriteHistory
from xce.model.attempts import Attempt, Ending, HostSlice
from xce.model.history_messages import FetchHistory, ListHistory, SummariseUsage
from xce.model.job_ids import element_id
from xce.model.jobs import ArrayProgress, IndexRange, Job, JobSpec, JobState


def attempt(finished_ms, run_ms=100, number=1, worker="w1", gpus=(), exit_code=0, **fields):
    hosts = (HostSlice(worker, "journal", gpus=gpus),)
    fields = {"millicpus": 1000} | fields
    started_ms = finished_ms - run_ms
    return Attempt(number, hosts, started_ms, finished_ms, Ending.EXITED, exit_code, **fields)


def job(job_id, finished_ms=1000, state=JobState.SUCCEEDED, user="ann", attempts=None, **spec):
    if attempts is None:
        attempts = (attempt(finished_ms, exit_code=int(state is JobState.FAILED)),)
    spec = JobSpec(**{"arguments": (b"true",), "queue": "normal"} | spec)
    return Job(job_id, user, spec, 0, 0, state, 0, finished_ms, attempts=attempts)


def cancelled_array(job_id, last, states):
    """Indexes run from 1. The first have these states, and the rest was cancelled."""
    elements = [job(element_id(job_id, index), state=each) for index, each in enumerate(states, 1)]
    counts = [states.count(state) for state in JobState]
    counts[JobState.CANCELLED - 1] += last - len(states)
    progress = ArrayProgress(
        last, tuple(counts), JobState.CANCELLED, last - len(states), len(states)
    )
    progress = replace(progress, rest_finished_ms=2000)
    spec = JobSpec((b"true",), queue="normal", array=(IndexRange(1, last),))
    return [*elements, Job(job_id, "ann", spec, 0, 0, JobState.FAILED, 0, 2000, array=progress)]


class Store:
    def __init__(self, directory, incarnation=7):
        directory.mkdir(exist_ok=True)
        self.path = directory / "history" / "history.sqlite"
        self.history = History(HistoryDirectory(self.path.parent, "aside-"), incarnation)
        self.opened = self.write()
        self.lsn = 0

    def write(self, *batches, **fields):
        return self.history.write(WriteHistory(batches, **fields))

    def log(self, *jobs, time_ms=0):
        """One entry, which ends these jobs."""
        self.lsn += 1
        return self.write(Batch((self.lsn - 1, self.lsn), time_ms, [(self.lsn, jobs)]))

    def ask(self, question):
        return self.history.read(ReadHistory(0, question)).answer

    def pages(self, **fields):
        pages = [self.ask(ListHistory(**fields))]
        while pages[-1].next:
            pages.append(self.ask(ListHistory(**fields, cursor=pages[-1].next)))
        return pages

    def ids(self, **fields):
        return [view.id for page in self.pages(**fields) for view in page.jobs]

    def usage(self, **fields):
        return self.ask(SummariseUsage(**fields)).rows

    def copy_from(self, peer, after, through):
        """Yield what it holds after each page."""
        cursor = b""
        while True:
            page = peer.ask(FetchHistory(after, through, cursor))
            yield self.write(copied=Copied(page.rows, after, 0)).held
            if not (cursor := page.next):
                return

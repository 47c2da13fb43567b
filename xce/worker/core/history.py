"""The journal's records, and what replaying them gives."""

from xce.model.attempts import AttemptId, AttemptResult, void
from xce.model.record import Record
from xce.model.worker_messages import ReportCheckpoint

# Terms and the order of frames already keep a start from arriving after its result was
# acknowledged. Tombstones are a second line of defence, so recent ones are enough.
TOMBSTONES = 4096


class TermSeen(Record, tag="term"):
    term: int
    founding: int = 0  # The cluster's history id. A new one starts the terms afresh.


class Started(Record, tag="started"):
    """Durable before the spawn. From here on the attempt can never be started again."""

    attempt: AttemptId
    boot: str  # The kernel's boot id.


class Spawned(Record, tag="spawned"):
    """Names the first process of its latest command, for when that clears its environment."""

    attempt: AttemptId
    pid: int
    start_ticks: int  # From boot. With the pid, it is unique until the next boot.


class Checkpointed(Record, tag="checkpointed"):
    """Kept with the result, since a job may end as soon as it has made its checkpoint."""

    report: ReportCheckpoint


class Ended(Record, tag="ended"):
    result: AttemptResult


class Forgotten(Record, tag="forgotten"):
    attempts: tuple[AttemptId, ...]


class Barred(Record, tag="barred"):
    """A rewrite's short form of an `Ended` and a `Forgotten` for each of these."""

    results: tuple[AttemptResult, ...]


JournalRecord = TermSeen | Started | Spawned | Checkpointed | Ended | Forgotten | Barred


def attempt_in(report: ReportCheckpoint) -> AttemptId:
    return AttemptId(report.job_id, report.number)


class History:
    """What a worker must remember across a crash. An attempt is in one table at most."""

    def __init__(self) -> None:
        self.term = 0
        self.founding = 0
        self.started: dict[AttemptId, Started] = {}
        self.results: dict[AttemptId, AttemptResult] = {}
        self.tombstones: dict[AttemptId, AttemptResult] = {}  # Oldest first.
        self.processes: dict[AttemptId, Spawned] = {}  # Of those in `started`.
        self.checkpoints: dict[AttemptId, ReportCheckpoint] = {}  # The latest, until forgotten.

    def apply(self, record: JournalRecord) -> None:
        match record:
            case Started(attempt):
                self.started[attempt] = record
            case Spawned(attempt):
                self.processes[attempt] = record
            case Checkpointed(report):
                self.checkpoints[attempt_in(report)] = report
            case Ended(result):
                attempt = result.attempt
                self.started.pop(attempt, None)
                self.processes.pop(attempt, None)
                self.results[attempt] = result
            case Forgotten(attempts):
                for attempt in attempts:
                    self.tombstones[attempt] = self.results.pop(attempt)
                    self.checkpoints.pop(attempt, None)
                while len(self.tombstones) > TOMBSTONES:
                    del self.tombstones[next(iter(self.tombstones))]
            case Barred(results):
                self.tombstones.update((result.attempt, result) for result in results)
            case TermSeen(term, founding):
                if self.founding not in (0, founding):
                    self.results = {each: void(each) for each in self.results}
                    self.tombstones = {each: void(each) for each in self.tombstones}
                    self.checkpoints = {}
                self.term, self.founding = term, founding

    def records(self) -> list[JournalRecord]:
        """The shortest list of records whose replay gives this history."""
        return [
            TermSeen(self.term, self.founding),
            Barred(tuple(self.tombstones.values())),
            *map(Ended, self.results.values()),
            *self.started.values(),
            *self.processes.values(),
            *map(Checkpointed, self.checkpoints.values()),
        ]

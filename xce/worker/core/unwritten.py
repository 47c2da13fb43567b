"""The journal's queue: which records go into the next write, and when."""

from xce.model.record import Record
from xce.worker.core.history import Forgotten, History, JournalRecord, Spawned
from xce.worker.core.supervision import NEVER

# Nothing waits for these, so they usually ride on the sync of a later start or exit.
PATIENT_RECORDS = (Spawned, Forgotten)
PATIENCE_MS = 10
RETRY_MS = 500
RECORDS_PER_REWRITE = 2000  # Or an eighth of what the last one kept, so that the work stays linear.


class Batch(Record):
    records: tuple[JournalRecord, ...]
    rewrite: bool  # The records replace the whole journal, atomically.


class Unwritten:
    def __init__(self) -> None:
        self.problem = ""  # Why the last write failed.
        self._queued: list[JournalRecord] = []
        self._in_flight: list[JournalRecord] | None = None
        self._due_ms = NEVER
        self._since_rewrite = self._kept = 0

    @property
    def due_ms(self) -> int:
        return self._due_ms if self._in_flight is None else NEVER

    def add(self, record: JournalRecord, now_ms: int) -> None:
        self._queued.append(record)
        if not self.problem:
            patience_ms = PATIENCE_MS if isinstance(record, PATIENT_RECORDS) else 0
            self._due_ms = min(self._due_ms, now_ms + patience_ms)

    def take(self, history: History, now_ms: int) -> Batch | None:
        if now_ms < self.due_ms:
            return None
        self._in_flight, self._queued, self._due_ms = self._queued, [], NEVER
        self._since_rewrite += len(self._in_flight)
        # After a failed write or sync, nothing is known of the file's tail.
        if self.problem or self._since_rewrite > max(RECORDS_PER_REWRITE, self._kept // 8):
            records = tuple(history.records())
            self._since_rewrite, self._kept = 0, len(records)
            return Batch(records, rewrite=True)
        return Batch(tuple(self._in_flight), rewrite=False)

    def written(self) -> list[JournalRecord]:
        """Return the records that have just become durable."""
        assert self._in_flight is not None
        records, self._in_flight, self.problem = self._in_flight, None, ""
        if self._queued:
            self._due_ms = 0
        return records

    def failed(self, problem: str, now_ms: int) -> None:
        assert self._in_flight is not None
        self._queued, self._in_flight = self._in_flight + self._queued, None
        self.problem, self._due_ms = problem, now_ms + RETRY_MS

"""Carries out the core's tasks on the database. Each lane may have a thread of its own."""

import sqlite3
import time
from contextlib import ExitStack, suppress
from threading import Lock

from xce.history import copying, listing, lookup, schema, usage, writing
from xce.history.place import Place
from xce.history.tasks import (
    LANES,
    FindJobs,
    HistoryRead,
    HistoryTask,
    HistoryWritten,
    Question,
    ReadHistory,
    RecallJobs,
    WriteHistory,
    lane_of,
)
from xce.model import limits
from xce.model.errors import Refusal, Status
from xce.model.history_messages import FetchHistory, ListHistory, SummariseUsage
from xce.model.text import printable

QUERY_SECONDS = 8.0  # Less than a client waits by default.
_STEPS_BETWEEN_CHECKS = 50_000
_WRITER, *_READERS = LANES
_TOO_SLOW = Refusal(
    Status.CONFLICT,
    f"the history gave no answer within {QUERY_SECONDS:g} s: "
    "ask for less at once, as with --since and --until",
)


def _is_damage(error: Exception) -> bool:
    """Only on proof, or one bad request could have each primary in turn give its history up."""
    damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return isinstance(error, schema.Damaged) or schema.code_of(error) in damage


def _in_words(error: Exception) -> str:
    return printable(str(error) or type(error).__name__)[: limits.REASON_CHARACTERS]


class History:
    """Trouble with the database comes back as a result, so that none stops a controller."""

    def __init__(self, place: Place, incarnation: int) -> None:
        self._place, self._incarnation = place, incarnation
        self._connections: dict[str, sqlite3.Connection] = {}
        self._reading = {lane: Lock() for lane in _READERS}
        self._damage = ""
        self._generation = 0
        self._is_stopping = False

    def perform(self, task: HistoryTask) -> HistoryWritten | HistoryRead:
        return self.write(task) if isinstance(task, WriteHistory) else self.read(task)

    def write(self, task: WriteHistory) -> HistoryWritten:
        """Raises `NewerHistory`, without having changed the file."""
        warning = ""
        while True:
            try:
                if self._damage:
                    warning = self._start_again()
                return self._write(self._connection(_WRITER), task)._replace(warning=warning)
            except schema.NewerHistory:
                raise
            except Exception as error:
                with suppress(sqlite3.Error, KeyError):
                    self._connections[_WRITER].rollback()
                if warning or self._damage or not _is_damage(error):
                    return HistoryWritten((), self._generation, _in_words(error), warning=warning)
                self._damage = _in_words(error)

    def read(self, task: ReadHistory) -> HistoryRead:
        lane, deadline = lane_of(task), time.monotonic() + QUERY_SECONDS
        with self._reading[lane]:
            try:
                if self._damage or _WRITER not in self._connections:
                    raise OSError("it is not open")
                connection = self._connection(lane)
                connection.set_progress_handler(
                    lambda: self._is_stopping or time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS
                )
                connection.execute("BEGIN")
                try:
                    return HistoryRead(task.ticket, _answer(connection, task.question))
                finally:
                    connection.set_progress_handler(None, 0)
                    connection.rollback()
            except Exception as error:  # A damaged column may hold a value of any type.
                if schema.code_of(error) == sqlite3.SQLITE_INTERRUPT:
                    return HistoryRead(task.ticket, _TOO_SLOW)
                if _is_damage(error):
                    self._damage = _in_words(error)
                problem = (
                    f"the history can't be read ({_in_words(error)}): try again, or check the disk"
                )
                refusal = Refusal(Status.OVERLOADED, problem)
                return HistoryRead(task.ticket, refusal, bool(self._damage))

    def interrupt(self) -> None:
        """End the queries under way. Any thread may call this."""
        self._is_stopping = True

    def close(self) -> None:
        while self._connections:
            self._place.release(self._connections.popitem()[1])

    def _connection(self, lane: str) -> sqlite3.Connection:
        if lane not in self._connections:
            with ExitStack() as on_error:
                connection = self._place.connect()
                on_error.callback(self._place.release, connection)
                if lane == _WRITER:
                    schema.prepare(connection, self._incarnation)
                # Or each statement of many rows would keep its undo log in a temporary file.
                connection.execute("PRAGMA temp_store = MEMORY")
                on_error.pop_all()
            self._connections[lane] = connection
        return self._connections[lane]

    def _start_again(self) -> str:
        with ExitStack() as readers:
            for lock in self._reading.values():
                readers.enter_context(lock)
            self.close()
            kept = self._place.set_aside()
            damage, self._damage, self._generation = self._damage, "", self._generation + 1
        return (
            f"the history is damaged ({damage}), so it is kept in {kept}, and a new one will be "
            "filled from the other controllers"
        )

    def _write(self, connection: sqlite3.Connection, task: WriteHistory) -> HistoryWritten:
        connection.execute("BEGIN")
        for batch in task.batches:
            writing.put_batch(connection, batch)
        is_refused = False
        if copied := task.copied:
            through_lsn = copying.put_page(connection, copied.rows)
            is_refused = through_lsn is None
            if through_lsn and copied.generation == self._generation:
                writing.hold(connection, [(copied.after_lsn, through_lsn)])
        has_more = task.prune_before_ms > 0 and writing.prune(connection, task.prune_before_ms)
        held = writing.held(connection)
        connection.commit()
        return HistoryWritten(held, self._generation, "", has_more, is_refused)


def _answer(connection: sqlite3.Connection, question: Question) -> object:
    match question:
        case ListHistory():
            return listing.list_jobs(connection, question)
        case SummariseUsage():
            return usage.summarise(connection, question)
        case FindJobs():
            return lookup.find(connection, question)
        case RecallJobs():
            return lookup.recall(connection, question)
        case FetchHistory():
            return copying.fetch(connection, question)

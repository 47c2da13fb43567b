"""Carries out the core's tasks on the database. Each lane may have a thread of its own."""

import sqlite3
import time
from contextlib import ExitStack, suppress
from threading import Lock

import msgspec

import wal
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
from xce.model.errors import Refusal, Status
from xce.model.history_messages import FetchHistory, ListHistory, SummariseUsage

QUERY_SECONDS = 8.0  # Less than a client waits by default.
_STEPS_BETWEEN_CHECKS = 200_000
_WRITER, *_READERS = LANES
_FAILURES = (sqlite3.Error, OSError, wal.WalError, schema.Damaged, msgspec.DecodeError)
_TOO_SLOW = Refusal(
    Status.CONFLICT,
    f"the history gave no answer within {QUERY_SECONDS:g} s: "
    "ask for less at once, as with --since and --until",
)


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        # A plain error is a table or column that is gone. One with no code is text gone wrong.
        damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, 0)
        return _code(error) in damage
    return isinstance(error, schema.Damaged | msgspec.DecodeError)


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
            except _FAILURES as error:
                with suppress(sqlite3.Error, KeyError):
                    self._connections[_WRITER].rollback()
                if warning or self._damage or not _is_damage(error):
                    return HistoryWritten((), self._generation, str(error), warning=warning)
                self._damage = str(error)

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
            except _FAILURES as error:
                if _code(error) == sqlite3.SQLITE_INTERRUPT:
                    return HistoryRead(task.ticket, _TOO_SLOW)
                if _is_damage(error):
                    self._damage = str(error)
                problem = (
                    f"the history can't be read ({error}): try again, and see the primary's log"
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
            is_refused = not copying.put_page(connection, copied.rows)
            if copied.completes and not is_refused and copied.generation == self._generation:
                writing.hold(connection, [copied.completes])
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

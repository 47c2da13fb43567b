"""Runs one life of the core on an event loop: real sockets, real threads and real clocks."""

import asyncio
import logging
import ssl
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from random import Random

from xce.controller.core import effects
from xce.controller.core.controller import Controller
from xce.controller.core.effects import DiskResult, Effect, Exit, StartAfresh
from xce.controller.core.links import UNANSWERED_MS
from xce.controller.core.setup import Setup, Start
from xce.controller.disk import Disk
from xce.controller.lane import Lane
from xce.controller.pacing import Pacer
from xce.history.tasks import LANES, ReadHistory, WriteHistory, lane_of
from xce.model import limits
from xce.model.errors import InvalidInput, XceError
from xce.model.messages import Frame
from xce.net.connection import Connection, dial
from xce.net.tls import certified_name

logger = logging.getLogger(__name__)

DISK_STOP_SECONDS = 5.0
FEW_CONNECTIONS = 8
LONGEST_BATCH_MS = 20  # A turn with thousands of messages must not hold heartbeats back.


def _now() -> int:
    return time.monotonic_ns() // 1_000_000


def _wall_ms() -> int:
    return time.time_ns() // 1_000_000


class Host:
    """`ended` gets the core's last effect, or any exception: after one, the core can't go on."""

    def __init__(
        self, setup: Setup, start: Start, disk: Disk | None, dialling: ssl.SSLContext
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[Exit | StartAfresh] = self._loop.create_future()
        self._core = Controller(setup, start, Random(), _now(), _wall_ms())
        self._disk, self._dialling = disk, dialling
        self._connections: dict[int, Connection] = {}
        self._dials: dict[int, asyncio.Task[None]] = {}
        self._pacer = Pacer()
        self._ids = count(1)
        self._is_flush_due = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_ms = self._flushed_ms = 0
        if disk:
            on_disk: Callable[[DiskResult], None] = self._on_disk
            self._log_lane = Lane("log", disk.write_log, on_disk, self._fail)
            self._snapshot_lane = Lane("snapshots", disk.perform, on_disk, self._fail)
            self._history_lanes = {
                name: Lane(name, disk.history.perform, on_disk, self._fail) for name in LANES
            }
        self._flush_soon()

    def accept(self) -> Connection:
        number = next(self._ids)

        def on_open(connection: Connection) -> None:
            if self.ended.done():
                connection.abort()
                return
            self._connections[number] = connection
            if not (name := certified_name(connection.peer_certificate)):
                self._pacer.assign(connection, connection.peer_address.rpartition(":")[0])
            self._tell(self._core.on_accepted, number, name)

        return Connection(
            partial(self._on_frame, number),
            partial(self._on_close, number),
            on_open=on_open,
            on_read=self._on_read,
            may_read=self._pacer.may_read,
            frame_limit=limits.FIRST_FRAME_BYTES,
        )

    def stop(self) -> None:
        self._tell(self._core.stop)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for task in self._dials.values():
            task.cancel()
        for connection in self._connections.values():
            connection.flush()
            connection.abort()
        if self._disk:
            self._disk.history.interrupt()
            stopped = [
                self._log_lane.stop(DISK_STOP_SECONDS),
                self._snapshot_lane.stop(DISK_STOP_SECONDS),
                *(lane.stop(DISK_STOP_SECONDS) for lane in self._history_lanes.values()),
            ]
            if not all(stopped):
                raise XceError(
                    "the disk does not answer: check it, then start the controller again"
                )
            self._disk.close()

    def _tell(self, event: Callable[..., None], *arguments: object) -> None:
        if not self.ended.done():
            self._hear(event, *arguments)
            self._flush_soon()

    def _hear(self, event: Callable[..., None], *arguments: object) -> None:
        try:
            event(*arguments, _now())
        except Exception as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self.ended.done():
            self.ended.set_exception(error)

    def _on_disk(self, result: DiskResult) -> None:
        if not self.ended.done():
            self._hear(self._core.on_disk, result)
            self._flush_now_or_soon()

    def _on_frame(self, number: int, connection: Connection, frame: Frame) -> None:
        if not self.ended.done():
            self._hear(partial(self._core.on_frame, size=connection.frame_bytes), number, frame)
        self._pacer.on_handled(connection)
        if connection.frame_limit < limits.FRAME_BYTES:
            self._flush()  # The next frame may be large, and is already being read.

    def _on_read(self, connection: Connection) -> None:
        self._pacer.check_buffers(connection)
        self._flush_now_or_soon()

    def _on_answer(self, number: int, connection: Connection, frame: Frame) -> None:
        self._tell(self._core.on_frame, number, frame)

    def _on_close(self, number: int, connection: Connection, reason: str) -> None:
        self._pacer.release(connection)
        if self._connections.pop(number, None):
            level = logging.WARNING if connection.is_at_fault else logging.DEBUG
            logger.log(level, "the connection with %s ended: %s", connection.peer_address, reason)
            self._tell(self._core.on_closed, number, reason)

    def _flush_soon(self) -> None:
        """All that arrives in one turn of the loop is handled as one batch."""
        if not self._is_flush_due:
            self._is_flush_due = True
            self._loop.call_soon(self._on_turn_over)

    def _on_turn_over(self) -> None:
        self._is_flush_due = False
        self._flush()

    def _flush_now_or_soon(self) -> None:
        """With few callers, waiting for the turn's other events would only cost another turn."""
        is_alone = not self._is_flush_due and len(self._connections) <= FEW_CONNECTIONS
        if is_alone or _now() >= self._flushed_ms + LONGEST_BATCH_MS:
            self._flush()
        else:
            self._flush_soon()

    def _on_timer(self) -> None:
        self._timer = None
        self._flush()

    def _flush(self) -> None:
        if self.ended.done():
            return
        try:
            now = _now()
            self._carry_out(self._core.flush(now, _wall_ms()))
            self._flushed_ms = _now()
        except Exception as error:
            self._fail(error)
            return
        deadline = self._core.deadline
        if deadline <= now:
            self._flush_soon()
        elif self._timer is None or deadline < self._timer_ms:
            if self._timer:
                self._timer.cancel()
            self._timer_ms = deadline
            self._timer = self._loop.call_later(
                min(deadline - _now(), 60_000) / 1000, self._on_timer
            )

    def _carry_out(self, batch: list[Effect]) -> None:
        written: dict[int, Connection] = {}
        log_writes = []
        for effect in batch:
            match effect:
                case effects.Send(number, frame):
                    if connection := self._connections.get(number):
                        written[number] = connection
                        self._send(connection, frame)
                case effects.WriteLog():
                    log_writes.append(effect)
                case WriteHistory() | ReadHistory():
                    self._history_lanes[lane_of(effect)].submit(effect)
                case effects.Admit(number, account, is_person):
                    if connection := self._connections.get(number):
                        connection.frame_limit = limits.FRAME_BYTES
                        if account:
                            self._pacer.assign(connection, account, is_person=is_person)
                case effects.Dial(number, address):
                    self._dials[number] = self._loop.create_task(self._dial(number, address))
                case effects.Close(number):
                    if task := self._dials.pop(number, None):
                        task.cancel()
                    if connection := self._connections.pop(number, None):
                        connection.close()
                case effects.Note(text, level):
                    logger.log(level, "%s", text)
                case effects.SetLevel(level):
                    logging.getLogger().setLevel(level)
                case Exit() | StartAfresh():
                    self.ended.set_result(effect)
                    break
                case _:
                    self._snapshot_lane.submit(effect)
        for connection in written.values():
            connection.flush()
            self._pacer.check_buffers(connection)
        # Last, or its thread would wake only to wait for the interpreter.
        for log_write in log_writes:
            self._log_lane.submit(log_write)

    @staticmethod
    def _send(connection: Connection, frame: Frame) -> None:
        try:
            connection.send(frame, will_flush=True)
        except InvalidInput as error:
            logger.error(
                "can't send %s to %s: %s", type(frame.body).__name__, connection.peer_address, error
            )
            connection.abort()

    async def _dial(self, number: int, address: str) -> None:
        on_frame, on_close = partial(self._on_answer, number), partial(self._on_close, number)
        try:
            connection = await dial(
                address, self._dialling, on_frame, on_close, timeout=UNANSWERED_MS / 1000
            )
        except OSError as error:
            refused = isinstance(error, ConnectionError | ssl.SSLEOFError)
            self._tell(partial(self._core.on_closed, refused=refused), number, _in_words(error))
        except Exception as error:
            self._fail(error)
        else:
            self._connections[number] = connection
            self._tell(self._core.on_connected, number, certified_name(connection.peer_certificate))
        finally:
            self._dials.pop(number, None)


def _in_words(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is not of this cluster"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    return error.strerror or type(error).__name__

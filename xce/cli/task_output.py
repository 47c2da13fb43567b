"""Merges many tasks' output into this process's own two streams."""

import threading
from collections import deque
from dataclasses import dataclass

from xce.cli.logs import STDERR, STDOUT, copy_chunks
from xce.client.blocking import Client
from xce.client.operations.tasks import Launch
from xce.client.operations.waiting import POLL_MS
from xce.model import limits
from xce.model.errors import Refused
from xce.model.messages import Stream
from xce.model.text import printable

LINE_BYTES = 64 * limits.KIB  # An unfinished line is held back up to this length.
# Their answers together stay well below what a controller holds for one connection.
READS_AT_ONCE = limits.UNSENT_BYTES_PER_CONNECTION // limits.OUTPUT_CHUNK_BYTES // 2
TURN_MS = 200  # How long a quiet stream keeps its reader, while other streams have none.


class Lines:
    """Cuts a stream at the ends of its lines, and puts a label before each."""

    def __init__(self, label: bytes) -> None:
        self._label = label
        self._rest = b""

    def take(self, data: bytes, is_last: bool) -> bytes:
        lines = (self._rest + data).split(b"\n")
        self._rest = lines.pop()
        if self._rest and (is_last or len(self._rest) > LINE_BYTES):
            lines.append(self._rest)  # With a newline, or another task's line would join it.
            self._rest = b""
        return b"".join(b"%b%b\n" % (self._label, line) for line in lines)


@dataclass
class _Source:
    rank: int
    stream: Stream
    lines: Lines | None  # None passes the bytes on as they are.
    offset: int = 0


class TaskOutput:
    """Call `copy` in `readers` threads. They take the streams in turn until all have ended."""

    def __init__(self, client: Client, launch: Launch, label: bool) -> None:
        self._client = client
        self._launch = launch
        # Both streams may lead to one file, where a long write would let the other's in.
        self._writing = threading.Lock()
        is_alone = len(launch.views) == 1 and not label
        self._waiting = deque(
            _Source(rank, stream, None if is_alone else Lines(b"%d: " % rank if label else b""))
            for rank in range(len(launch.views))
            for stream in Stream
        )
        self.readers = min(len(self._waiting), READS_AT_ONCE)
        self._is_crowded = len(self._waiting) > READS_AT_ONCE
        self.gaps: dict[str, _Source] = {}  # By worker: the first stream that was cut short.

    def copy(self) -> None:
        while True:
            try:
                source = self._waiting.popleft()
            except IndexError:
                return
            while not self._copy_chunk(source):
                if self._is_crowded:
                    self._waiting.append(source)
                    break

    def _copy_chunk(self, source: _Source) -> bool:
        """Say whether the stream has ended."""
        wait_ms = TURN_MS if self._is_crowded and self._waiting else POLL_MS
        read = self._launch.read(source.rank, source.stream, source.offset, wait_ms)
        try:
            chunk = self._client._run(read)
            data, ended = chunk.data, bool(chunk.ended)
        except Refused as error:
            data, ended = b"", True
            self._on_gap(source, error)
        source.offset += len(data)
        if source.lines is not None:
            data = source.lines.take(data, ended)
        self._write(data, STDERR if source.stream == Stream.STDERR else STDOUT)
        return ended

    def _on_gap(self, source: _Source, error: Refused) -> None:
        """Told once for each worker, since all of its tasks' streams are lost together."""
        worker = self._launch.views[source.rank].worker
        if self.gaps.setdefault(worker, source) is source:
            self.say(f"Some output of the tasks on {worker} may be missing: {error}")

    def say(self, notice: str) -> None:
        """Print a notice on stderr, between two of the tasks' lines."""
        self._write(f"xce: {printable(notice)}\n".encode(), STDERR)

    def _write(self, data: bytes, descriptor: int) -> None:
        if data:
            with self._writing:
                copy_chunks([data], descriptor)

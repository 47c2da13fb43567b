"""A worker that runs nothing, on the real agent's core: it dials and gives up as one does."""

import asyncio
import functools
import time
from dataclasses import dataclass, field
from random import Random

from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.messages import Request
from xce.model.values import Reading
from xce.model.worker_messages import Heartbeat, LiveUsage, ReportLoad, ReportUsage, StartAttempt
from xce.wire.codec import decode, encode
from xce.wire.frames import FrameReader
from xce.worker.core import agent_effects as effects
from xce.worker.core.agent import AgentCore
from xce.worker.core.keeper_messages import Contacted, Inventory, Results, Start, Stop

# Load and usage go under one number that the core never reaches, so they are encoded only once.
REPORT_SEQ = 2**31 - 1
INDICES = ("r15s", "r1m", "r15m", "ut", "pg", "io", "ls", "it", "swp", "mem", "tmp")
USAGE = Usage(cpu_ms=1000, peak_memory_bytes=2**20, memory_bytes=2**20, pids=(4242,))

# Heartbeats and their answers are the same bytes for most workers.
encode_common = functools.lru_cache(4096)(encode)
decode_common = functools.lru_cache(4096)(decode)


def now_ms():
    return time.monotonic_ns() // 1_000_000


@functools.cache
def load_report(variant):
    values = dict.fromkeys(INDICES, variant / 100) | dict.fromkeys(INDICES[-3:], 1e6 + variant)
    return encode(Request(REPORT_SEQ, ReportLoad(tuple(map(Reading, values, values.values())))))


@dataclass
class Tally:
    """What all workers have seen."""

    started: set = field(default_factory=set)
    started_twice: int = 0
    dials: int = 0
    joins: int = 0
    has_started: asyncio.Event = field(default_factory=asyncio.Event)


class Link(asyncio.Protocol):
    def __init__(self, on_frame, on_closed):
        self._on_frame, self._on_closed, self._reader = on_frame, on_closed, FrameReader()

    def data_received(self, data):
        for frame in self._reader.feed(data):
            self._on_frame(decode_common(frame))

    def connection_lost(self, error):
        self._on_closed(str(error))


class HollowWorker:
    def __init__(self, credentials, facts, addresses, context, tally):
        self.running = {}  # As a set that keeps the order of the starts.
        self.joined_at = None
        self._random, self._context, self._tally = Random(credentials.name), context, tally
        self._core = AgentCore(credentials, facts, addresses, (), self._random)
        self._loop = asyncio.get_running_loop()
        self._transport = self._dialling = self._timer = self._timer_ms = None
        self._usage = ((), b"")
        self._from_keeper(Inventory(f"journal-{credentials.name}", 0, (), ()))

    def end(self, attempt, ending):
        self.running.pop(attempt, None)
        self._from_keeper(Results((AttemptResult(attempt.job_id, attempt.number, ending, 0),)))

    def _from_keeper(self, message):
        self._carry_out(self._core.on_keeper_message(message, now_ms()))

    def _on_frame(self, link, frame):
        # Counted before the core, which would drop a start that it already has.
        if isinstance(start := frame.body, StartAttempt):
            self._tally.started_twice += AttemptId(start.job_id, start.number) in self.running
        self._carry_out(self._core.on_frame(link, frame, now_ms()))

    def _carry_out(self, wanted):
        data = []
        for effect in wanted:
            match effect:
                case effects.Send(_, frame):
                    is_common = isinstance(frame.body, Heartbeat)
                    data.append(encode_common(frame) if is_common else encode(frame))
                case effects.Measure(attempts):
                    data += load_report(self._random.randrange(16)), self._usage_report(attempts)
                case effects.ToKeeper(message):
                    self._keep(message)
                case effects.Dial(link, address):
                    self._dialling = self._loop.create_task(self._dial(link, address))
                case effects.HangUp():
                    self._hang_up()
                    data.clear()
                case effects.GiveUp(message):
                    raise AssertionError(message)
        if data and self._transport and not self._transport.is_closing():
            self._transport.write(b"".join(data))
        self._set_timer()

    def _keep(self, message):
        tally = self._tally
        match message:
            case Contacted() if self.joined_at is None:
                self.joined_at = time.monotonic()
                tally.joins += 1
            case Start(attempt):
                tally.started_twice += attempt.job_id in tally.started
                tally.started.add(attempt.job_id)
                tally.has_started.set()
                self.running[attempt] = None
            case Stop(attempt):
                self._loop.call_soon(self.end, attempt, Ending.STOPPED)

    def _usage_report(self, attempts):
        if attempts != self._usage[0]:
            report = ReportUsage(tuple(LiveUsage(each, USAGE) for each in attempts))
            self._usage = attempts, encode(Request(REPORT_SEQ, report)) if attempts else b""
        return self._usage[1]

    async def _dial(self, link, address):
        def on_closed(reason):
            self._carry_out(self._core.on_closed(link, reason, now_ms()))

        self._tally.dials += 1
        host, _, port = address.rpartition(":")
        protocol = Link(functools.partial(self._on_frame, link), on_closed)
        try:
            self._transport, _ = await self._loop.create_connection(
                lambda: protocol, host, int(port), ssl=self._context, server_hostname=""
            )
        except OSError as error:
            on_closed(str(error))
        else:
            self._carry_out(self._core.on_connected(link, now_ms()))

    def _hang_up(self):
        self._dialling.cancel()
        if self._transport:
            self._transport.abort()
        self._transport = self.joined_at = None

    def _set_timer(self):
        due_ms = self._core.next_deadline()
        if due_ms is None or (self._timer and self._timer_ms <= due_ms):
            return
        if self._timer:
            self._timer.cancel()
        self._timer_ms = due_ms
        self._timer = self._loop.call_later(max(1, due_ms - now_ms()) / 1000, self._on_timer)

    def _on_timer(self):
        self._timer = None
        self._carry_out(self._core.on_timer(now_ms()))

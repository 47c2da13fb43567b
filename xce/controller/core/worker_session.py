"""One worker's connection to the primary, and what the worker has been told on it."""

from dataclasses import dataclass

from msgspec.structs import replace

from xce.controller.core.callers import Call, Caller
from xce.controller.core.effects import Send
from xce.model.attempts import AttemptId, AttemptResult, void
from xce.model.errors import Refusal, Status
from xce.model.jobs import PLACED_STATES, Job
from xce.model.limits import KILL_GRACE_MS, MIB, OUTPUT_CHUNK_BYTES, REASON_CHARACTERS
from xce.model.messages import Output, Ping, ReadOutput, Reply, Request
from xce.model.worker_messages import Join, SignalAttempt, StartAttempt, StopAttempt
from xce.state.tables import State

RELAYS_PER_WORKER = 4096
# After this much, further starts wait until the worker has answered a ping behind them.
UNCONFIRMED_START_BYTES = 4 * MIB
_START_OVERHEAD_BYTES = 4096  # Stands for its paths and names, and for the time to encode it.
_RELAYED = frozenset({Status.OVERLOADED, Status.INVALID, Status.NOT_FOUND})


@dataclass(slots=True)
class Told:
    stop_grace_ms: int | None = None
    signal_count: int = 0


class WorkerSession:
    """Sends only what is committed, and on a new connection sends it all again."""

    def __init__(self, caller: Caller, join: Join, term: int, history: int) -> None:
        self.caller, self.name, self.journal, self.facts = (
            caller,
            caller.name,
            join.journal,
            join.facts,
        )
        self.is_joined = False
        self._term = term
        self._held = {attempt: Told() for attempt in join.attempts}
        self._inherited = frozenset(() if join.history in (0, history) else join.attempts)
        self._relays: dict[int, Call] = {}
        self._last_seq = 0
        self._unconfirmed_bytes = 0
        self._ping_seq = 0
        self._deferred: dict[int, None] = {}  # Jobs whose start waits for that ping's answer.

    def reconcile(self, state: State) -> int:
        """Compare what the worker holds with what the state gives it, both ways.

        Return how many attempts it holds that the state has no use for.
        """
        rows = state.jobs.rows
        strays = [each for each in self._held if not self._is_current(rows.get(each.job_id), each)]
        for attempt in strays:
            self._stop(attempt, KILL_GRACE_MS)
        for job_id in state.jobs.placed_on(self.name):
            self.update(state, rows[job_id])
        return len(strays)

    def update(self, state: State, job: Job) -> None:
        """Tell the worker what has become of a job whose latest attempt it was given."""
        attempt = AttemptId(job.id, len(job.attempts))
        if not self._is_current(job, attempt):
            if attempt in self._held:
                self._stop(attempt, KILL_GRACE_MS)
            return
        if job.cancellation:
            self._stop(attempt, job.cancellation.grace_ms)
        elif attempt not in self._held:
            if self._ping_seq:
                self._deferred[job.id] = None
                return
            self._start(state, job, attempt)
        told = self._held[attempt]
        for serial, signal in enumerate(job.signals, job.signal_count - len(job.signals) + 1):
            if serial > told.signal_count:
                told.signal_count = serial
                self._send(SignalAttempt(self._term, job.id, attempt.number, serial, signal))

    def for_the_log(self, result: AttemptResult) -> AttemptResult:
        if (
            self._inherited
            and (attempt := AttemptId(result.job_id, result.number)) in self._inherited
        ):
            return void(attempt)
        return replace(result, detail=result.detail[:REASON_CHARACTERS])

    def on_result_committed(self, attempt: AttemptId) -> None:
        self._held.pop(attempt, None)

    def relay(self, call: Call, request: ReadOutput) -> None:
        if len(self._relays) >= RELAYS_PER_WORKER:
            call.answer(Refusal(Status.OVERLOADED, f"worker {self.name} has too many readers"))
        else:
            self._send(request)
            self._relays[self._last_seq] = call

    def on_reply(self, state: State, reply: Reply) -> None:
        body = reply.body
        if self._ping_seq and reply.seq == self._ping_seq:
            deferred, self._deferred = self._deferred, {}
            self._ping_seq = self._unconfirmed_bytes = 0
            for job in filter(None, map(state.jobs.rows.get, deferred)):
                self.update(state, job)
        elif call := self._relays.pop(reply.seq, None):
            # A worker must not be able to redirect a client, or to turn its token down.
            if isinstance(body, Refusal) and body.status in _RELAYED:
                call.answer(Refusal(body.status, body.message[:REASON_CHARACTERS]))
            elif isinstance(body, Output) and len(body.data) <= OUTPUT_CHUNK_BYTES:
                call.answer(body)
            else:
                call.answer(unreachable(self.name))

    def end(self, refusal: Refusal) -> None:
        for call in self._relays.values():
            call.answer(refusal)
        self._relays = {}

    def _is_current(self, job: Job | None, attempt: AttemptId) -> bool:
        if job is None or job.state not in PLACED_STATES:
            return False
        latest = job.attempts[-1]
        return (latest.number, latest.worker, latest.journal) == (
            attempt.number,
            self.name,
            self.journal,
        )

    def _start(self, state: State, job: Job, attempt: AttemptId) -> None:
        self._held[attempt] = Told()
        script, environment = state.blobs.get(job.script), state.blobs.get(job.environment)
        spec = replace(job.spec, script=script, environment=environment)
        self._send(StartAttempt(self._term, self.journal, job.id, attempt.number, job.user, spec))
        arguments = sum(map(len, spec.arguments)) + 16 * len(spec.arguments)
        self._unconfirmed_bytes += (
            _START_OVERHEAD_BYTES + len(script) + len(environment) + arguments
        )
        if self._unconfirmed_bytes >= UNCONFIRMED_START_BYTES:
            self._send(Ping())
            self._ping_seq = self._last_seq

    def _stop(self, attempt: AttemptId, grace_ms: int) -> None:
        told = self._held.setdefault(attempt, Told())
        if told.stop_grace_ms is None or grace_ms < told.stop_grace_ms:
            told.stop_grace_ms = grace_ms
            self._send(StopAttempt(self._term, attempt.job_id, attempt.number, grace_ms))

    def _send(self, body: object) -> None:
        self._last_seq += 1
        self.caller.effects.append(Send(self.caller.connection, Request(self._last_seq, body)))


def unreachable(worker: str) -> Refusal:
    return Refusal(
        Status.WORKER_UNREACHABLE,
        f"the output is on worker {worker}, which is out of reach: try again once it is back",
    )

"""One worker's connection to the primary, and what the worker has been told on it."""

from collections import Counter
from dataclasses import dataclass

from msgspec.structs import replace

from xce.controller.core.callers import Call, Caller
from xce.controller.core.effects import Send
from xce.controller.core.serving import check_of
from xce.controller.core.starts import start_of, time_limit_of
from xce.model.attempts import AttemptId, AttemptResult, Usage, void
from xce.model.errors import Refusal, Status
from xce.model.file_messages import BrowseFiles, Files
from xce.model.jobs import Job, is_placeholder
from xce.model.limits import (
    KILL_GRACE_MS,
    MIB,
    OUTPUT_CHUNK_BYTES,
    PIDS_KEPT,
    REASON_CHARACTERS,
    ROWS_PER_PAGE,
)
from xce.model.messages import Output, Ping, ReadOutput, Reply, Request
from xce.model.page_sizes import start_bytes
from xce.model.site import CheckpointMethod
from xce.model.task_messages import InputTaken, WriteInput
from xce.model.worker_messages import (
    AdjustAttempt,
    CheckpointAttempt,
    Join,
    SignalAttempt,
    StopAttempt,
)
from xce.model.workers import fingerprint
from xce.state.orders import current, orders_of
from xce.state.tables import State

RELAYS_PER_WORKER, RELAYS_PER_USER = 4096, 2048
# After this much, further starts wait until the worker has answered a ping behind them.
UNCONFIRMED_START_BYTES = 4 * MIB
Relayed = ReadOutput | WriteInput | BrowseFiles
_ANSWERS: dict[type, type] = {ReadOutput: Output, WriteInput: InputTaken, BrowseFiles: Files}
_RELAYED = frozenset({Status.OVERLOADED, Status.INVALID, Status.NOT_FOUND, Status.CONFLICT})


@dataclass(slots=True)
class Told:
    stop_grace_ms: int | None = None
    signal_count: int = 0
    adjustment: tuple[bool, int] | None = None  # Whether it is suspended, and its time limit.
    checkpoint_serial: int = 0
    checks_health: bool = False
    usage: Usage | None = None  # The latest that the worker has told us.


class WorkerSession:
    """Sends only what is committed, and on a new connection sends it all again."""

    def __init__(self, caller: Caller, join: Join, term: int, history: int) -> None:
        self.caller, self.name = caller, caller.name
        self.journal, self.facts = fingerprint(join.journal), join.facts
        self._journal_id = join.journal
        self.is_joined = False
        self.results_owed = join.ended  # From before this connection. They come first.
        self._term = term
        self._held: dict[int, dict[AttemptId, Told]] = {}  # By job.
        for attempt in join.attempts:
            self._hold(attempt)
        self._inherited = frozenset(() if join.history in (0, history) else join.attempts)
        self._relays: dict[int, tuple[Call, type]] = {}  # With the type of answer that is due.
        self._shares: Counter[str] = Counter()  # Of those, by account.
        self._last_seq = 0
        self._unconfirmed_bytes = 0
        self._ping_seq = 0
        self._deferred: dict[AttemptId, None] = {}  # Their starts wait for that ping's answer.

    def told(self, attempt: AttemptId) -> Told | None:
        return self._held.get(attempt.job_id, {}).get(attempt)

    def reconcile(self, state: State) -> int:
        """Compare what the worker holds with what the state gives it, both ways.

        Return how many attempts it holds that the state has no use for.
        """
        held = [attempt for attempts in self._held.values() for attempt in attempts]
        strays = [attempt for attempt in held if not self._job_of(state, attempt)]
        for attempt in strays:
            self._stop(attempt, KILL_GRACE_MS)
        for job_id in state.jobs.placed_on(self.name):
            self.update(state, state.jobs.rows[job_id])
        return len(strays)

    def update(self, state: State, job: Job) -> None:
        """Tell the worker what has become of a job whose latest attempt it has a part in."""
        number = job.attempts[-1].number
        tasks = (task.number for task in state.tasks.live(job.id) if task.worker == self.name)
        attempts = [AttemptId(job.id, number, task) for task in (0, *tasks)]
        for attempt in dict.fromkeys((*attempts, *self._held.get(job.id, ()))):
            self.follow(state, attempt)

    def follow(self, state: State, attempt: AttemptId) -> None:
        job, told = self._job_of(state, attempt), self.told(attempt)
        if job is None:
            if told:
                self._stop(attempt, KILL_GRACE_MS)
            return
        orders = orders_of(job)
        if orders.stopping or orders.result:
            told = self._stop(
                attempt, orders.stopping.grace_ms if orders.stopping else KILL_GRACE_MS
            )
        elif told is None and self._ping_seq:
            self._deferred[attempt] = None
            return
        elif told is None:
            told = self._start(state, job, attempt)
        job_id, number, task, term = job.id, attempt.number, attempt.task, self._term
        if job.spec.health and not (task or told.checks_health) and told.stop_grace_ms is None:
            told.checks_health = True
            self._send(check_of(state, job, term))
        row = state.tasks.of(job_id)[task] if task else None
        adjustment = (bool(orders.suspension), time_limit_of(job, row))
        # A job that has never had an order is as its start said, whoever sent that.
        if adjustment != told.adjustment and job.orders and told.stop_grace_ms is None:
            told.adjustment = adjustment
            self._send(AdjustAttempt(term, job_id, number, *adjustment, task))
        if row:  # Signals from before it existed are not for it.
            told.signal_count = max(told.signal_count, row.signals_before)
        for serial, signal in enumerate(
            orders.signals, orders.signal_count - len(orders.signals) + 1
        ):
            if serial > told.signal_count:
                told.signal_count = serial
                self._send(SignalAttempt(term, job_id, number, serial, signal, task))
        request = job.checkpoint_request
        if (
            request
            and not (task or request.finished_ms)
            and request.serial > told.checkpoint_serial
        ):
            told.checkpoint_serial = request.serial
            method = state.site.methods.get(request.method) or CheckpointMethod(request.method)
            self._send(CheckpointAttempt(term, job_id, number, request.serial, method))

    def for_the_log(self, result: AttemptResult) -> AttemptResult:
        if self._inherited and result.attempt in self._inherited:
            return void(result.attempt)
        if len(result.detail) <= REASON_CHARACTERS and len(result.usage.pids) <= PIDS_KEPT:
            return result
        usage = replace(result.usage, pids=result.usage.pids[:PIDS_KEPT])
        return replace(result, detail=result.detail[:REASON_CHARACTERS], usage=usage)

    def on_result_committed(self, attempt: AttemptId) -> None:
        held = self._held.get(attempt.job_id, {})
        if held.pop(attempt, None) and not held:
            del self._held[attempt.job_id]

    def relay(self, call: Call, request: Relayed) -> None:
        attempt = AttemptId(request.job_id, request.attempt, getattr(request, "task", 0))
        account = call.caller.account.name
        is_full = len(self._relays) >= RELAYS_PER_WORKER or self._shares[account] >= RELAYS_PER_USER
        if is_full or attempt in self._deferred:
            call.answer(Refusal(Status.OVERLOADED, f"worker {self.name} is busy"))
        else:
            self._send(request)
            self._shares[account] += 1
            self._relays[self._last_seq] = (call, _ANSWERS[type(request)])

    def on_reply(self, state: State, reply: Reply) -> None:
        body = reply.body
        if self._ping_seq and reply.seq == self._ping_seq:
            deferred, self._deferred = self._deferred, {}
            self._ping_seq = self._unconfirmed_bytes = 0
            for attempt in deferred:
                self.follow(state, attempt)
        elif relayed := self._relays.pop(reply.seq, None):
            call, due = relayed
            self._shares -= Counter([call.caller.account.name])
            # A worker must not be able to redirect a client, or to turn its token down.
            if isinstance(body, Refusal) and body.status in _RELAYED:
                call.answer(Refusal(body.status, body.message[:REASON_CHARACTERS]))
            elif isinstance(body, due) and _is_small(body):
                call.answer(body)
            else:
                call.answer(unreachable(self.name))

    def end(self, refusal: Refusal) -> None:
        for call, _ in self._relays.values():
            call.answer(refusal)
        self._relays, self._shares = {}, Counter()

    def _job_of(self, state: State, attempt: AttemptId) -> Job | None:
        """If this worker should be running the attempt, or has yet to report it."""
        if (job := current(state, attempt)) is None or is_placeholder(job):
            return None
        hosts = job.attempts[-1].hosts
        if attempt.task:
            task = state.tasks.of(job.id).get(attempt.task)
            is_due = task is not None and task.result is None and task.worker == self.name
        else:
            is_due, hosts = orders_of(job).result is None, hosts[:1]
        is_here = any((host.worker, host.journal) == (self.name, self.journal) for host in hosts)
        return job if is_due and is_here else None

    def _hold(self, attempt: AttemptId) -> Told:
        return self._held.setdefault(attempt.job_id, {}).setdefault(attempt, Told())

    def _start(self, state: State, job: Job, attempt: AttemptId) -> Told:
        task = state.tasks.of(job.id).get(attempt.task)
        start, told = start_of(state, job, task, self._term, self._journal_id), self._hold(attempt)
        told.adjustment = (False, start.spec.time_limit_ms)
        self._send(start)
        self._unconfirmed_bytes += start_bytes(start)
        if self._unconfirmed_bytes >= UNCONFIRMED_START_BYTES:
            self._send(Ping())
            self._ping_seq = self._last_seq
        return told

    def _stop(self, attempt: AttemptId, grace_ms: int) -> Told:
        told = self._hold(attempt)
        if told.stop_grace_ms is None or grace_ms < told.stop_grace_ms:
            told.stop_grace_ms = grace_ms
            self._send(
                StopAttempt(self._term, attempt.job_id, attempt.number, grace_ms, attempt.task)
            )
        return told

    def _send(self, body: object) -> None:
        self._last_seq += 1
        self.caller.effects.append(Send(self.caller.connection, Request(self._last_seq, body)))


def _is_small(answer: object) -> bool:
    entries = answer.entries if isinstance(answer, Files) else ()
    size = len(getattr(answer, "data", b"")) + sum(len(entry.name) for entry in entries)
    return size <= OUTPUT_CHUNK_BYTES and len(entries) <= ROWS_PER_PAGE


def unreachable(worker: str) -> Refusal:
    return Refusal(
        Status.WORKER_UNREACHABLE,
        f"the output is on worker {worker}, which is out of reach: try again once it is back",
    )

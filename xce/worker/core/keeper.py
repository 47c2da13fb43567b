"""The keeper's decisions: what to journal, spawn, signal and report, and in which order.

The host calls `take_batch` whenever it has nothing else to do, makes that batch durable, and
answers with `on_written` or `on_write_failed`. Other events may come in between. All that
arrives before a batch is taken shares its sync.
"""

from xce.model import limits
from xce.model.attempts import AttemptId, AttemptResult, Ending
from xce.worker.core.history import (
    Ended,
    Forgotten,
    History,
    JournalRecord,
    Spawned,
    Started,
    TermSeen,
    attempt_of,
)
from xce.worker.core.keeper_effects import (
    Deliver,
    KeeperEffect,
    Kill,
    KillSurvivors,
    Spawn,
    Terminate,
    ToAgent,
)
from xce.worker.core.keeper_messages import (
    AgentMessage,
    Contacted,
    EndAll,
    Forget,
    Inventory,
    JournalHealth,
    Results,
    Signal,
    Start,
    Stop,
)
from xce.worker.core.supervision import NEVER, Lease, Running, Waiting
from xce.worker.core.unwritten import Batch, Unwritten

CUT_OFF = "its worker was cut off from the controllers, and the job asked to be stopped then"
SHUT_DOWN = "it was killed when its worker was shut down"
REBOOTED = "its worker's host restarted while it ran"
KEEPER_DIED = "its worker's keeper process died while it ran; what was left of it was killed"


class KeeperCore:
    def __init__(self, journal: str, history: History, boot: str) -> None:
        self._journal = journal
        self._history = history  # Includes what is not yet durable.
        self._boot = boot
        self._unwritten = Unwritten()
        self._lease = Lease()
        self._waiting: dict[AttemptId, Waiting] = {}
        self._running: dict[AttemptId, Running] = {}
        self._deadlines: dict[AttemptId, int] = {}  # Of the running attempts that have one.
        self._unsynced_results: set[AttemptId] = set()
        self._survivors = tuple(history.started)

    def recover(self) -> list[KeeperEffect]:
        """The first call. A new keeper is not the parent of old jobs, so it can't see them end."""
        here = tuple(each for each in self._survivors if self._is_of_this_boot(each))
        known = self._history.processes
        processes = tuple(known[each] for each in here if each in known)
        return [KillSurvivors(here, processes)] if self._survivors else []

    def on_survivors_gone(self, now_ms: int) -> None:
        for attempt in self._survivors:
            detail = KEEPER_DIED if self._is_of_this_boot(attempt) else REBOOTED
            self._end_unseen(attempt, Ending.LOST, detail, now_ms)
        self._survivors = ()

    def greet_agent(self) -> list[KeeperEffect]:
        """An agent has connected."""
        effects: list[KeeperEffect] = [ToAgent(self.inventory())]
        if self._unwritten.problem:
            effects.append(ToAgent(JournalHealth(self._unwritten.problem)))
        return effects

    def inventory(self) -> Inventory:
        history, unsynced = self._history, self._unsynced_results
        durable = tuple(result for each, result in history.results.items() if each not in unsynced)
        return Inventory(
            self._journal,
            history.term,
            (*history.started, *sorted(unsynced)),
            durable,
            history.founding,
        )

    @property
    def idle(self) -> bool:
        """Whether the keeper could exit without losing anything."""
        return not self._history.started and not self._unsynced_results

    def next_deadline(self) -> int | None:
        """When to call `on_timer` and `take_batch`, if nothing happens before."""
        deadline = min(self._unwritten.due_ms, min(self._deadlines.values(), default=NEVER))
        return None if deadline == NEVER else deadline

    def on_message(self, message: AgentMessage, now_ms: int) -> list[KeeperEffect]:
        match message:
            case Start():
                return self._start(message, now_ms)
            case Forget(attempts):
                self._forget(attempts, now_ms)
            case Contacted():
                self._renew(message, now_ms)
            case Stop(attempt, grace_ms):
                return self._stop(attempt, Ending.STOPPED, "", grace_ms, now_ms)
            case Signal():
                return self._signal(message)
            case EndAll():
                return [
                    effect
                    for attempt in (*self._waiting, *self._running)
                    for effect in self._stop(attempt, Ending.LOST, SHUT_DOWN, 0, now_ms)
                ]
        return []

    def on_spawned(self, process: Spawned, now_ms: int) -> None:
        self._record(process, now_ms)

    def on_not_started(self, attempt: AttemptId, exit_code: int, detail: str, now_ms: int) -> None:
        detail = detail[: limits.REASON_CHARACTERS]
        job_id, number = attempt.job_id, attempt.number
        self._end(AttemptResult(job_id, number, Ending.NOT_STARTED, exit_code, 0, detail), now_ms)

    def on_exited(self, attempt: AttemptId, exit_code: int, signal: int, now_ms: int) -> None:
        """The attempt's whole process tree is gone. The codes are those of its first process."""
        job = self._running[attempt]
        run_ms = now_ms - job.since_ms
        job_id, number = attempt.job_id, attempt.number
        self._end(
            AttemptResult(job_id, number, job.ending, exit_code, signal, job.detail, run_ms), now_ms
        )

    def on_timer(self, now_ms: int) -> list[KeeperEffect]:
        effects: list[KeeperEffect] = []
        for attempt in [each for each, due_ms in self._deadlines.items() if due_ms <= now_ms]:
            job = self._running[attempt]
            if job.limit_ms <= now_ms:
                effects += self._stop(attempt, Ending.TIME_LIMIT, "", limits.KILL_GRACE_MS, now_ms)
            if job.needs_lease and self._lease.terminate_ms <= now_ms:
                grace_ms = self._lease.kill_ms - now_ms
                effects += self._stop(attempt, Ending.LOST, CUT_OFF, grace_ms, now_ms)
            if job.kill_ms <= now_ms:
                effects += self._stop(attempt, job.ending, job.detail, 0, now_ms)
        return effects

    def take_batch(self, now_ms: int) -> Batch | None:
        """What to write now, if anything. There is one batch in flight at most."""
        return self._unwritten.take(self._history, now_ms)

    def on_written(self, now_ms: int) -> list[KeeperEffect]:
        effects: list[KeeperEffect] = []
        if self._unwritten.problem:
            effects.append(ToAgent(JournalHealth()))
        records = self._unwritten.written()
        results = tuple(record.result for record in records if isinstance(record, Ended))
        if results:
            self._unsynced_results.difference_update(map(attempt_of, results))
            effects.append(ToAgent(Results(results)))
        for record in records:
            if isinstance(record, Started) and record.attempt in self._waiting:
                effects += self._spawn(self._waiting.pop(record.attempt), now_ms)
        return effects

    def on_write_failed(self, problem: str, now_ms: int) -> list[KeeperEffect]:
        """Starts and results wait in memory until the journal can be written afresh."""
        is_news = problem != self._unwritten.problem
        self._unwritten.failed(problem, now_ms)
        return [ToAgent(JournalHealth(problem))] if is_news else []

    def _start(self, start: Start, now_ms: int) -> list[KeeperEffect]:
        if self._knows(start.attempt):
            return self._repeat_result(start.attempt)
        self._waiting[start.attempt] = Waiting(start)
        self._record(Started(start.attempt, self._boot), now_ms)
        return []

    def _spawn(self, waiting: Waiting, now_ms: int) -> list[KeeperEffect]:
        start, attempt = waiting.start, waiting.start.attempt
        if start.needs_lease and self._lease.terminate_ms <= now_ms:
            self._end_unseen(attempt, Ending.LOST, CUT_OFF, now_ms)
            return []
        limit_ms = now_ms + start.time_limit_ms if start.time_limit_ms else NEVER
        self._running[attempt] = Running(now_ms, start.needs_lease, limit_ms)
        self._schedule(attempt)
        effects: list[KeeperEffect] = [Spawn(attempt, start.launch)]
        for signal in waiting.signals:
            effects += self._signal(signal)
        return effects

    def _stop(
        self, attempt: AttemptId, ending: Ending, detail: str, grace_ms: int, now_ms: int
    ) -> list[KeeperEffect]:
        job = self._running.get(attempt)
        if job is None:
            if attempt in self._waiting or not self._knows(attempt):
                self._end_unseen(attempt, ending, detail, now_ms)
            return self._repeat_result(attempt)
        effects: list[KeeperEffect] = []
        if job.ending is Ending.EXITED:
            job.ending, job.detail = ending, detail
            if grace_ms > 0:
                effects.append(Terminate(attempt))
        job.kill_ms = min(job.kill_ms, now_ms + grace_ms)
        if job.kill_ms <= now_ms and not job.killed:
            job.killed = True
            effects.append(Kill(attempt))
        self._schedule(attempt)
        return effects

    def _signal(self, signal: Signal) -> list[KeeperEffect]:
        if waiting := self._waiting.get(signal.attempt):
            if all(earlier.serial < signal.serial for earlier in waiting.signals):
                waiting.signals = [*waiting.signals, signal][-limits.PENDING_SIGNALS :]
            return []
        job = self._running.get(signal.attempt)
        if job is None or signal.serial <= job.serial:
            return []
        # Not journalled: no job outlives its keeper.
        job.serial = signal.serial
        return [Deliver(signal.attempt, signal.signal)]

    def _renew(self, contact: Contacted, now_ms: int) -> None:
        if contact.term > self._history.term or contact.founding != self._history.founding:
            self._record(TermSeen(contact.term, contact.founding), now_ms)
        self._lease = Lease.of(contact)
        for attempt in list(self._deadlines):
            self._schedule(attempt)

    def _forget(self, attempts: tuple[AttemptId, ...], now_ms: int) -> None:
        results, unsynced = self._history.results, self._unsynced_results
        known = [each for each in attempts if each in results and each not in unsynced]
        if known:
            self._record(Forgotten(tuple(dict.fromkeys(known))), now_ms)

    def _repeat_result(self, attempt: AttemptId) -> list[KeeperEffect]:
        """A cluster that asks after a forgotten attempt must not be left waiting for it."""
        result = self._history.tombstones.get(attempt)
        return [ToAgent(Results((result,)))] if result else []

    def _end_unseen(self, attempt: AttemptId, ending: Ending, detail: str, now_ms: int) -> None:
        self._end(AttemptResult(attempt.job_id, attempt.number, ending, detail=detail), now_ms)

    def _end(self, result: AttemptResult, now_ms: int) -> None:
        attempt = attempt_of(result)
        self._waiting.pop(attempt, None)
        self._running.pop(attempt, None)
        self._deadlines.pop(attempt, None)
        self._unsynced_results.add(attempt)
        self._record(Ended(result), now_ms)

    def _record(self, record: JournalRecord, now_ms: int) -> None:
        self._history.apply(record)
        self._unwritten.add(record, now_ms)

    def _schedule(self, attempt: AttemptId) -> None:
        deadline = self._running[attempt].deadline(self._lease)
        if deadline == NEVER:
            self._deadlines.pop(attempt, None)
        else:
            self._deadlines[attempt] = deadline

    def _knows(self, attempt: AttemptId) -> bool:
        history = self._history
        return (
            attempt in history.started
            or attempt in history.results
            or attempt in history.tombstones
        )

    def _is_of_this_boot(self, attempt: AttemptId) -> bool:
        return self._history.started[attempt].boot == self._boot

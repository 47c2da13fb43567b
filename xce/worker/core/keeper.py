"""The keeper's decisions: what to journal, spawn, signal and report, and in which order.

The host calls `take_batch` whenever it has nothing else to do, makes that batch durable, and
answers with `on_written` or `on_write_failed`. Other events may come in between. All that
arrives before a batch is taken shares its sync. Every method's effects are to be carried out
in order, those of the answers to effects too.
"""

from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.units import format_size
from xce.model.worker_messages import LiveUsage, ReportCheckpoint
from xce.worker.core.books import Books
from xce.worker.core.history import Checkpointed, History, Spawned, Started, TermSeen
from xce.worker.core.input_buffer import InputBuffer
from xce.worker.core.keeper_effects import ClearUp, KeeperEffect, KillSurvivors, PassInput, ToAgent
from xce.worker.core.keeper_messages import (
    Adjust,
    AgentMessage,
    Checkpoints,
    Contacted,
    EndAll,
    Fed,
    Feed,
    Forget,
    Inventory,
    JournalHealth,
    Launch,
    Signal,
    Start,
    Stop,
    TakeCheckpoint,
    Usages,
)
from xce.worker.core.run import Run, Stage
from xce.worker.core.supervision import CUT_OFF, NEVER, Lease
from xce.worker.core.unwritten import Batch

# A start that has waited this long for a journal that fails is given back to the cluster.
START_PATIENCE_MS = 2000
NO_USAGE = Usage()

SHUT_DOWN = "it was killed when its worker was shut down"
REBOOTED = "its worker's host restarted while it ran"
KEEPER_DIED = "its worker's keeper process died while it ran; what was left of it was killed"


class KeeperCore:
    def __init__(self, journal: str, history: History, boot: str) -> None:
        self._history = history  # Includes what is not yet durable.
        self._books = Books(journal, history)
        self._record = self._books.record
        self._boot = boot
        self._lease = Lease()
        self._waiting: dict[AttemptId, Run] = {}  # Until their start records are durable.
        self._running: dict[AttemptId, Run] = {}
        self._deadlines: dict[AttemptId, int] = {}  # Of the running attempts that have one.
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
        if self._books.problem:
            effects.append(ToAgent(JournalHealth(self._books.problem)))
        return effects

    def inventory(self) -> Inventory:
        runs = (*self._waiting.values(), *self._running.values())
        volumes = tuple((run.attempt, used) for run in runs if (used := run.start.launch.volumes))
        return replace(self._books.inventory(), volumes=volumes)

    def launch_of(self, attempt: AttemptId) -> Launch:
        return self._running[attempt].start.launch

    def input_of(self, attempt: AttemptId) -> InputBuffer | None:
        run = self._run_of(attempt)
        return run.input if run else None

    @property
    def idle(self) -> bool:
        """Whether the keeper could exit without losing anything."""
        return self._books.are_settled

    def next_deadline(self) -> int | None:
        """When to call `on_timer` and `take_batch`, if nothing happens before."""
        deadline = min(self._books.due_ms, min(self._deadlines.values(), default=NEVER))
        return None if deadline == NEVER else deadline

    def on_message(self, message: AgentMessage, now_ms: int) -> list[KeeperEffect]:
        match message:
            case Start():
                return self._start(message, now_ms)
            case Forget(attempts):
                self._books.forget(attempts, now_ms)
            case Contacted():
                self._renew(message, now_ms)
            case Stop(attempt, grace_ms):
                return self._stop(attempt, Ending.STOPPED, "", grace_ms, now_ms)
            case Signal(attempt) if run := self._run_of(attempt):
                return run.signal(message)
            case Adjust(attempt) if run := self._run_of(attempt):
                return self._follow(run, run.adjust(message, now_ms), now_ms)
            case TakeCheckpoint():
                return self._checkpoint(message, now_ms)
            case Feed():
                return self._feed(message)
            case EndAll():
                return [
                    effect
                    for attempt in (*self._waiting, *self._running)
                    for effect in self._stop(attempt, Ending.LOST, SHUT_DOWN, 0, now_ms)
                ]
        return []

    def on_spawned(self, process: Spawned, now_ms: int) -> list[KeeperEffect]:
        self._record(process, now_ms)
        if not process.attempt.task:
            return []
        return [ToAgent(Usages((LiveUsage(process.attempt, Usage(pids=(process.pid,)), now_ms),)))]

    def on_not_started(
        self,
        attempt: AttemptId,
        exit_code: int,
        detail: str,
        now_ms: int,
        is_host_fault: bool = False,
    ) -> list[KeeperEffect]:
        run, detail = self._running[attempt], detail[: limits.REASON_CHARACTERS]
        ending = Ending.HOST_FAULT if is_host_fault else Ending.NOT_STARTED
        return self._follow(run, run.on_not_started(ending, exit_code, detail, now_ms), now_ms)

    def on_exec_failed(
        self, attempt: AttemptId, exit_code: int, detail: str, is_host_fault: bool
    ) -> None:
        """A process that was spawned never got to its program. `on_exited` follows."""
        ending = Ending.HOST_FAULT if is_host_fault else Ending.NOT_STARTED
        self._running[attempt].on_exec_failed(ending, exit_code, detail)

    def on_exited(
        self, attempt: AttemptId, exit_code: int, signal: int, now_ms: int, usage: Usage = NO_USAGE
    ) -> list[KeeperEffect]:
        """A command's whole process tree is gone. The codes are those of its first process."""
        run = self._running[attempt]
        return self._follow(run, run.on_exited(exit_code, signal, usage, now_ms), now_ms)

    def on_memory_exceeded(
        self, attempt: AttemptId, used_bytes: int, now_ms: int
    ) -> list[KeeperEffect]:
        """Call it for the attempt and for each of its tasks that runs here."""
        limit = format_size(self._running[attempt].start.launch.memory_bytes)
        detail = (
            f"it used {format_size(used_bytes)} of memory on one host, where it may use {limit}"
        )
        return self._stop(attempt, Ending.MEMORY_LIMIT, detail, 0, now_ms)

    def on_limit_exceeded(self, attempt: AttemptId, detail: str, now_ms: int) -> list[KeeperEffect]:
        return self._stop(attempt, Ending.OVER_LIMIT, detail, 0, now_ms)

    def on_checkpointed(
        self, attempt: AttemptId, directory: bytes, problem: str, now_ms: int
    ) -> list[KeeperEffect]:
        """`problem` is empty if the checkpoint was made."""
        run = self._running[attempt]
        assert run.checkpoint is not None
        problem = problem[: limits.REASON_CHARACTERS]
        self._answer_checkpoint(run.checkpoint, directory, problem, now_ms)
        return self._follow(run, run.on_checkpointed(now_ms), now_ms)

    def on_timer(self, now_ms: int) -> list[KeeperEffect]:
        effects: list[KeeperEffect] = []
        for attempt in [each for each, due_ms in self._deadlines.items() if due_ms <= now_ms]:
            run = self._running[attempt]
            effects += self._follow(run, run.on_timer(self._lease, now_ms), now_ms)
        return effects

    def take_batch(self, now_ms: int) -> Batch | None:
        """What to write now, if anything. There is one batch in flight at most."""
        return self._books.take_batch(now_ms)

    def on_written(self, now_ms: int) -> list[KeeperEffect]:
        effects, startable = self._books.on_written()
        for attempt in startable:
            if attempt in self._waiting:
                effects += self._spawn(self._waiting.pop(attempt), now_ms)
        return effects

    def on_write_failed(self, problem: str, now_ms: int) -> list[KeeperEffect]:
        """Starts and results wait in memory until the journal can be written afresh."""
        effects = self._books.on_write_failed(problem, now_ms)
        detail = f"the worker's journal can't be written: {problem}"[: limits.REASON_CHARACTERS]
        for attempt, run in list(self._waiting.items()):
            if run.since_ms + START_PATIENCE_MS <= now_ms:
                self._end_unseen(attempt, Ending.HOST_FAULT, detail, now_ms)
                # Safe to tell before it is durable: nothing ran, and this keeper never will run
                # it. The primary answers a later keeper's join only once this is committed or lost.
                effects += self._books.release(attempt)
        return effects

    def _start(self, start: Start, now_ms: int) -> list[KeeperEffect]:
        if self._knows(start.attempt):
            return self._books.repeat_result(start.attempt)
        self._waiting[start.attempt] = Run(start, now_ms)
        self._record(Started(start.attempt, self._boot), now_ms)
        return []

    def _spawn(self, run: Run, now_ms: int) -> list[KeeperEffect]:
        if run.start.needs_lease and self._lease.terminate_ms <= now_ms:
            self._end_unseen(run.attempt, Ending.LOST, CUT_OFF, now_ms)
            return []
        self._running[run.attempt] = run
        return self._follow(run, run.begin(now_ms), now_ms)

    def _stop(
        self, attempt: AttemptId, ending: Ending, detail: str, grace_ms: int, now_ms: int
    ) -> list[KeeperEffect]:
        if run := self._running.get(attempt):
            return self._follow(run, run.stop(ending, detail, grace_ms, now_ms), now_ms)
        if attempt in self._waiting or not self._knows(attempt):
            self._end_unseen(attempt, ending, detail, now_ms)
        return self._books.repeat_result(attempt)

    def _checkpoint(self, order: TakeCheckpoint, now_ms: int) -> list[KeeperEffect]:
        run = self._run_of(order.attempt)
        if run and run.checkpoint and order.serial <= run.checkpoint.serial:
            return []
        latest = self._history.checkpoints.get(order.attempt)
        if latest and order.serial <= latest.serial:
            return [ToAgent(Checkpoints((latest,)))]
        if run is None:
            return []  # Its result is on its way, and answers the request.
        if obstacle := run.obstacle_to(order):
            self._answer_checkpoint(order, b"", obstacle, now_ms)
            return []
        return self._follow(run, run.begin_checkpoint(order, now_ms), now_ms)

    def _answer_checkpoint(
        self, order: TakeCheckpoint, directory: bytes, problem: str, now_ms: int
    ) -> None:
        job_id, number = order.attempt.job_id, order.attempt.number
        self._record(
            Checkpointed(ReportCheckpoint(job_id, number, order.serial, directory, problem)), now_ms
        )

    def _feed(self, feed: Feed) -> list[KeeperEffect]:
        run = self._run_of(feed.attempt)
        if run is None:  # It has ended, so nothing is left to read this.
            return [ToAgent(Fed(feed.ticket, feed.offset + len(feed.data)))]
        if run.input is None:
            return [ToAgent(Fed(feed.ticket, 0, takes_input=False))]
        return [PassInput(feed.attempt), ToAgent(Fed(feed.ticket, run.input.take(feed)))]

    def _renew(self, contact: Contacted, now_ms: int) -> None:
        if contact.term > self._history.term or contact.founding != self._history.founding:
            self._record(TermSeen(contact.term, contact.founding), now_ms)
        self._lease = Lease.of(contact)
        for attempt in list(self._deadlines):
            self._follow(self._running[attempt], [], now_ms)

    def _follow(self, run: Run, effects: list[KeeperEffect], now_ms: int) -> list[KeeperEffect]:
        """Take note of whatever an event has made of the run, which gave these effects."""
        if run.stage is Stage.OVER:
            del self._running[run.attempt]
            self._deadlines.pop(run.attempt, None)
            self._books.end(run.result, now_ms)
            return [*effects, ClearUp(run.attempt)]
        if run.stage is not Stage.WAITING and (deadline := run.deadline(self._lease)) != NEVER:
            self._deadlines[run.attempt] = deadline
        else:
            self._deadlines.pop(run.attempt, None)
        return effects

    def _end_unseen(self, attempt: AttemptId, ending: Ending, detail: str, now_ms: int) -> None:
        self._waiting.pop(attempt, None)
        job_id, number, task = attempt.job_id, attempt.number, attempt.task
        self._books.end(AttemptResult(job_id, number, ending, detail=detail, task=task), now_ms)

    def _run_of(self, attempt: AttemptId) -> Run | None:
        return self._running.get(attempt) or self._waiting.get(attempt)

    def _knows(self, attempt: AttemptId) -> bool:
        history = self._history
        return any(
            attempt in table for table in (history.started, history.results, history.tombstones)
        )

    def _is_of_this_boot(self, attempt: AttemptId) -> bool:
        return self._history.started[attempt].boot == self._boot

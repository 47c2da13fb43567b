"""The primary's side of the workers' protocol: joins, heartbeats and results."""

import logging
from collections import Counter
from collections.abc import Container

from msgspec.structs import replace

from xce.controller.core.callers import Call, Caller
from xce.controller.core.consensus import Consensus
from xce.controller.core.effects import Close, Effect, Note
from xce.controller.core.worker_session import WorkerSession, unreachable
from xce.model import limits
from xce.model.attempts import AttemptId, AttemptResult, Ending, Task, Usage
from xce.model.commands import (
    AdmitWorker,
    FinishAttempts,
    FinishCheckpoint,
    ForgetVolumes,
    Outcome,
    RecordHealth,
)
from xce.model.dispatching import GivenReason
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.health import ReportHealth
from xce.model.jobs import Job
from xce.model.limits import RESULTS_PER_REPORT
from xce.model.messages import Done, Reply
from xce.model.offers import LoanKind
from xce.model.text import printable
from xce.model.tiers import Tier
from xce.model.validation import check_load, check_worker
from xce.model.worker_messages import (
    Contact,
    Join,
    Report,
    ReportCheckpoint,
    ReportLoad,
    ReportUsage,
    ReportVolumes,
)
from xce.model.workers import Gate, Worker, WorkerState, fingerprint
from xce.policy.liveness import Liveness, heartbeat_interval_ms, spread_ms
from xce.policy.outlook import Outlook, Readings
from xce.state.ledger import Stock
from xce.state.orders import current, orders_of
from xce.state.tables import State

_NOT_JOINED = Refusal(Status.CONFLICT, "this connection has not joined: send `join` first")

# Its journal knows job ids that this cluster would give out again.
_OTHER_HISTORY = Refusal(
    Status.CONFLICT,
    "this worker's data directory is from another founding of the cluster: restore a backup of "
    "that one, or start the worker with a new --data-dir",
)


class Fleet:
    def __init__(
        self, state: State, consensus: Consensus, history: int, effects: list[Effect]
    ) -> None:
        self.now = 0
        self.liveness = Liveness()
        self.reachable: dict[str, WorkerSession] = {}  # Joined, and not about to be expired.
        self.has_news = False  # For placement: a worker has become reachable, or has room.
        # Their results are in the log, and not applied. What they hold can already be planned for.
        self.succeeding: dict[AttemptId, None] = {}
        self.readings = Readings()
        self.reported: dict[str, None] = {}  # Workers whose load the scheduler has yet to look at.
        self.metered: dict[str, None] = {}  # Likewise, whose jobs' use of CPUs.
        # The broker keeps these four up to date.
        self.connected_sessions: Container[int] = ()
        self.given_reasons: dict[int, GivenReason] = {}
        self._nodes: set[str] = set()  # Executors', that could be given a job now.
        self._withheld: dict[Stock, int] = {}
        self._open_hosts: set[str] = set()  # Those nodes, and the reachable workers.
        self._needs_rates = False  # Only revocable jobs do, so other clusters don't pay for them.
        self._state, self._consensus, self._effects = state, consensus, effects
        self._history = history
        self._sessions: dict[str, WorkerSession] = {}
        self._departed: set[str] = set()  # Workers whose connection we saw end.
        self._admitting: Counter[str] = Counter()  # Admissions on their way through the log.
        self._giving_back: Counter[str] = Counter()  # Likewise, reports of host faults.

    @property
    def outlook(self) -> Outlook:
        return Outlook(
            self._consensus.time_ms,
            self._open_hosts,
            self.readings,
            self._departed,
            self._withheld,
            self.given_reasons,
        )

    def set_nodes(self, nodes: set[str], withheld: dict[Stock, int]) -> None:
        if (nodes, withheld) != (self._nodes, self._withheld):
            self._open_hosts -= self._nodes  # No worker's name has the `@` of a node's.
            self._open_hosts |= nodes
            self._nodes, self._withheld, self.has_news = nodes, withheld, True

    def is_heard(self, name: str) -> bool:
        """Whether we would know by now if one of the worker's jobs had ended."""
        if name in self._nodes:
            return True
        session = self.reachable.get(name)
        since = self.now - 2 * heartbeat_interval_ms(self._state)
        return bool(session and not session.results_owed and self.liveness.heard_since(name, since))

    def join(self, call: Call, join: Join) -> None:
        try:
            check_worker(call.caller.name, join.journal, join.facts)
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
            return
        # A deposed primary's state would make it stop attempts that its successor has started.
        self._consensus.read(call, lambda: self._join(call, join))

    def heartbeat(self, call: Call) -> None:
        session = self._session_of(call.caller)
        if session is None:
            call.answer(_NOT_JOINED)
            return
        self.liveness.on_heard(session.name, self.now)
        self._consensus.read(call, lambda: self._confirm(call, session), urgent=False)

    def report(self, call: Call, report: Report) -> None:
        session = self._session_of(call.caller)
        if session is None:
            call.answer(_NOT_JOINED)
        elif len(report.results) > RESULTS_PER_REPORT:
            call.answer(
                Refusal(Status.INVALID, f"report at most {RESULTS_PER_REPORT} results at once")
            )
        elif any(result.ending is Ending.NONE for result in report.results):
            call.answer(Refusal(Status.INVALID, "each result must say how its attempt ended"))
        else:
            gives_back = any(result.ending is Ending.HOST_FAULT for result in report.results)
            if gives_back:
                self._giving_back[session.name] += 1

            def committed(outcome: Outcome) -> None:
                if gives_back:
                    self._giving_back -= Counter([session.name])
                for attempt in successes:
                    self.succeeding.pop(attempt, None)
                for result in () if isinstance(outcome, Refusal) else report.results:
                    session.on_result_committed(result.attempt)
                    session.results_owed = max(0, session.results_owed - 1)
                call.answer(outcome)

            results = tuple(map(session.for_the_log, report.results))
            successes = [
                each.attempt for each in results if _is_success(each) and session.told(each.attempt)
            ]
            self.succeeding.update(dict.fromkeys(successes))
            self.has_news |= bool(successes)
            command = FinishAttempts(session.name, session.journal, results)
            self._consensus.write(command, committed, call.caller.identity)

    def report_load(self, call: Call, report: ReportLoad) -> None:
        session = self._session_of(call.caller)
        try:
            check_load(report)
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
            return
        if session:
            self.readings.on_report(session.name, report)
            self.reported[session.name] = None
        call.answer(Done() if session else _NOT_JOINED)

    def report_usage(self, call: Call, report: ReportUsage) -> list[Task]:
        """Return the tasks whose pids are news."""
        session, started = self._session_of(call.caller), []
        self._needs_rates = self._needs_rates or _has_revocable(self._state)
        for live in report.usages[: limits.USAGES_PER_REPORT]:
            attempt, job = live.attempt, self._state.jobs.rows.get(live.attempt.job_id)
            if not attempt.number and job and job.attempts:  # The base protocol names none.
                attempt = replace(attempt, number=job.attempts[-1].number)
            if session and (told := session.told(attempt)):
                task = self._state.tasks.of(attempt.job_id).get(attempt.task)
                started += [task] if task and told.usage is None else []
                told.usage = replace(live.usage, pids=live.usage.pids[: limits.PIDS_KEPT])
                if self._needs_rates and not (task and task.result):
                    at_ms = live.measured_ms or self.now
                    self._meter(session.name, attempt, live.usage.cpu_ms, at_ms)
        call.answer(Done() if session else _NOT_JOINED)
        return started

    def _meter(self, worker: str, attempt: AttemptId, cpu_ms: int, at_ms: int) -> None:
        job = current(self._state, attempt)
        if job and any(host.worker == worker for host in job.attempts[-1].hosts):
            shortest_ms = heartbeat_interval_ms(self._state) // 2
            self.readings.cpu_use.on_usage(worker, job, attempt, cpu_ms, at_ms, shortest_ms)
            self.metered[worker] = None

    def report_checkpoint(self, call: Call, report: ReportCheckpoint) -> None:
        if (session := self._session_of(call.caller)) is None:
            call.answer(_NOT_JOINED)
            return
        command = FinishCheckpoint(
            session.name,
            session.journal,
            AttemptId(report.job_id, report.number),
            report.serial,
            report.directory[: limits.PATH_BYTES],
            report.problem[: limits.REASON_CHARACTERS],
        )
        self._consensus.write(command, call.answer, call.caller.identity)

    def report_health(self, call: Call, report: ReportHealth) -> None:
        if (session := self._session_of(call.caller)) is None:
            call.answer(_NOT_JOINED)
            return
        attempt = AttemptId(report.job_id, report.number)
        job = current(self._state, attempt)
        # Each new connection repeats the verdicts, and those need no entry.
        if job and report.healthy and orders_of(job).healthy_since_ms:
            call.answer(Done())
            return
        problem = report.problem[: limits.REASON_CHARACTERS]
        command = RecordHealth(session.name, session.journal, attempt, report.healthy, problem)
        self._consensus.write(command, call.answer, call.caller.identity)

    def report_volumes(self, call: Call, report: ReportVolumes) -> None:
        if session := self._session_of(call.caller):
            command = ForgetVolumes(session.name, report.deleted[: limits.VOLUMES_PER_HOST])
            self._consensus.write(command, call.answer, call.caller.identity)
        else:
            call.answer(_NOT_JOINED)

    def usage_on(self, worker: str, attempt: AttemptId) -> Usage | None:
        session = self._sessions.get(worker)
        told = session.told(attempt) if session else None
        return told.usage if told else None

    def usage_of(self, job: Job) -> Usage | None:
        """Of a placed job, with its tasks'. The pids are those of its own process tree."""
        attempt = job.attempts[-1]
        own = self.usage_on(attempt.worker, AttemptId(job.id, attempt.number))
        of_tasks = (
            task.result.usage
            if task.result
            else self.usage_on(task.worker, AttemptId(job.id, attempt.number, number))
            for number, task in self._state.tasks.of(job.id).items()
        )
        if not (usages := [each for each in (own, *of_tasks) if each]):
            return None
        return Usage(
            min(sum(each.cpu_ms for each in usages), 2**62),
            max(each.peak_memory_bytes for each in usages),
            min(sum(each.memory_bytes for each in usages), 2**62),
            own.pids if own else (),
        )

    def on_reply(self, caller: Caller, reply: Reply) -> None:
        if session := self._session_of(caller):
            session.on_reply(self._state, reply)

    def on_closed(self, caller: Caller) -> None:
        """The worker's jobs stay as they are. Only silence makes a worker unavailable."""
        session = self._sessions.get(caller.name)
        if session and session.caller is caller:
            self._end(session)
            self._departed.add(session.name)

    def on_job_changed(self, job: Job) -> None:
        self.readings.cpu_use.on_job_changed(job)
        for host in job.attempts[-1].hosts if job.attempts else ():
            if (session := self._sessions.get(host.worker)) and session.is_joined:
                session.update(self._state, job)

    def on_task_changed(self, task: Task) -> None:
        if (session := self._sessions.get(task.worker)) and session.is_joined:
            job = self._state.jobs.rows[task.job_id]
            attempt = AttemptId(job.id, job.attempts[-1].number, task.number)
            session.follow(self._state, attempt)
            if task.result:
                self.readings.cpu_use.on_task_ended(task.worker, job, attempt)

    def on_gate_changed(self, worker: Worker) -> None:
        level = logging.INFO if worker.gate is Gate.OPEN else logging.WARNING
        text = f"worker {worker.name} is {printable(worker.gate_reason) or 'open'}"
        self._effects.append(Note(text, level))

    def on_worker_changed(self, worker: Worker) -> None:
        self.liveness.on_worker_changed(worker, self.now)
        if worker.state is WorkerState.OK:
            self._effects.append(Note(f"worker {worker.name} joined"))
            return
        self._effects.append(Note(f"worker {worker.name} is unavailable", logging.WARNING))
        self._departed.discard(worker.name)
        if session := self._sessions.get(worker.name):
            session.end(unreachable(worker.name))

    def on_expiring(self, name: str) -> None:
        self._put_out_of_reach(name)

    def _put_out_of_reach(self, name: str) -> None:
        self.reachable.pop(name, None)
        self._open_hosts.discard(name)
        self.readings.on_gone(name)

    def abandon(self, not_primary: Refusal) -> None:
        """A large fleet is told at its next heartbeat. Hung up on, it would all dial at once."""
        if not spread_ms(self._state):
            self.disconnect(not_primary)
        for session in self._sessions.values():
            session.end(not_primary)

    def disconnect(self, refusal: Refusal, name: str = "") -> int:
        """Make one worker, or all, join again. Return how many were connected."""
        sessions = [each for each in self._sessions.values() if name in ("", each.name)]
        for session in sessions:
            session.end(refusal)
            self._close(session)
        return len(sessions)

    def _session_of(self, caller: Caller) -> WorkerSession | None:
        session = self._sessions.get(caller.name)
        return session if session and session.caller is caller and session.is_joined else None

    def _join(self, call: Call, join: Join) -> None:
        name = call.caller.name
        if join.history not in (0, self._history, *self._state.lineage.histories):
            call.answer(_OTHER_HISTORY)
            return
        earlier, worker = self._sessions.get(name), self._state.workers.get(name)
        # One that has hung up may be restarting, so its name is free only if it has no jobs.
        has_left = not earlier and name in self._departed and not self._state.jobs.count_on(name)
        if worker and self.liveness.is_live(name) and not has_left:
            holder = earlier.journal if earlier else worker.journal
            if holder != fingerprint(join.journal):
                call.answer(_name_taken(name))
                return
        if earlier and earlier.caller is call.caller:
            self._end(earlier)
        elif earlier:  # The newer connection wins, since the older may be half dead.
            self._close(earlier)
        session = WorkerSession(call.caller, join, self._consensus.leadership.term, self._history)
        self._sessions[name] = session
        self._departed.discard(name)
        self.liveness.on_heard(name, self.now)
        self._confirm(call, session)

    def _confirm(self, call: Call, session: WorkerSession) -> None:
        """Answer a join or a heartbeat, through the log only if the state has to change."""
        name, worker = session.name, self._state.workers.get(session.name)
        is_known = worker and (worker.journal, worker.facts) == (session.journal, session.facts)
        is_current = is_known and self.liveness.is_live(name) and not self._admitting[name]
        # A host fault may be in no journal, and so missing from the join. Until its report is
        # committed, we would send the start again, and the job would run here and as a retry.
        if self._giving_back[name] and not session.is_joined:
            is_current = False
        if is_current or self._sessions.get(name) is not session:
            self._welcome(call, session)
            return

        def admitted(outcome: Outcome) -> None:
            self._admitting[name] -= 1
            if not self._admitting[name]:
                del self._admitting[name]
            if isinstance(outcome, Refusal):
                call.answer(outcome)
            else:
                self._welcome(call, session)

        self._admitting[name] += 1
        command = AdmitWorker(name, session.journal, session.facts)
        self._consensus.write(command, admitted, call.caller.identity)

    def _welcome(self, call: Call, session: WorkerSession) -> None:
        if self._sessions.get(session.name) is not session:
            call.answer(_NOT_JOINED)
            return
        call.answer(self._contact(session.name))
        if session.name not in self.reachable:
            self.reachable[session.name] = session
            self._open_hosts.add(session.name)
            self.has_news = session.is_joined = True
            if strays := session.reconcile(self._state):
                text = f"worker {session.name} holds {strays} stale attempts: stopping them"
                self._effects.append(Note(text))

    def _contact(self, name: str) -> Contact:
        settings = self._state.config.settings
        return Contact(
            self._consensus.leadership.term,
            heartbeat_interval_ms(self._state),
            settings.lease_ms,
            settings.persist.finished_retain_ms,
            self._history,
            self.readings.sensors_for(self._state.site, name),
            spread_ms(self._state),
            tuple(e.id for e in self._state.lending.loans.on(name, LoanKind.VOLUME) if e.is_doomed),
        )

    def _end(self, session: WorkerSession) -> None:
        del self._sessions[session.name]
        self._put_out_of_reach(session.name)
        session.end(unreachable(session.name))

    def _close(self, session: WorkerSession) -> None:
        self._end(session)
        session.caller.is_open = False
        self._effects.append(Close(session.caller.connection))


def _has_revocable(state: State) -> bool:
    placed, waiting = state.ledger.holdings.claims_in, state.jobs.pending.lines_in
    frameworks = state.lending.sessions.frameworks()
    is_asked = waiting[Tier.REVOCABLE] or any(each.terms.revocable for each in frameworks)
    return bool(placed[Tier.REVOCABLE] or is_asked)


def _is_success(result: AttemptResult) -> bool:
    return result.ending is Ending.EXITED and not result.exit_code and not result.task


def _name_taken(name: str) -> Refusal:
    return Refusal(
        Status.CONFLICT,
        f"a live worker with another data directory has the name {name}: stop that one, "
        "or choose another name with --name",
    )

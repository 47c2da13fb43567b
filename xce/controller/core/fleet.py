"""The primary's side of the workers' protocol: joins, heartbeats and results."""

import logging
from collections import Counter

from xce.controller.core.callers import Call, Caller
from xce.controller.core.consensus import Consensus
from xce.controller.core.effects import Close, Effect, Note
from xce.controller.core.worker_session import WorkerSession, unreachable
from xce.model.attempts import AttemptId, Ending
from xce.model.commands import AdmitWorker, FinishAttempts, Outcome
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.jobs import Job
from xce.model.limits import RESULTS_PER_REPORT
from xce.model.messages import Reply
from xce.model.validation import check_worker
from xce.model.worker_messages import Contact, Join, Report
from xce.model.workers import Worker, WorkerState
from xce.policy.liveness import Liveness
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
        self.has_news = False  # For placement: a worker has become reachable.
        self._state, self._consensus, self._effects = state, consensus, effects
        self._history = history
        self._sessions: dict[str, WorkerSession] = {}
        self._departed: set[str] = set()  # Workers whose connection we saw end.
        self._admitting: Counter[str] = Counter()  # Admissions on their way through the log.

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

            def committed(outcome: Outcome) -> None:
                for result in () if isinstance(outcome, Refusal) else report.results:
                    session.on_result_committed(AttemptId(result.job_id, result.number))
                call.answer(outcome)

            results = map(session.for_the_log, report.results)
            command = FinishAttempts(session.name, session.journal, tuple(results))
            self._consensus.write(command, committed)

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
        session = self._sessions.get(job.attempts[-1].worker) if job.attempts else None
        if session and session.is_joined:
            session.update(self._state, job)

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
        self.reachable.pop(name, None)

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
            if holder != join.journal:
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
        self._consensus.write(AdmitWorker(name, session.journal, session.facts), admitted)

    def _welcome(self, call: Call, session: WorkerSession) -> None:
        if self._sessions.get(session.name) is not session:
            call.answer(_NOT_JOINED)
            return
        call.answer(self._contact())
        if session.name not in self.reachable:
            self.reachable[session.name] = session
            self.has_news = session.is_joined = True
            if strays := session.reconcile(self._state):
                text = f"worker {session.name} holds {strays} stale attempts: stopping them"
                self._effects.append(Note(text))

    def _contact(self) -> Contact:
        settings = self._state.config.settings
        return Contact(
            self._consensus.leadership.term,
            settings.workers.heartbeat_interval_ms,
            settings.lease_ms,
            settings.persist.finished_retain_ms,
            self._history,
        )

    def _end(self, session: WorkerSession) -> None:
        del self._sessions[session.name]
        self.reachable.pop(session.name, None)
        session.end(unreachable(session.name))

    def _close(self, session: WorkerSession) -> None:
        self._end(session)
        session.caller.is_open = False
        self._effects.append(Close(session.caller.connection))


def _name_taken(name: str) -> Refusal:
    return Refusal(
        Status.CONFLICT,
        f"a live worker with another data directory has the name {name}: stop that one, "
        "or choose another name with --name",
    )

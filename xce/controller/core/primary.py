"""What a controller does, and holds, only while it is the primary."""

from functools import partial

from msgspec.structs import replace

from xce.controller.core.backlog import Backlog
from xce.controller.core.callers import Call, Caller
from xce.controller.core.chores import Chores
from xce.controller.core.consensus import Consensus
from xce.controller.core.effects import Effect
from xce.controller.core.fleet import Fleet
from xce.controller.core.long_polls import LongPolls
from xce.controller.core.queries import JobViewer, answer_listing, find_jobs, scans
from xce.controller.core.resizing import Resizing
from xce.controller.core.scheduler import Scheduler
from xce.controller.core.setup import Setup
from xce.controller.core.upkeep import REJOINING, Upkeep, UpkeepRequest
from xce.controller.core.worker_session import unreachable
from xce.model import limits
from xce.model.admin_messages import AddMember, RemoveMember, TransferPrimary
from xce.model.commands import ActOnJobs, Outcome, SetConfig, SubmitJob
from xce.model.config_text import parse_settings
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.jobs import FINAL_STATES, Job
from xce.model.messages import (
    ApplyConfig,
    ConfigText,
    ControlJobs,
    JobPage,
    ListJobs,
    ListQueues,
    ListWorkers,
    Output,
    ReadOutput,
    ShowConfig,
    Submit,
    WaitJobs,
)
from xce.model.validation import check_spec
from xce.model.worker_messages import Heartbeat, Join, Report
from xce.raft.leadership import Leadership
from xce.raft.log import RaftLog
from xce.state.job_control import find_own_job
from xce.state.tables import State


class Primary:
    """Made when a term is won and dropped whole when it ends. Neither grows with the jobs."""

    def __init__(
        self,
        leadership: Leadership,
        log: RaftLog,
        state: State,
        setup: Setup,
        chores: Chores,
        backlog: Backlog,
        effects: list[Effect],
    ) -> None:
        self.consensus = Consensus(leadership, log, state)
        self.fleet = Fleet(state, self.consensus, log.membership.history, effects)
        self._state, self._cluster_name = state, setup.cluster_name
        self._resizing = Resizing(setup.name, self.consensus, log)
        self._upkeep = Upkeep(state, log, self.consensus, self.fleet, chores)
        self._restores = state.lineage.restores
        self._backlog = backlog
        self._polls = LongPolls()
        self._scheduler: Scheduler | None = None  # Until the state has caught up with the term.

    @property
    def is_ready(self) -> bool:
        return self._scheduler is not None

    @property
    def deadline(self) -> int:
        if self.consensus.has_work():
            return 0
        polls = self._polls.deadline
        return min(polls, self._scheduler.deadline) if self._scheduler else polls

    def set_time(self, now: int, wall_ms: int) -> None:
        self.fleet.now = now
        self.consensus.set_time(now, wall_ms)

    def on_request(self, call: Call, body: object) -> None:
        state, read = self._state, self.consensus.read
        match body:
            case Submit():
                self._submit(call, body)
            case Report():
                self.fleet.report(call, body)
            case Heartbeat():
                self.fleet.heartbeat(call)
            case Join():
                self.fleet.join(call, body)
            case ControlJobs() if not 1 <= len(body.job_ids) <= limits.IDS_PER_REQUEST:
                call.answer(find_jobs(state, body.job_ids))
            case ControlJobs():
                self.consensus.write_for(
                    call, ActOnJobs(body.action, body.job_ids, body.signal), body.request
                )
            case ApplyConfig():
                self._apply_config(call, body)
            case ListJobs() | ListWorkers() | ListQueues():
                reachable, name = self.fleet.reachable, self._cluster_name
                build = partial(answer_listing, state, body, reachable, name)
                read(call, lambda: self._backlog.add(call, build, scans=scans(body)))
            case ShowConfig():
                read(call, lambda: self._backlog.add(call, lambda: ConfigText.of(state.config)))
            case WaitJobs():
                read(call, lambda: self._wait(call, body))
            case ReadOutput():
                read(call, lambda: self._read_output(call, body))
            case AddMember() | RemoveMember() | TransferPrimary():
                read(call, lambda: self._resizing.handle(call, body, self.fleet.now))
            case _ if isinstance(body, UpkeepRequest):
                self._upkeep.handle(call, body)
            case _:
                raise AssertionError(f"{type(body).__name__} is allowed, and has no handler")

    def on_closed(self, caller: Caller) -> None:
        self.fleet.on_closed(caller)
        self._polls.on_closed(caller)

    def on_applied(self, outcome: Outcome) -> None:
        """An entry of our own term has just been applied."""
        state, fleet = self._state, self.fleet
        if self._scheduler is None:
            self._scheduler = Scheduler(state, self.consensus, fleet, fleet.now)
        self._scheduler.has_news = True
        if self._restores != state.lineage.restores:
            # Every job was replaced at once, so whoever holds an old view must ask again.
            self._restores = state.lineage.restores
            self._polls.abandon(Refusal(Status.OVERLOADED, "a backup has just been restored"))
            self._polls = LongPolls()
            fleet.disconnect(REJOINING)
        for worker in state.changed_workers:
            fleet.on_worker_changed(worker)
        self.consensus.on_applied(state.lsn, outcome)
        for job in state.changed_jobs:
            fleet.on_job_changed(job)
            self._polls.on_job_changed(job)

    def advance(self, now: int) -> None:
        self.consensus.advance()
        self._resizing.advance()
        self._polls.advance(now)
        if self._scheduler:
            self._scheduler.advance(now)

    def abandon(self, not_primary: Refusal) -> None:
        self.consensus.abandon(not_primary)
        self._resizing.abandon(not_primary)
        self._polls.abandon(not_primary)
        self.fleet.disconnect(not_primary)

    def _submit(self, call: Call, submit: Submit) -> None:
        try:
            check_spec(submit.spec)  # Keeps what is too large out of the log.
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
        else:
            self.consensus.write_for(call, SubmitJob(submit.spec), submit.request)

    def _apply_config(self, call: Call, request: ApplyConfig) -> None:
        try:
            settings = parse_settings(request.text)
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
        else:
            self.consensus.write_for(call, SetConfig(request.text, settings), request.request)

    def _wait(self, call: Call, request: WaitJobs) -> None:
        jobs = find_jobs(self._state, request.job_ids)
        if isinstance(jobs, Refusal):
            call.answer(jobs)
            return
        latest = {job.id: job for job in jobs}

        def has_ended(job: Job) -> bool:
            latest[job.id] = job  # It may be forgotten before the answer goes out.
            return job.state in FINAL_STATES

        def build() -> JobPage:
            rows = self._state.jobs.rows
            jobs = (rows.get(job_id, job) for job_id, job in latest.items())
            ended = (job for job in jobs if job.state in FINAL_STATES)
            return JobViewer(self._state, self.fleet.reachable).page(ended)

        def finish() -> None:
            self._backlog.add(call, build, scans=False)

        if request.wait_ms and not any(map(has_ended, jobs)):
            self._polls.hold(
                call, tuple(latest), request.wait_ms, self.fleet.now, has_ended, finish
            )
        else:
            finish()

    def _read_output(self, call: Call, request: ReadOutput) -> None:
        job = find_own_job(self._state, request.job_id, call.caller.identity)
        if isinstance(job, Refusal):
            call.answer(job)
            return
        number = request.attempt or max(1, len(job.attempts))

        def is_decided(job: Job) -> bool:
            return len(job.attempts) >= number or job.state in FINAL_STATES

        if len(job.attempts) >= number:
            attempt = job.attempts[number - 1]
            session = self.fleet.reachable.get(attempt.worker)
            if not attempt.worker:  # It stands for one that a restore could not account for.
                call.answer(Output(number, b"", ended=True))
            elif session is None:
                call.answer(unreachable(attempt.worker))
            elif session.journal != attempt.journal:
                problem = f"worker {attempt.worker} has lost the directory that held this output"
                call.answer(Refusal(Status.NOT_FOUND, problem))
            else:
                wait_ms = min(request.wait_ms, limits.LONG_POLL_MS)
                session.relay(call, replace(request, attempt=number, wait_ms=wait_ms))
        elif request.wait_ms and not is_decided(job):
            again = replace(request, wait_ms=0)
            self._polls.hold(
                call,
                (job.id,),
                request.wait_ms,
                self.fleet.now,
                is_decided,
                lambda: self._read_output(call, again),
            )
        else:
            call.answer(Output(0, b"", ended=job.state in FINAL_STATES))

"""What a controller does, and holds, only while it is the primary."""

from collections.abc import Callable, Mapping

from xce.controller.core.access import Access, AccessRequest
from xce.controller.core.archive import Archive
from xce.controller.core.backlog import Backlog
from xce.controller.core.callers import Call, Caller
from xce.controller.core.chores import Chores
from xce.controller.core.consensus import Consensus
from xce.controller.core.effects import Effect, Note, Send
from xce.controller.core.fleet import Fleet
from xce.controller.core.intake import Intake
from xce.controller.core.lending.base_front import BaseFront, BaseRequest
from xce.controller.core.lending.base_tables import TableReads
from xce.controller.core.lending.broker import Broker
from xce.controller.core.lending.desk import LendingDesk, LendingRequest
from xce.controller.core.long_polls import LongPolls
from xce.controller.core.news_pages import ANY_CHANGE, NewsPages
from xce.controller.core.observatory import Observatory
from xce.controller.core.queries import answer_listing
from xce.controller.core.resizing import Resizing
from xce.controller.core.scheduler import Scheduler
from xce.controller.core.service_desk import ServiceDesk, ServiceRequest
from xce.controller.core.setup import Setup
from xce.controller.core.site_queries import show_sharing
from xce.controller.core.steward import Steward
from xce.controller.core.streams import Streams
from xce.controller.core.upkeep import REJOINING, Upkeep, UpkeepRequest
from xce.controller.core.watching import Watching
from xce.model import limits, messages
from xce.model.admin_messages import AddMember, Counted, RemoveMember, TransferPrimary
from xce.model.base_scheduler import ReadTable
from xce.model.commands import Outcome, SetConfig, SetGates, SwitchQueue
from xce.model.config_text import parse_settings
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.event_messages import ReadNews, ReadPresent
from xce.model.file_messages import BrowseFiles
from xce.model.health import ReportHealth
from xce.model.history_messages import ListHistory, SummariseUsage
from xce.model.messages import Request
from xce.model.monitor_messages import ReadTrend, SetLogLevel, SetWorkersLogLevel
from xce.model.site_messages import ControlHosts, ControlQueue, ShowSharing
from xce.model.task_messages import RunTasks, WaitTasks, WriteInput
from xce.model.text import printable, quoted
from xce.model.worker_messages import (
    Heartbeat,
    Join,
    Report,
    ReportCheckpoint,
    ReportLoad,
    ReportUsage,
    ReportVolumes,
)
from xce.raft.leadership import Leadership
from xce.raft.log import RaftLog
from xce.raft.timing import NEVER
from xce.state.tables import State

_TOO_LONG = Refusal(
    Status.INVALID,
    f"a name or a reason has at most {limits.REASON_CHARACTERS} characters: shorten it",
)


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
        archive: Archive,
        callers: Mapping[int, Caller],
        observatory: Observatory,
    ) -> None:
        self.consensus = consensus = Consensus(leadership, log, state, observatory.meters)
        self.fleet = fleet = Fleet(state, consensus, log.membership.history, effects)
        self._state, self._log, self._cluster_name = state, log, setup.cluster_name
        self._resizing = Resizing(setup.name, consensus, log)
        self._upkeep = Upkeep(state, log, consensus, fleet, chores)
        self._access = Access(state, setup, consensus, backlog, callers)
        self._restores = state.lineage.restores
        self._backlog, self._archive, self._effects = backlog, archive, effects
        self._polls = LongPolls()
        self._intake = Intake(state, consensus, fleet, archive)
        self._watching = Watching(state, fleet, archive, backlog, self._polls)
        self._streams = Streams(state, consensus, fleet, self._polls)
        self._news = NewsPages(
            state, consensus, observatory.news, log.membership.history, backlog, self._polls
        )
        self._desk = ServiceDesk(state, consensus, fleet, backlog, self._polls)
        self._broker = Broker(state, consensus, fleet, self._polls)
        self._lending = LendingDesk(state, consensus, fleet, self._broker, backlog, self._polls)
        self._front = BaseFront(
            state, consensus, fleet, self._lending, self._broker.dispatching, setup.cluster_name
        )
        self._tables = TableReads(state, fleet)
        self._trends = observatory.trends
        self._has_news = True
        self._scheduler: Scheduler | None = None  # Until the state has caught up with the term.
        self._steward: Steward | None = None  # Likewise.

    @property
    def is_ready(self) -> bool:
        return self._scheduler is not None

    @property
    def deadline(self) -> int:
        if self.consensus.has_work() or self._front.has_work or self._tables.has_work:
            return 0
        own = min(self._polls.deadline, self.consensus.lanes.deadline)
        if self._scheduler and self._steward:
            own = min(own, self._broker.deadline)
            return min(own, self._scheduler.deadline, self._steward.deadline(self.fleet.now))
        return own

    @property
    def has_work(self) -> bool:
        """For `advance`, beside what time brings."""
        consensus = self.consensus
        if self._has_news or self._front.has_work:
            return True
        return consensus.has_work() or consensus.lanes.deadline != NEVER

    def set_time(self, now: int, wall_ms: int) -> None:
        self.fleet.now = now
        self.consensus.set_time(now, wall_ms)

    def on_request(self, call: Call, body: object) -> None:
        write_for = self.consensus.write_for
        if call.caller.account.is_person:
            self.consensus.lanes.on_active(call.caller.account.name)
        match body:
            case messages.Submit():
                self._submit(call, body)
            case messages.SubmitMany():
                self._intake.submit_many(call, body)
            case Report():
                self.fleet.report(call, body)
            case Heartbeat() if self._front.has_joined(call.caller):
                self._front.handle(call, body)
            case Heartbeat():
                self.fleet.heartbeat(call)
            case ReportLoad():
                self.fleet.report_load(call, body)
            case ReportUsage():
                for task in self.fleet.report_usage(call, body):
                    self._streams.on_task_news(task)
            case ReportCheckpoint():
                self.fleet.report_checkpoint(call, body)
            case ReportHealth():
                self.fleet.report_health(call, body)
            case ReportVolumes():
                self.fleet.report_volumes(call, body)
            case Join():
                self.fleet.join(call, body)
            case messages.ControlJobs():
                self._intake.control(call, body)
            case RunTasks():
                self._streams.run_tasks(call, body)
            case ControlHosts(hosts=name) | ControlQueue(queue=name) if (
                max(len(name), len(body.reason)) > limits.REASON_CHARACTERS
            ):
                call.answer(_TOO_LONG)
            case ControlHosts():
                write_for(
                    call, SetGates(body.gate, body.hosts, body.reason, body.requeue), body.request
                )
            case ControlQueue():
                write_for(call, SwitchQueue(body.action, body.queue, body.reason), body.request)
            case messages.ApplyConfig():
                self._apply_config(call, body)
            case _ if isinstance(body, UpkeepRequest):
                self._upkeep.handle(call, body)
            case _ if isinstance(body, AccessRequest):
                self._access.handle(call, body)
            case _ if isinstance(body, ServiceRequest):
                self._desk.handle(call, body)
            case _ if isinstance(body, LendingRequest):
                self._lending.handle(call, body)
            case _ if isinstance(body, BaseRequest):
                self._front.handle(call, body)
            case _:
                self.consensus.read(call, lambda: self._on_read(call, body))

    def _submit(self, call: Call, request: messages.Submit) -> None:
        lsn, log = self._state.lsn, self._log
        was_idle = log.last_lsn == lsn
        self._intake.submit(call, request)
        if was_idle and log.last_lsn == lsn + 1 and self._scheduler:
            self._scheduler.place_ahead(request.spec, call.caller.identity)

    def _on_read(self, call: Call, body: object) -> None:
        state, fleet = self._state, self.fleet

        def later(build: Callable[[], object]) -> None:
            self._backlog.add(call, build)

        match body:
            case messages.ListJobs(staged=False) if body.job_ids:
                self._watching.show(call, body)
            case messages.ListJobs() | messages.ListWorkers() | messages.ListQueues():
                query, name = body, self._cluster_name
                later(lambda: answer_listing(state, query, fleet.outlook, name, fleet.usage_of))
            case ReadTable():
                self._tables.add(call, body)
            case messages.WaitJobs():
                self._watching.wait(call, body)
            case messages.ExplainJob():
                self._watching.explain(call, body)
            case messages.ReadOutput():
                self._streams.read_output(call, body)
            case BrowseFiles():
                self._streams.browse_files(call, body)
            case WriteInput():
                self._streams.write_input(call, body)
            case WaitTasks():
                self._streams.wait_tasks(call, body)
            case ListHistory() | SummariseUsage():
                self._archive.ask(
                    body, lambda answer: later(lambda: answer), call.caller.account.name
                )
            case ShowSharing():
                later(lambda: show_sharing(state, fleet.outlook))
            case ReadPresent() | ReadNews():
                self._news.handle(call, body, fleet.now)
            case ReadTrend(span_ms):
                later(lambda: self._trends.over(span_ms, state, self.consensus.time_ms))
            case SetWorkersLogLevel():
                self._set_workers_log_level(call, body)
            case messages.ShowConfig():
                later(lambda: messages.ConfigText.of(state.config))
            case AddMember() | RemoveMember() | TransferPrimary():
                self._resizing.handle(call, body, fleet.now)
            case _:
                raise AssertionError(f"{type(body).__name__} is allowed, and has no handler")

    def _set_workers_log_level(self, call: Call, request: SetWorkersLogLevel) -> None:
        hosts, matches = request.hosts, self._state.site.host_groups.matches
        if len(hosts) > limits.REASON_CHARACTERS:
            call.answer(_TOO_LONG)
            return
        sessions = [each for name, each in self.fleet.reachable.items() if matches(hosts, name)]
        if not sessions:
            problem = f"no connected worker matches {quoted(hosts)}: see `xce workers`"
            call.answer(Refusal(Status.NOT_FOUND, problem))
            return
        for session in sessions:
            self._effects.append(
                Send(session.caller.connection, Request(0, SetLogLevel(request.level)))
            )
        level = request.level.name.lower()
        self.consensus.note(call, f"set the log level of workers {printable(hosts)} to {level}")
        call.answer(Counted(len(sessions)))

    def on_reply(self, caller: Caller, reply: messages.Reply) -> None:
        self.fleet.on_reply(caller, reply)
        self._front.on_reply(caller, reply)

    def on_news(self) -> None:
        self._has_news |= self._polls.wake(ANY_CHANGE)

    def on_closed(self, caller: Caller) -> None:
        self.fleet.on_closed(caller)
        self._polls.on_closed(caller)
        self._front.on_closed(caller)

    def on_applied(self, outcome: Outcome) -> None:
        """An entry of our own term has just been applied."""
        state, fleet = self._state, self.fleet
        if self._scheduler is None:
            self._scheduler = Scheduler(state, self.consensus, fleet, fleet.now)
        if self._steward is None or self._restores != state.lineage.restores:
            self._steward = Steward(state, self.consensus, fleet.is_heard)
            self._broker.on_elected()
        if self._restores != state.lineage.restores:
            # Every job was replaced at once, so whoever holds an old view must ask again.
            self._restores = state.lineage.restores
            self._polls.refuse_all(Refusal(Status.OVERLOADED, "a backup has just been restored"))
            self._scheduler.on_restored()
            fleet.disconnect(REJOINING)
            self._front.disconnect(REJOINING)
        if (change := state.audit.latest) and change.lsn == state.lsn:
            self._effects.append(Note(f"{change.user} (token {change.token}) {change.text}"))
        for worker in state.changed_workers:
            fleet.on_worker_changed(worker)
        for worker in state.changed_gates:
            fleet.on_gate_changed(worker)
        self.consensus.on_applied(state.lsn, outcome)
        self._front.on_applied()
        for task in state.changed_tasks:
            fleet.on_task_changed(task)
            if task.result:
                self._streams.on_task_news(task)
        # Nobody has heard of a new job yet.
        if isinstance(outcome, messages.Submitted) and state.changed_jobs:
            self._has_news |= self._scheduler.on_submitted(state.changed_jobs[0])
            return
        self._has_news = True
        if isinstance(outcome, messages.SubmittedMany):
            self._scheduler.on_news()
            return
        changed = {job.id: job for job in state.changed_jobs}.values()
        for job in changed:
            fleet.on_job_changed(job)
            self._polls.on_job_changed(job)
            self._streams.on_job_changed(job)
        self._scheduler.on_applied(changed)
        self._steward.on_applied(changed)
        self._desk.on_applied()
        self._broker.on_applied(changed)

    def advance(self, now: int) -> None:
        self._has_news = False
        self.consensus.advance()
        self._resizing.advance()
        self._polls.advance(now)
        if self._scheduler:
            self._broker.advance(now)
            self._scheduler.advance(now)
        if self._steward:
            self._steward.advance()
        self._front.advance(now)
        self._tables.advance()

    def abandon(self, not_primary: Refusal) -> None:
        self.consensus.abandon(not_primary)
        self._resizing.abandon(not_primary)
        self._polls.abandon(not_primary)
        self.fleet.abandon(not_primary)
        self._tables.abandon(not_primary)
        self._front.disconnect(not_primary)

    def _apply_config(self, call: Call, request: messages.ApplyConfig) -> None:
        try:
            settings = parse_settings(request.text)
        except InvalidInput as error:
            call.answer(Refusal(Status.INVALID, str(error)))
        else:
            self.consensus.write_for(call, SetConfig(request.text, settings), request.request)

"""Running the policies, when something has happened that could change their answer."""

from collections.abc import Iterable
from itertools import islice, takewhile

from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.model.commands import Command, ExpireWorkers, LapseShares, Outcome
from xce.model.identity import Identity
from xce.model.job_ids import array_of
from xce.model.jobs import Job, JobSpec
from xce.model.windows import next_change
from xce.policy import regulation, revocation
from xce.policy.allocation import plan_with_offers
from xce.policy.explaining import is_in_line
from xce.policy.line import Bookmark
from xce.policy.placement import Planner
from xce.policy.preemption import may_take_room
from xce.policy.retention import ROWS_PER_ENTRY, IdleLine, forgettable
from xce.policy.settling import Settling
from xce.raft.timing import NEVER
from xce.state.shapes import Shape, job_of
from xce.state.submission import foreseen_job
from xce.state.tables import State

RETENTION_PERIOD_MS = 1000
# Backfill and fair share change with the time alone, and so may the wall clock's rate.
REPLAN_MS = 5000
LOAD_REPLAN_MS = 250  # However many workers report.
QUICK_STEPS = 200
STEPS_PER_RESTING_MS = 40


class Scheduler:
    """A policy sees only the applied state, so each has one proposal in flight at a time."""

    def __init__(self, state: State, consensus: Consensus, fleet: Fleet, now: int) -> None:
        self._state, self._consensus, self._fleet = state, consensus, fleet
        self._settling = Settling(state)
        self._in_flight: set[str] = set()
        self._has_news = True
        # These are in the log's time.
        self._plan_ms = self._windows_ms = self._rest_until_ms = 0
        self._bookmark: Bookmark | None = None
        self._has_missed_news = False  # It came once the front of the line had been passed.
        self._planned_ms, self._used_readings = 0, False
        self._site = state.site
        self._idle_line = IdleLine()
        self._retention_deadline = now + RETENTION_PERIOD_MS
        fleet.liveness.on_elected(state, now)

    @property
    def deadline(self) -> int:
        busy, lapses, due_ms = self._in_flight, self._state.ledger.lapses, NEVER
        if "place" not in busy:
            due_ms = self._place_ms
        if "settle" not in busy and (settle_ms := self._settling.deadline_ms) is not None:
            due_ms = min(due_ms, settle_ms)
        if "windows" not in busy:
            due_ms = min(due_ms, self._windows_ms)
        if lapses and "lapse" not in busy:
            due_ms = min(due_ms, lapses[0][0])
        wait_ms = max(0, due_ms - self._consensus.time_ms)
        return min(self._retention_deadline, self._liveness_ms, self._fleet.now + wait_ms)

    @property
    def _liveness_ms(self) -> int:
        return self._fleet.liveness.deadline(self._state) or NEVER

    @property
    def _place_ms(self) -> int:
        return max(self._rest_until_ms, 0 if self._has_news else self._plan_ms)

    def on_applied(self, changed: Iterable[Job]) -> None:
        self._has_news = True
        queues = self._state.site.queues
        if self._site is not self._state.site:
            self._site, self._windows_ms = self._state.site, 0
        for job in changed:
            self._settling.on_job_changed(job)
            # It may have been placed as the window closed, and applied only after the last look.
            queue = queues.get(job.spec.queue)
            if queue and queue.run_window and job.attempts:
                self._windows_ms = min(self._windows_ms, self._consensus.time_ms + 100)

    def on_submitted(self, job: Job) -> bool:
        """Return whether it is news. One that waits behind a job of its shape is not."""
        jobs, shape = self._state.jobs, Shape.of(job)
        line = jobs.pending.lines.get(shape) if is_in_line(job) else None
        if (
            line is None
            or (first := job_of(line.first)) == job.id
            or array_of(first) in jobs.elements  # That one may wait for its cap,
            or may_take_room(self._state, shape)  # or for its own victims.
        ):
            self.on_applied([job])
            return True
        return False

    def place_ahead(self, spec: JobSpec, author: Identity) -> None:
        """The submit is the only entry that is not applied, so its placement can share its sync.

        If the submit makes no job after all, no job has that id, and the placement is void.
        """
        state = self._state
        if state.jobs.pending.lines or state.jobs.suspended or not self._fleet.reachable:
            return
        if state.jobs.ties.booked:
            return
        if job := foreseen_job(state, spec, author):
            meters = self._consensus.meters
            began_us = meters.clock_us()
            planner = Planner(state, self._fleet.outlook)
            planner.place_foreseen(job)
            meters.scheduling.observe(meters.clock_us() - began_us)
            self._propose("place", planner.command())

    def on_news(self) -> None:
        self._has_news = True

    def on_restored(self) -> None:
        self._settling = Settling(self._state)

    def advance(self, now: int) -> None:
        state, fleet, time_ms = self._state, self._fleet, self._consensus.time_ms
        for command in (
            fleet.liveness.decide(state, now, time_ms) if now >= self._liveness_ms else ()
        ):
            for worker in command.workers if isinstance(command, ExpireWorkers) else ():
                fleet.on_expiring(worker.name)
            self._consensus.write(command)
        if (
            "settle" not in self._in_flight
            and (due := self._settling.deadline_ms) is not None
            and due <= time_ms
        ):
            self._propose("settle", self._settling.decide(time_ms))
        if "lapse" not in self._in_flight and state.ledger.lapses:
            lapsed = takewhile(lambda lapse: lapse[0] <= time_ms, state.ledger.lapses)
            owners = tuple(dict.fromkeys(owner for _, owner in islice(lapsed, ROWS_PER_ENTRY)))
            self._propose("lapse", LapseShares(owners) if owners else None)
        if "windows" not in self._in_flight and time_ms >= self._windows_ms:
            self._follow_windows(time_ms)
        if fleet.reported:
            self._follow_load()
        if fleet.metered and "revoke" not in self._in_flight:
            self._follow_use()
        self._has_news, fleet.has_news = self._has_news or fleet.has_news, False
        if "place" not in self._in_flight and time_ms >= self._place_ms:
            self._place(time_ms)
        if now >= self._retention_deadline:
            self._retain(now)

    def _propose(self, name: str, command: Command | None) -> None:
        if command is not None:
            self._in_flight.add(name)
            self._consensus.write(command, lambda outcome: self._in_flight.discard(name))

    def _place(self, time_ms: int) -> None:
        jobs, bookmark = self._state.jobs, self._bookmark
        self._has_missed_news = bookmark is not None and (self._has_missed_news or self._has_news)
        self._has_news = self._used_readings = False
        self._plan_ms, self._planned_ms, self._bookmark = NEVER, time_ms, None
        sessions, connected = self._state.lending.sessions, self._fleet.connected_sessions
        frameworks = [e for e in sessions.frameworks() if e.id in connected and not e.is_suppressed]
        if not (jobs.pending.lines or jobs.suspended or frameworks):
            return
        meters = self._consensus.meters
        began_us = meters.clock_us()
        planner = Planner(self._state, self._fleet.outlook)
        planner.count_as_ended(self._fleet.succeeding)
        if frameworks:
            plan_with_offers(planner, frameworks, bookmark)
        else:
            planner.run(bookmark)
        meters.scheduling.observe(meters.clock_us() - began_us)
        self._bookmark = planner.bookmark
        self._plan_ms = min(planner.gatekeeper.wake_ms, time_ms + REPLAN_MS)
        if planner.bookmark is not None or self._has_missed_news:
            self._plan_ms = time_ms
        self._used_readings = planner.gatekeeper.used_readings or bool(planner.books.measured)
        if command := planner.command():
            self._propose("place", command)
        elif planner.steps > QUICK_STEPS:  # A long search in vain leaves time for the rest.
            self._rest_until_ms = time_ms + planner.steps // STEPS_PER_RESTING_MS

    def _follow_windows(self, time_ms: int) -> None:
        command = regulation.for_windows(self._state, time_ms)
        windows = {queue.run_window for queue in self._state.site.queues.values()}
        changes = [next_change(window, time_ms) or NEVER for window in windows if window]
        self._windows_ms = 0 if command else min(changes, default=NEVER)
        self._propose("windows", command)

    def _follow_load(self) -> None:
        state, fleet = self._state, self._fleet
        names, fleet.reported = fleet.reported, {}
        self._on_readings()
        for name in names:
            if name in state.workers and f"load on {name}" not in self._in_flight:
                self._propose(f"load on {name}", regulation.for_load(state, fleet.outlook, name))

    def _follow_use(self) -> None:
        fleet = self._fleet
        names, fleet.metered = fleet.metered, {}
        self._on_readings()
        self._propose("revoke", revocation.for_busy_hosts(self._state, fleet.outlook, names))

    def _on_readings(self) -> None:
        if self._used_readings:
            self._plan_ms = min(self._plan_ms, self._planned_ms + LOAD_REPLAN_MS)

    def _retain(self, now: int) -> None:
        retain_ms = self._state.config.settings.persist.client_retain_ms
        idle_lsn = self._idle_line.advance(self._state.lsn, now, retain_ms)
        forget = forgettable(self._state, self._consensus.time_ms, idle_lsn)
        if forget is None:
            self._retention_deadline = now + RETENTION_PERIOD_MS
            return

        def forgotten(outcome: Outcome) -> None:
            is_backlog = max(len(forget.job_ids), len(forget.clients)) >= ROWS_PER_ENTRY
            self._retention_deadline = now + (0 if is_backlog else RETENTION_PERIOD_MS)

        self._retention_deadline = NEVER
        self._consensus.write(forget, forgotten)

"""The promises to other schedulers, checked at every entry beside those of jobs and services."""

from collections import Counter, defaultdict

from tests.simulator.services.checker import ServiceChecker
from tests.state.lending_invariants import check_lending, check_promises
from xce.model import commands, leases, offers, reservations
from xce.model.attempts import AttemptId
from xce.model.claims import CPU, MEMORY
from xce.model.jobs import PLACED_STATES, JobState
from xce.model.providers import HostPhase
from xce.model.sessions import NoticeKind


class LendingChecker(ServiceChecker):
    def __init__(self):
        super().__init__()
        self.posted = defaultdict(dict)  # By session and number: every notice there has been.
        self.leased = {}  # By attempt, while an executor runs it: when it will have stopped it.
        self.world = None
        self._taken = Counter()
        self._hosts = {}

    def _on_restored(self):
        super()._on_restored()
        self._taken = None

    def on_applied(self, command):
        state = self.state
        self._taken = taken = check_promises(state, self._taken)
        # Within one entry, a job with a tie is written again for each thing that it leads to.
        changed = enumerate(state.changed_jobs)
        state.changed_jobs = list({job.id if job.tie else -at: job for at, job in changed}.values())
        super().on_applied(command)
        check_lending(state)
        for name in state.workers:
            for resource in (CPU, MEMORY):
                assert state.ledger.used(name, resource) == taken[None, name, resource]
        for box_id in state.lending.mail.changed:
            for notice in state.lending.mail._notices.get(box_id, ()):
                if notice.number not in self.posted[box_id]:
                    self.seen[f"notice: {notice.kind.name}"] += 1
                assert self.posted[box_id].setdefault(notice.number, notice) == notice
        self._check_providers()
        self._note(command)

    def _check_providers(self):
        lending = self.state.lending
        for name, provider in lending.providers.items():
            kept = [e for e in lending.hosts_of(name) if e.phase is not HostPhase.RETURNED]
            assert len(kept) <= provider.supply.maximum, "a provider was asked for too many"
        for name, host in lending.provided.items():
            assert host.phase >= self._hosts.get(name, 0), f"{name} was asked for again"
            if host.phase is HostPhase.UNWANTED and self._hosts.get(name) is HostPhase.JOINED:
                assert not self.state.jobs.count_on(name), f"{name} was returned under its jobs"
            self._hosts[name] = host.phase
            self.seen[f"host: {host.phase.name}"] += 1

    def _note(self, command):
        seen, state = self.seen, self.state
        started = [job for job in state.first_started if job.id in state.jobs.rows]
        seen["from the cache"] += isinstance(command, reservations.Reserve) and bool(started)
        seen["dispatched"] += isinstance(command, commands.PlaceForScheduler) and bool(started)
        seen["taken back"] += isinstance(command, commands.PlaceJobs) and bool(command.rescinded)
        seen["lease expired"] += isinstance(command, commands.ExpireLeases) and bool(command.ended)
        seen["lease ended"] += isinstance(command, leases.EndLeases) and bool(state.changed_jobs)
        seen["session expired"] += isinstance(command, commands.ExpireSessions)
        seen["volume deleted"] += isinstance(command, commands.ForgetVolumes)
        for job in started:
            seen["inside"] += bool(job.spec.reservation)
            seen["gang"] += bool(job.tie and job.tie.gang_size > 1)
            seen["booked"] += bool(job.tie and job.tie.is_booked)
            seen["reserved task"] += bool(job.tie and job.tie.inside)
            seen["task with a volume"] += bool(job.tie and job.tie.volumes)
        assert not isinstance(command, offers.AnswerOffers) or all(job.tie for job in started)

    def _check_change(self, before, job):
        is_requeued = before.state in PLACED_STATES and job.state is JobState.PENDING
        if not (is_requeued and job.array is None and leases.is_node(job.attempts[-1].worker)):
            super()._check_change(before, job)
            return
        attempt = AttemptId(job.id, job.attempts[-1].number)
        assert self.leased.get(attempt, 0) <= self.world.now, f"{attempt} was requeued while it ran"

    def _check_cron(self, jobs):
        super()._check_cron([job for job in jobs if job.spec.job_set.startswith("cron:")])

    def on_placed(self, job):
        """`check_promises` has seen to it."""

    def on_leased(self, attempt, until):
        assert attempt in self._placements, f"{attempt} is not committed"
        self.leased[attempt] = until

    def on_lease_over(self, attempt, exit_code=None):
        del self.leased[attempt]
        if exit_code is not None:
            self._exit_codes[attempt] = exit_code

    def check_delivery(self, session_id, received):
        """What a session has read is all that was posted to it up to then, and nothing else."""
        posted = self.posted[session_id]
        assert all(posted[number] == notice for number, notice in received.items())
        last = max(received, default=0)
        missed = [each for n, each in posted.items() if n < last and n not in received]
        assert all(each.kind is NoticeKind.CAPACITY for each in missed), f"never sent: {missed}"

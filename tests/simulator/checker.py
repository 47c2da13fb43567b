"""The promises, checked at every step against what an all-seeing observer knows."""

from collections import Counter, defaultdict

from xce.model.attempts import AttemptId, Ending
from xce.model.claims import CPU, MEMORY, is_job, job_owner
from xce.model.commands import GiveUpAttempts, decode_command, decode_stamped
from xce.model.errors import NoPrimary
from xce.model.job_ids import is_element
from xce.model.jobs import (
    FINAL_STATES,
    PLACED_STATES,
    JobAction,
    JobState,
    OnPartition,
    Suspension,
    is_placeholder,
)
from xce.model.messages import Submit, Submitted
from xce.model.tiers import Tier
from xce.raft.effects import AppendEntries, RestartAfter
from xce.raft.messages import EntryKind, Vote, VoteReply
from xce.state.apply import apply, skip
from xce.state.image import Image
from xce.state.orders import orders_of
from xce.state.tables import State


class Checker:
    def __init__(self):
        self.committed = []  # The one true log.
        self.state = State()  # Its replay, which never passes through a snapshot.
        self.jobs = {}  # The latest record of every job, forgotten ones too.
        self.leaders = {}  # By term.
        self.starts = Counter()
        self.running = set()
        self.unsupervised = set()  # Attempts whose keeper died, so that nothing could stop them.
        self.digests = {0: Image.of(self.state).digest()}
        self._picture_of, self._pictures = None, {}
        self._job_names = {}
        self._last_job_id = 0
        self._placements = {}  # The job as it was when each attempt was placed.
        self._exit_codes = {}
        self._retries = Counter()  # By job, since it was last requeued by hand.
        self._votes = {}
        self._progress = {}  # By controller: the commit and applied LSNs that were last checked.
        self._synced = defaultdict(set)  # By incarnation: each (LSN, term) that it ever synced.
        self._synced_snapshot = Counter()
        self._synced_votes = set()
        self._unsynced = defaultdict(list)

    # Controllers

    def on_started(self, node, start):
        me, stored = node.raft.me, start.stored
        self._progress[node.name] = (0, -1)
        self._unsynced[me] = []
        self._synced[me].update((entry.lsn, entry.term) for entry in stored.entries)
        self._synced_snapshot[me] = max(self._synced_snapshot[me], stored.snapshot.point.lsn)
        self._synced_votes.add((me, stored.hard_state.term, stored.hard_state.voted_for))

    def on_log_written(self, node, batch, is_synced):
        me = node.raft.me
        self._unsynced[me] += [batch] if batch else []
        for each in self._unsynced.pop(me) if is_synced else ():
            if each.hard_state:
                self._synced_votes.add((me, each.hard_state.term, each.hard_state.voted_for))
            for change in each.changes:
                if isinstance(change, AppendEntries):
                    self._synced[me].update((entry.lsn, entry.term) for entry in change.entries)
                elif isinstance(change, RestartAfter):
                    self._synced_snapshot[me] = max(self._synced_snapshot[me], change.lsn)

    def on_send(self, node, end, body):
        if isinstance(body, Vote) or (isinstance(body, VoteReply) and body.granted):
            me = node.raft.me
            if end.peer is None:
                return
            name = me.name if isinstance(body, Vote) else end.peer.process.name
            assert self._votes.setdefault((me, body.term), name) == name, "two votes in one term"
            assert any(
                (who, term) == (me, body.term) and vote and vote.name == name
                for who, term, vote in self._synced_votes
            ), f"{me.name} relied on a vote that it had not synced"

    def on_step(self, node):
        raft, state = node.raft, node.state
        log = raft.log
        if raft.leadership and raft.term not in self.leaders:
            self.leaders[raft.term] = raft.me
        if raft.leadership:
            assert self.leaders[raft.term] == raft.me, f"two primaries in term {raft.term}"
        committed, applied = self._progress[node.name]
        assert log.commit_lsn >= committed, "the commit index went back"
        for entry in log.entries_after(max(committed, log.base_lsn), log.commit_lsn, 2**60):
            if entry.lsn > len(self.committed):
                self._commit(node, entry)
            assert entry == self.committed[entry.lsn - 1], f"entry {entry.lsn} was replaced"
        if state.lsn != applied:
            assert state.lsn <= log.commit_lsn
            digest = Image.of(state).digest()
            assert digest == self.digests[state.lsn], f"{node.name} differs at LSN {state.lsn}"
        self._progress[node.name] = (log.commit_lsn, state.lsn)

    def _commit(self, node, entry):
        log = node.raft.log
        holders = [
            peer
            for peer in self._synced
            if (entry.lsn, entry.term) in self._synced[peer]
            or self._synced_snapshot[peer] >= entry.lsn
        ]
        memberships = (log.membership, log.membership_at(max(entry.lsn, log.snapshot.point.lsn)))
        assert any(each.is_majority(holders) for each in memberships), (
            f"entry {entry.lsn} was committed before a majority had synced it"
        )
        if node.raft.leadership:
            assert log.term_at(log.commit_lsn) == node.raft.term, "an old entry was counted in"
        self.committed.append(entry)
        state = self.state
        time_before, restores = state.now_ms, state.lineage.restores
        command = None
        if entry.kind is EntryKind.COMMAND:
            apply(state, entry.lsn, entry.payload)
            command = decode_command(decode_stamped(entry.payload).command)
        else:
            skip(state, entry.lsn)
        assert state.now_ms >= time_before
        if state.lineage.restores != restores:
            self._on_restored()
        self.on_applied(command)
        self.digests[entry.lsn] = Image.of(state).digest()
        if self._picture_of:
            self._pictures[entry.lsn] = self._picture_of(state)

    def keep_pictures(self, picture_of):
        """Return a dict that gets one for each LSN from now on."""
        self._picture_of, self._pictures[self.state.lsn] = picture_of, picture_of(self.state)
        return self._pictures

    # The state

    def _on_restored(self):
        state = self.state
        self.jobs = dict(state.jobs.rows)
        self._retries.clear()
        self.unsupervised.update(self._placements)  # Whoever releases a job takes that risk.
        assert all(job.state in {*FINAL_STATES, JobState.HELD} for job in self.jobs.values())
        assert not any(map(is_job, state.ledger.claims))

    def on_applied(self, command):
        is_requeue = getattr(command, "action", None) is JobAction.REQUEUE
        for job in self.state.changed_jobs:
            before = self.jobs.get(job.id)
            if isinstance(command, GiveUpAttempts) and job.id in command.job_ids:
                assert job.spec.on_partition is not OnPartition.WAIT, "it was to be waited for"
            if before is None:
                self._check_new(job)
            elif is_requeue:
                self._retries[job.id] = 0
            else:
                self._check_change(before, job)
            self.jobs[job.id] = job
            if job.attempts and job.attempts[-1:] != (before.attempts[-1:] if before else ()):
                self._check_attempt(before, job)

    def _check_new(self, job):
        if not is_element(job.id):
            assert job.id > self._last_job_id, "an id was given out twice"
            name, self._last_job_id = job.spec.name, job.id
            is_by_policy = job.tie or job.spec.job_set.startswith(("service:", "cron:"))
            assert not name or is_by_policy or self._job_names.setdefault(name, job.id) == job.id, (
                f"one request made two jobs: {name}"
            )

    def _check_change(self, before, job):
        assert before.state not in FINAL_STATES, f"job {job.id} changed after its final state"
        ended = [attempt for attempt in before.attempts if attempt.ending is not Ending.NONE]
        assert list(job.attempts[: len(ended)]) == ended, "an accepted result was replaced"
        if job.array is None and before.state in PLACED_STATES and job.state is JobState.PENDING:
            attempt, queue = job.attempts[-1], self.state.site.queues[job.spec.queue]
            is_free = (
                orders_of(before).stopping
                or attempt.ending in (Ending.HOST_FAULT, Ending.PRE_EXEC_FAILED)
                or attempt.exit_code
                in queue.requeue_exit_codes + queue.requeue_elsewhere_exit_codes
                or job.spec.memory_bytes > before.spec.memory_bytes
            )
            self._retries[job.id] += not is_free
            assert is_free or self._retries[job.id] <= job.spec.retries, (
                "a job ran more often than it allowed"
            )

    def _check_attempt(self, before, job):
        attempt, latest = job.attempts[-1], self.state.jobs.rows[job.id]
        attempt_id = AttemptId(job.id, attempt.number)
        assert (job_owner(job.id) in self.state.ledger.claims) == (latest.state in PLACED_STATES)
        if attempt.ending is Ending.EXITED:
            real = self._exit_codes.get(attempt_id)
            assert attempt.exit_code == real, "a result is not that of its own attempt"
        assert job.state is not JobState.SUCCEEDED or attempt.exit_code == 0 or is_placeholder(job)
        if not before or before.state not in PLACED_STATES:
            assert attempt_id not in self._placements, f"{attempt_id} was given out twice"
            self._placements[attempt_id] = job
            self.on_placed(job)

    def on_placed(self, job):
        state = self.state
        for name in (host.worker for host in job.attempts[-1].hosts):
            cpus = memory = 0
            for other in state.jobs.rows.values():
                is_placed = other.state in PLACED_STATES and other.array is None
                for host in other.attempts[-1].hosts if is_placed else ():
                    if host.worker == name:
                        has_cpus = not orders_of(other).suspension & Suspension.PREEMPTION
                        has_cpus &= other.spec.tier is not Tier.REVOCABLE
                        cpus += other.spec.millicpus * host.tasks * has_cpus
                        memory += other.spec.memory_bytes * host.tasks
            facts = state.workers[name].facts
            assert cpus <= facts.cpus * 1000 and memory <= facts.memory_bytes, "overdrawn"
            assert (cpus, memory) == (state.ledger.used(name, CPU), state.ledger.used(name, MEMORY))

    # Workers and clients

    def on_spawned(self, worker, attempt, launch):
        self.starts[attempt] += 1
        assert self.starts[attempt] == 1, f"{attempt} started twice"
        own = AttemptId(attempt.job_id, attempt.number)
        job = self._placements.get(own)
        assert job, f"{attempt} is not committed"
        assert not is_placeholder(job), f"{attempt} has nothing to run"
        assert worker in [
            each.worker for each in job.attempts[-1].hosts[: None if attempt.task else 1]
        ]
        if job.spec.on_partition is OnPartition.STOP and own not in self.unsupervised:
            others = {each for each in self.running if each.job_id == job.id} - self.unsupervised
            assert all(each.number == attempt.number for each in others), (
                f"{attempt} overlaps {others}"
            )
        self.running.add(attempt)

    def on_exited(self, attempt, exit_code):
        self.running.remove(attempt)
        self._exit_codes[attempt] = exit_code

    def on_answered(self, operation):
        body, result = operation.body, operation.result
        if isinstance(result, Submitted):
            is_named = self._job_names.get(body.spec.name) == result.job_id
            is_committed = is_named if body.spec.name else result.job_id <= self._last_job_id
            assert is_committed, "an acknowledged job is not committed"

    def check_refusals(self, history):
        """At the end: a submit that was said not to have taken effect never did."""
        for operation in history:
            result = operation.result
            if isinstance(operation.body, Submit) and isinstance(result, Exception):
                in_doubt = isinstance(result, NoPrimary) and result.may_have_taken_effect
                assert in_doubt or operation.body.spec.name not in self._job_names

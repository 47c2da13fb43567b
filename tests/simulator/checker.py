"""The promises, checked at every step against what an all-seeing observer knows."""

from collections import Counter, defaultdict

from xce.model.attempts import AttemptId, Ending
from xce.model.claims import CPU, MEMORY, job_owner
from xce.model.commands import PlaceJobs, decode_command, decode_stamped
from xce.model.errors import NoPrimary
from xce.model.jobs import FINAL_STATES, PLACED_STATES, JobState, OnPartition
from xce.model.messages import Submit, Submitted
from xce.raft.effects import AppendEntries, RestartAfter
from xce.raft.messages import EntryKind, Vote, VoteReply
from xce.state.apply import apply, skip
from xce.state.image import Image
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
        self._job_names = {}
        self._last_job_id = 0
        self._placements = {}  # The job as it was when each attempt was placed.
        self._exit_codes = {}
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
        if entry.kind is EntryKind.COMMAND:
            apply(state, entry.lsn, entry.payload)
            if isinstance(decode_command(decode_stamped(entry.payload).command), PlaceJobs):
                self._check_capacity()
        else:
            skip(state, entry.lsn)
        assert state.now_ms >= time_before
        if state.lineage.restores != restores:
            self._on_restored()
        for job in state.changed_jobs:
            self._check_job(self.jobs.get(job.id), job)
            self.jobs[job.id] = job
        self.digests[entry.lsn] = Image.of(state).digest()

    # The state

    def _on_restored(self):
        state = self.state
        self.jobs = dict(state.jobs.rows)
        self.unsupervised.update(self._placements)  # Whoever releases a job takes that risk.
        assert all(job.state in {*FINAL_STATES, JobState.HELD} for job in self.jobs.values())
        assert not state.ledger.claims

    def _check_capacity(self):
        state = self.state
        for job in state.changed_jobs:
            attempt = AttemptId(job.id, len(job.attempts))
            assert attempt not in self._placements, f"{attempt} was given out twice"
            self._placements[attempt] = job
        for name in {job.attempts[-1].worker for job in state.changed_jobs}:
            placed = [
                job.spec
                for job in state.jobs.rows.values()
                if job.state in PLACED_STATES and job.attempts[-1].worker == name
            ]
            facts = state.workers[name].facts
            cpus, memory = sum(s.millicpus for s in placed), sum(s.memory_bytes for s in placed)
            assert cpus <= facts.cpus * 1000 and memory <= facts.memory_bytes, "overdrawn"
            assert (cpus, memory) == (state.ledger.used(name, CPU), state.ledger.used(name, MEMORY))

    def _check_job(self, before, job):
        latest = self.state.jobs.rows[job.id]
        assert (job_owner(job.id) in self.state.ledger.claims) == (latest.state in PLACED_STATES)
        assert len(job.attempts) - job.earlier_attempts <= job.spec.retries + 1, (
            "a job ran more often than it allowed"
        )
        if before is None:
            assert job.id > self._last_job_id, "an id was given out twice"
            name, self._last_job_id = job.spec.name, job.id
            assert not name or self._job_names.setdefault(name, job.id) == job.id, (
                f"one request made two jobs: {name}"
            )
            return
        assert before.state not in FINAL_STATES, f"job {job.id} changed after its final state"
        ended = [attempt for attempt in before.attempts if attempt.ending is not Ending.NONE]
        assert list(job.attempts[: len(ended)]) == ended, "an accepted result was replaced"
        for attempt in job.attempts:
            if attempt.ending is Ending.EXITED:
                real = self._exit_codes.get(AttemptId(job.id, attempt.number))
                assert attempt.exit_code == real, "a result is not that of its own attempt"
        if job.state is JobState.SUCCEEDED:
            assert job.attempts[-1].exit_code == 0

    # Workers and clients

    def on_spawned(self, worker, attempt):
        self.starts[attempt] += 1
        assert self.starts[attempt] == 1, f"{attempt} started twice"
        job = self._placements.get(attempt)
        assert job, f"{attempt} is not committed"
        assert job.attempts[-1].worker == worker
        if job.spec.on_partition is OnPartition.STOP and attempt not in self.unsupervised:
            others = {each for each in self.running if each.job_id == job.id} - self.unsupervised
            assert not others, f"{attempt} overlaps {others}"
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

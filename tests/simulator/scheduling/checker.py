"""The scheduler's promises about each committed entry."""

from collections import Counter

from msgspec.structs import replace

from tests.simulator.checker import Checker
from tests.simulator.scheduling import rules
from tests.simulator.scheduling import site as sites
from tests.simulator.scheduling.accounts import Accounts, obeys_span, placed_jobs, seats_of
from tests.simulator.scheduling.busy_worker import is_busy
from tests.simulator.scheduling.dependencies import ARRAY_SIZE
from xce.model.claims import IDLE_CPU
from xce.model.commands import PlaceJobs
from xce.model.job_ids import array_of, element_id
from xce.model.jobs import FINAL_STATES, JobState, Suspension
from xce.model.tiers import Tier
from xce.state.orders import orders_of


class SchedulingChecker(Checker):
    def __init__(self):
        super().__init__()
        self.sites = {}  # By their text.
        self.dependencies = {}  # Likewise.
        self.has_held = set()  # Ids of jobs, with the text of a dependency that has held for them.
        self.last_start_ms = {}  # Of queue "paced", by host.
        self._idle = {}  # By host, as the latest placement said.
        self._disturbed = set()  # Revocable attempts that have shared a host with a busy job.
        self.seen = Counter()  # So that a test can tell what the runs have not reached.

    @property
    def site(self):
        return self.sites[self.state.config.text]

    def find(self, job_id):
        """Forgotten jobs too, and elements that never had a row."""
        if job := self.jobs.get(job_id):
            return job
        array = self.jobs[array_of(job_id)]
        return replace(array, id=job_id, state=array.array.rest, array=None)

    def unfinished(self):
        """Arrays are given as their elements."""
        for job in self.state.jobs.rows.values():
            if job.state not in FINAL_STATES and job.id == array_of(job.id):
                yield from (each for each in self._parts(job) if each.state not in FINAL_STATES)

    def holds(self, job):
        """`None` if it names a job that a restore has taken away."""
        try:
            return bool(self.dependencies[job.spec.after](self.find, job.id))
        except KeyError:
            assert self.state.lineage.restores
            return None

    def _parts(self, job):
        if not job.array:
            return [job]
        return [self.find(element_id(job.id, index + 1)) for index in range(ARRAY_SIZE)]

    def on_applied(self, command):
        earlier = {job.id: self.jobs.get(job.id) for job in self.state.changed_jobs}
        if isinstance(command, PlaceJobs):
            self._idle = {s.pool: s.amount for s in command.measured if s.resource == IDLE_CPU}
        super().on_applied(command)
        self.seen[type(command).__name__] += 1
        for job_id, before in earlier.items():
            self._note_change(before, self.jobs[job_id], command)
        for job in self.unfinished() if earlier else ():
            if job.spec.after and self.holds(job) is not False:
                self.has_held.add((job.id, job.spec.after))

    def _note_change(self, before, job, command):
        suspension = orders_of(job).suspension
        earlier = orders_of(before).suspension if before else 0
        self.seen.update(f"suspended: {cause.name}" for cause in Suspension(suspension & ~earlier))
        if job.attempts and before and job.attempts != before.attempts:
            self.seen[f"ending: {job.attempts[-1].ending.name}"] += 1
        if "can never hold" in job.reason and (not before or before.reason != job.reason):
            self.seen["cancelled for its dependency"] += 1
            for part in self._parts(job):
                assert "can never hold" not in part.reason or not self.holds(part), part
        if not isinstance(command, PlaceJobs) or job.array:
            return
        if earlier & ~suspension & Suspension.PREEMPTION:
            self.seen["resumed after preemption"] += 1
            self._check_room(job, only=("cpu", "slots", "jobs"))
        if suspension & ~earlier & Suspension.PREEMPTION:
            assert not job.service and job.spec.tier is Tier.PREEMPTIBLE, "it was not requeued"
            attempt = (job.id, job.attempts[-1].number)
            for each in command.placements:
                if attempt in [(victim.job_id, victim.number) for victim in each.victims]:
                    self._check_victim(job, each.attempt.job_id)
        for each in command.evictions:
            if each.victim.job_id == job.id:
                self.seen["evicted"] += 1
                self._check_victim(job, each.for_job)

    def _check_victim(self, victim, for_job):
        if not for_job:
            self.seen["evicted from CPUs that were idle"] += 1
            assert (victim.id, victim.attempts[-1].number) in self._disturbed, "evicted for nothing"
            return
        job = self.find(for_job)
        self.seen[f"{job.spec.tier.name} preempts {victim.spec.tier.name}"] += 1
        # An eviction stands even if its job has been moved to another queue meanwhile.
        assert rules.may_preempt(job, victim) or job.revision, f"job {victim.id} had a right to run"
        assert victim.spec.tier is not Tier.PREFERRED

    def _note_disturbed(self, placed):
        revocable = [job for job in placed if job.spec.tier is Tier.REVOCABLE]
        firm = (job for job in placed if job.spec.tier is not Tier.REVOCABLE and is_busy(job.id))
        busy = {name for job in firm for name in seats_of(job)} if revocable else set()
        self._disturbed.update(
            (job.id, job.attempts[-1].number) for job in revocable if busy & set(seats_of(job))
        )

    def on_placed(self, job):
        state, attempt = self.state, job.attempts[-1]
        seats, placed = seats_of(job), placed_jobs(state)
        self.seen.update({"dedicated": job.spec.dedicated, "an instance": bool(job.service)})
        self.seen.update(
            {"on several hosts": len(seats) > 1, "after a dependency": bool(job.spec.after)}
        )
        self.seen["from a checkpoint"] += bool(job.checkpoint)
        assert not job.spec.after or (job.id, job.spec.after) in self.has_held, (
            f"job {job.id} started before its dependency"
        )
        assert state.now_ms >= rules.earliest_start(job), f"job {job.id} started early"
        assert not rules.of_queue(job, state, self.site, state.now_ms), (
            f"job {job.id} started outside its window, or in an inactive queue"
        )
        assert obeys_span(job, seats)
        assert job.spec.queue != "urgent" or job.user != "guest"
        for host in attempt.hosts:
            name = host.worker
            assert not rules.lasting(job, name, self.site) | rules.of_worker(state.workers[name])
            assert not rules.is_crowded(job, name, placed), f"job {job.id} broke its constraint"
            assert not rules.meets_maintenance(job, state.workers[name], state.now_ms)
            self.seen["started before maintenance"] += bool(state.workers[name].maintenance)
            assert len(host.gpus) == job.spec.gpus * host.tasks
            if job.spec.queue == "paced":
                assert state.now_ms >= self.last_start_ms.get(name, 0) + sites.ACCEPT_INTERVAL_MS
                self.last_start_ms[name] = state.now_ms
        self._note_disturbed(placed)
        self._check_ports(job, placed)
        gpus = [
            (host.worker, gpu)
            for each in placed
            for host in each.attempts[-1].hosts
            for gpu in host.gpus
        ]
        assert len(set(gpus)) == len(gpus), "a GPU was given out twice"
        assert all(gpu < sites.GPUS[name] for name, gpu in gpus)
        cap = state.jobs.rows[array_of(job.id)].spec.array_cap
        assert not cap or sum(array_of(each.id) == array_of(job.id) for each in placed) <= cap
        self._check_room(job)

    def _check_ports(self, job, placed):
        hosts = [host for each in placed for host in each.attempts[-1].hosts]
        ports = [(host.worker, port) for host in hosts for port in host.ports]
        assert len(set(ports)) == len(ports), "a port was given out twice"
        assert all(0 <= port - sites.FIRST_PORT < sites.PORTS[name] for name, port in ports)
        assert len(job.attempts[-1].hosts[0].ports) == len(job.spec.ports)

    def _check_room(self, job, only=()):
        """A stock may have shrunk below its use, so only those that the job takes from count."""
        accounts = Accounts(self.state, self.site, self._idle)
        for stock in accounts.cost(job, seats_of(job)):
            if stock[1] == "idle":
                claimed = accounts.used[stock] + accounts.used[stock[0], "cpu"]
                self.seen["on claimed CPUs"] += claimed > accounts.capacity((stock[0], "cpu"))
            if not only or stock[1] in only:
                assert accounts.used[stock] <= accounts.capacity(stock), f"{stock} is overdrawn"

    def on_spawned(self, worker, attempt, launch):
        super().on_spawned(worker, attempt, launch)
        self.seen["tasks"] += bool(attempt.task)
        job = self.jobs.get(attempt.job_id)
        if job and job.state is JobState.RUNNING and job.attempts[-1].number == attempt.number:
            gpus = next(host.gpus for host in job.attempts[-1].hosts if host.worker == worker)
            told = launch.variables.get(b"CUDA_VISIBLE_DEVICES", b"")
            assert told.decode() == ",".join(map(str, gpus))

    def _on_restored(self):
        super()._on_restored()
        self.last_start_ms.clear()

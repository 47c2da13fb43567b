"""Making a service's jobs match what it should be.

The primary works out a `Plan` only to learn whether an entry is due. `apply` works it out again,
so a service's minimum is judged by the jobs as they are when the stop is committed.
"""

from collections.abc import Container

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import TendServices
from xce.model.errors import InvalidInput, Refused
from xce.model.identity import Identity, Role
from xce.model.jobs import PLACED_STATES, Job, JobSpec, JobState, Stopping
from xce.model.messages import Done
from xce.model.services import NO_VERSION, NOT_STATED, Instance, Service, Version
from xce.model.text import shortened
from xce.model.workers import Gate
from xce.state.allowances import check_may_submit
from xce.state.arrays import with_state
from xce.state.orders import noted, stop
from xce.state.rollout import roll
from xce.state.roster import TEXT_BYTES, Roster
from xce.state.submission import check_has_room, check_takes_jobs, fitted_to, new_job, queue_for
from xce.state.tables import State
from xce.state.updates import without_unused_versions

JOBS_PER_LOOK = 100  # That are made for one service in one entry.
RETRY_MS = 2000  # While no job can be made.


def is_draining(state: State, job: Job) -> bool:
    is_placed = job.state in PLACED_STATES
    return is_placed and state.workers[job.attempts[-1].worker].gate is Gate.DRAINING


def fitted_for_service(
    state: State, spec: JobSpec, author: Identity, had_priority: int = 0
) -> JobSpec:
    """A queue's default time is for jobs that are meant to end."""
    queue = queue_for(state, spec.queue or state.site.default_queue, author.user)
    spec = replace(spec, script=b"", environment=b"")
    return fitted_to(
        state, replace(queue, default_time_ms=0), spec, author, had_priority=had_priority
    )


class Plan:
    def __init__(
        self, state: State, service: Service, now_ms: int, unheard: Container[str]
    ) -> None:
        self._state, self._before = state, service
        self.roster = roster = Roster(state, service, now_ms, unheard)
        self.starts: list[tuple[int, JobSpec]] = []
        self._fitted: dict[int, JobSpec | str] = {}  # By version. Text says why it can't be run.
        roll(roster, self._problem_with)
        self._minimum = self._minimum_for_moves()
        for instance in list(roster.instances.values()):
            if job := roster.jobs.get(instance.number):
                self._keep_or_stop(instance, job)
            elif not instance.job_id:
                self._fill(instance)

    @property
    def has_changes(self) -> bool:
        roster = self.roster
        return bool(self.starts or roster.stops or self.is_gone) or self.service() != self._before

    @property
    def is_gone(self) -> bool:
        return self._before.is_removed and not self.roster.instances

    def service(self) -> Service:
        instances = tuple(instance for _, instance in sorted(self.roster.instances.items()))
        return replace(self.roster.service, instances=instances)

    def _minimum_for_moves(self) -> int:
        """With none stated, one moves at a time. Those that keep failing hold nobody up."""
        roster = self.roster
        if roster.service.rules.minimum != NOT_STATED:
            return roster.service.rules.minimum
        wanted = (each for each in roster.instances.values() if each.version)
        steady = (each for each in wanted if not each.flaps or each.number in roster.serving)
        return sum(not each.is_stopped for each in steady) - 1

    def _keep_or_stop(self, instance: Instance, job: Job) -> None:
        roster, number = self.roster, instance.number
        if instance.version == NO_VERSION or instance.is_stopped:
            roster.stop(number, "stopped, as its instance is no longer wanted")
        elif instance.wants_restart or instance.job_version != instance.version:
            if roster.can_spare(number, self._minimum):
                roster.stop(number, "restarted")
        elif is_draining(self._state, job) and roster.can_spare(number, self._minimum):
            roster.stop(number, f"moved to drain {job.attempts[-1].worker}")

    def _fill(self, instance: Instance) -> None:
        roster = self.roster
        if instance.version == NO_VERSION:
            del roster.instances[instance.number]
        elif instance.is_stopped:
            pass
        elif instance.not_before_ms > roster.now_ms:
            roster.wake_at(instance.not_before_ms)
        elif isinstance(spec := self._spec_for(instance.version), str):
            roster.put(replace(instance, problem=spec))
        elif len(self.starts) < JOBS_PER_LOOK:
            self.starts.append((instance.number, spec))

    def _problem_with(self, version: int) -> str:
        return spec if isinstance(spec := self._spec_for(version), str) else ""

    def _spec_for(self, number: int) -> JobSpec | str:
        if number not in self._fitted:
            state, service = self._state, self.roster.service
            version = service.numbered(number)
            try:
                check_takes_jobs(state)
                check_has_room(state, JOBS_PER_LOOK)
                check_may_submit(state, service.owner, 1)
                author = _author(service, version)
                spec = fitted_for_service(state, version.job, author, version.job.priority)
                self._fitted[number] = spec
            except (InvalidInput, Refused) as error:
                self._fitted[number] = shortened(str(error), TEXT_BYTES)
                self.roster.wake_at(self.roster.now_ms + RETRY_MS)
        return self._fitted[number]


def _author(service: Service, version: Version) -> Identity:
    return Identity(service.owner, Role.ADMIN if version.may_be_root else Role.USER)


def tend_services(state: State, command: TendServices, author: Identity) -> Done:
    unheard = frozenset(command.unheard)
    for service_id in command.service_ids:
        if service := state.services.by_id.get(service_id):
            tend(state, service, unheard)
    return Done()


def tend(state: State, service: Service, unheard: Container[str]) -> None:
    """Store the service, which the caller may have changed, and act on its jobs."""
    plan = Plan(state, service, state.now_ms, unheard)
    for job, why in plan.roster.stops:
        if job.state in PLACED_STATES:
            stop(state, job, Stopping(JobState.CANCELLED, why, limits.KILL_GRACE_MS), "", why)
        else:
            cancelled = with_state(job, JobState.CANCELLED, why, state.now_ms)
            state.put_job(noted(cancelled, state, "", why))
    for number, stored in plan.starts:
        instance = plan.roster.instances[number]
        job_id = _make_job(state, service, instance, stored)
        plan.roster.put(
            replace(
                instance,
                job_id=job_id,
                job_version=instance.version,
                wants_restart=False,
                not_before_ms=0,
                problem="",
            )
        )
    service = without_unused_versions(plan.service())
    if service != state.services.by_id.get(service.id):
        state.put_service(service)
    if plan.is_gone:
        state.remove_service(service)


def _make_job(state: State, service: Service, instance: Instance, stored: JobSpec) -> int:
    version = service.numbered(instance.version)
    stored = replace(
        stored,
        name=f"{service.name}.{instance.number}",
        job_set=stored.job_set or f"service:{service.environment}:{service.name}",
    )
    job = new_job(state, version.job, stored, _author(service, version))
    state.jobs.last_id = job.id
    state.put_job(replace(job, service=service.id, instance=instance.number))
    return job.id

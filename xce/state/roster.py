"""A service's instances as one look at them would leave them. Nothing here changes the state."""

from collections.abc import Container

from msgspec.structs import replace

from xce.model.jobs import FINAL_STATES, Job, JobState
from xce.model.services import NO_VERSION, Instance, Service
from xce.model.text import shortened
from xce.state.orders import is_ending, orders_of
from xce.state.tables import State

NEVER_MS = 2**62
TEXT_BYTES = 200
UNHEARD_LOOK_MS = 100  # No entry marks the moment at which a worker is heard again.
_BY_ITSELF = (JobState.SUCCEEDED, JobState.FAILED)


def up_since(job: Job) -> int | None:
    """When it passed its health check, or else started. `None` unless it is up."""
    if job.state is not JobState.RUNNING or is_ending(job):
        return None
    if job.spec.health:
        return orders_of(job).healthy_since_ms or None
    return job.attempts[-1].started_ms


def is_going(job: Job) -> bool:
    stopping = orders_of(job).stopping
    return stopping is not None and stopping.then in FINAL_STATES


class Roster:
    def __init__(
        self, state: State, service: Service, now_ms: int, unheard: Container[str]
    ) -> None:
        self.service, self.now_ms = service, now_ms  # Its own instances are out of date.
        self.instances = {each.number: each for each in service.instances}
        self.jobs: dict[int, Job] = {}  # By instance: those that have not ended, nor are told to.
        self.crashes: dict[int, Instance] = {}  # Whose job has just ended by itself.
        self.silent: dict[int, str] = {}  # Whose job is on an unavailable worker, and on which.
        self.stops: list[tuple[Job, str]] = []
        self.wake_ms = NEVER_MS  # When time alone may change the outcome.
        self.serving: set[int] = set()
        self._settles_ms = NEVER_MS
        self._unheard, self._size = unheard, service.size
        self._watches_ms = {each.version: each.settings.watch_ms for each in service.updates}
        for instance in service.instances:
            job = state.jobs.rows.get(instance.job_id) if instance.job_id else None
            if job and job.state is JobState.UNKNOWN:
                self.silent[instance.number] = job.attempts[-1].worker
            if job is None or job.state in FINAL_STATES:
                self._take_ending(instance, job)
            elif not is_going(job):
                self.jobs[instance.number] = job
                self._count(instance, job)

    def put(self, instance: Instance) -> None:
        earlier = self.instances.get(instance.number)
        self._size += bool(instance.version) - bool(earlier and earlier.version)
        self.instances[instance.number] = instance

    def wake_at(self, time_ms: int) -> None:
        self.wake_ms = min(self.wake_ms, time_ms)

    def is_up(self, number: int) -> bool:
        return number in self.jobs and up_since(self.jobs[number]) is not None

    def is_in_doubt(self, job: Job) -> bool:
        """Whether it only seems to run, for want of news from its worker."""
        return job.state is JobState.RUNNING and job.attempts[-1].worker in self._unheard

    def can_spare(self, number: int, minimum: int) -> bool:
        """One that is not up always can, but one on a silent worker may well be serving.

        An update that removes instances may leave no more than the minimum: then all others count.
        """
        others = len(self.serving) - (number in self.serving)
        may_serve = self.is_up(number) or (number in self.silent and number in self.jobs)
        if not may_serve or others >= min(minimum, self._size - 1):
            return True
        self.wake_at(self._settles_ms)
        return False

    def stop(self, number: int, why: str) -> None:
        if job := self.jobs.pop(number, None):
            self.serving.discard(number)
            self.stops.append((job, why))

    def _count(self, instance: Instance, job: Job) -> None:
        if (since_ms := up_since(job)) is None:
            return
        # With no health check, only having stayed up shows that it has even begun to serve.
        if not job.spec.health and (updates := self.service.updates):
            since_ms += self._watches_ms.get(instance.job_version, updates[0].settings.watch_ms)
        if self.is_in_doubt(job):
            since_ms = max(since_ms, self.now_ms + UNHEARD_LOOK_MS)
        if since_ms <= self.now_ms:
            self.serving.add(instance.number)
        else:
            self._settles_ms = min(self._settles_ms, since_ms)

    def _take_ending(self, instance: Instance, job: Job | None) -> None:
        if not instance.job_id:
            return
        ending = (job.reason or "exited with code 0") if job else "forgotten"
        ended = replace(
            instance,
            job_id=0,
            job_version=NO_VERSION,
            wants_restart=False,
            last_job_id=instance.job_id,
            last_ending=shortened(ending, TEXT_BYTES),
        )
        is_wanted = instance.job_version == instance.version and not instance.is_stopped
        if job and job.state in _BY_ITSELF and is_wanted:
            ended = self.crashes[instance.number] = self._throttled(ended, job)
        elif job and self._was_stable(job):
            ended = replace(ended, flaps=0)
        self.put(replace(ended, restarts=min(instance.restarts + is_wanted, 2**31)))

    def _was_stable(self, job: Job) -> bool:
        latest = job.attempts[-1] if job.attempts else None
        run_ms = latest.finished_ms - latest.started_ms if latest else 0
        return run_ms >= self.service.rules.stable_ms

    def _throttled(self, instance: Instance, job: Job) -> Instance:
        if self._was_stable(job):
            return replace(instance, flaps=0)
        rules = self.service.rules
        delay_ms = min(rules.first_delay_ms << min(instance.flaps, 40), rules.longest_delay_ms)
        flaps = min(instance.flaps + 1, 2**31)
        return replace(instance, flaps=flaps, not_before_ms=job.finished_ms + delay_ms)

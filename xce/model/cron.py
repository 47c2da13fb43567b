"""A cron entry makes an ordinary job at each tick of its schedule. Its messages are here too."""

from enum import IntEnum

from xce.model.identity import RequestId
from xce.model.jobs import JobSpec
from xce.model.record import Record
from xce.model.services import DEFAULT_ENVIRONMENT


class OnCollision(IntEnum):
    """What a tick does while the run before has not ended."""

    SKIP = 0
    KILL = 1  # The new run starts once the old one is gone.


class CronDefinition(Record):
    """What an entry's file says."""

    name: str
    schedule: str
    job: JobSpec
    environment: str = DEFAULT_ENVIRONMENT
    time_zone: str = "UTC"
    on_collision: OnCollision = OnCollision.SKIP
    catch_up_ms: int = 3_600_000  # One run makes up for missed ticks, if one is no older than this.


class CronRun(Record):
    at_ms: int
    tick_ms: int = 0  # Zero for a run by hand.
    job_id: int = 0  # Zero if no job was made,
    note: str = ""  # and then why.
    user: str = ""


class CronEntry(Record):
    owner: str
    definition: CronDefinition
    revision: int  # The LSN at which it was applied.
    handled_ms: int  # No tick up to this time will fire.
    may_be_root: bool = False
    job_id: int = 0  # The latest that it made.
    runs: tuple[CronRun, ...] = ()  # The latest, oldest first.


class ApplyCron(Record):
    """Answered by `CronChanged`. It makes or replaces an entry of the caller's own."""

    definition: CronDefinition
    request: RequestId | None = None


class CronAction(IntEnum):
    RUN = 0
    REMOVE = 1  # A run that has begun goes on.


class ControlCron(Record):
    """Answered by `CronChanged`. An entry is named as a service is."""

    action: CronAction
    name: str
    request: RequestId | None = None


class CronChanged(Record, tag="cron_changed"):
    name: str  # In full.
    job_id: int = 0  # Of a run.
    changed: bool = True


class ListCron(Record):
    """Answered by a `CronPage` in order of full name."""

    name: str = ""  # If given, only that one, or a refusal.
    owner: str = ""
    after: str = ""  # The previous page's `next`.


class CronView(Record):
    owner: str
    definition: CronDefinition  # Without its job's script and environment.
    next_ms: int  # Zero if it has no more ticks.
    active_job_id: int  # Zero unless a run has yet to end.
    runs: tuple[CronRun, ...]


class CronPage(Record):
    entries: tuple[CronView, ...]
    next: str = ""

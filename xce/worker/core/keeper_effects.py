"""What the keeper's core asks of its host.

An attempt runs one command at a time. Signals are for all processes of that command, and are
ignored if there is none, as after a spawn that failed.
"""

from xce.model.attempts import NO_EXIT_CODE, AttemptId
from xce.model.launch import Fetch, FetchLimits
from xce.model.record import Record
from xce.worker.core.history import Spawned
from xce.worker.core.keeper_messages import KeeperMessage, Launch, TakeCheckpoint


class Spawn(Record):
    """Start the job's own command. Answer with `on_spawned` or `on_not_started`, before any other
    event. After the former, call `on_exited` once its processes have gone."""

    attempt: AttemptId
    launch: Launch


class SpawnHook(Record):
    """Like `Spawn`, for a pre-exec or post-exec command."""

    attempt: AttemptId
    launch: Launch
    command: bytes  # For /bin/sh.
    exit_code: int = NO_EXIT_CODE  # The job's. Only a post-exec command is given one.


class SpawnFetch(Record):
    """Like `Spawn`, for fetching one file. Give a failure's cause to `on_exec_failed`."""

    attempt: AttemptId
    launch: Launch
    fetch: Fetch
    limits: FetchLimits


class SpawnCleanUp(Record):
    """Like `Spawn`, for the launcher's command that removes the job's container."""

    attempt: AttemptId
    launch: Launch


AnySpawn = Spawn | SpawnHook | SpawnFetch | SpawnCleanUp


class ClearUp(Record):
    """No command of the attempt will run any more: remove its temporary files."""

    attempt: AttemptId


class Suspend(Record):
    attempt: AttemptId


class Resume(Record):
    attempt: AttemptId


class Terminate(Record):
    """Send SIGTERM, resume what is suspended, and let all processes be until `Kill`."""

    attempt: AttemptId


class Kill(Record):
    attempt: AttemptId


class Deliver(Record):
    attempt: AttemptId
    signal: int
    to_first_only: bool = False


class BeginCheckpoint(Record):
    """Run the command beside the job, or signal it. Answer with `on_checkpointed`, now or later."""

    order: TakeCheckpoint
    launch: Launch


class AbandonCheckpoint(Record):
    """Answer `BeginCheckpoint` soon: with `why`, unless the checkpoint turns out to be complete."""

    attempt: AttemptId
    why: str


class PassInput(Record):
    """`input_of(attempt)` has news for the pipe or terminal, if the job has that yet."""

    attempt: AttemptId


class KillSurvivors(Record):
    """Kill what an earlier keeper left of these attempts, then call `on_survivors_gone`."""

    attempts: tuple[AttemptId, ...]
    processes: tuple[Spawned, ...]  # Those of this boot that were recorded.


class ToAgent(Record):
    """Dropped if no agent is connected: the next one gets an inventory."""

    message: KeeperMessage


KeeperEffect = (
    AnySpawn
    | ClearUp
    | Suspend
    | Resume
    | Terminate
    | Kill
    | Deliver
    | BeginCheckpoint
    | AbandonCheckpoint
    | PassInput
    | KillSurvivors
    | ToAgent
)

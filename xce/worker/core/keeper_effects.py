"""What the keeper's core asks of its host."""

from xce.model.attempts import AttemptId
from xce.model.record import Record
from xce.worker.core.history import Spawned
from xce.worker.core.keeper_messages import KeeperMessage, Launch


class Spawn(Record):
    """Answer with `on_spawned` or `on_not_started`, before any other event."""

    attempt: AttemptId
    launch: Launch


class Terminate(Record):
    """Send SIGTERM to the attempt's processes, and let them all be until `Kill`."""

    attempt: AttemptId


class Kill(Record):
    attempt: AttemptId


class Deliver(Record):
    """Ignored if the attempt has no processes, as after a `Spawn` that failed."""

    attempt: AttemptId
    signal: int


class KillSurvivors(Record):
    """Kill what an earlier keeper left of these attempts, then call `on_survivors_gone`."""

    attempts: tuple[AttemptId, ...]
    processes: tuple[Spawned, ...]  # Those of this boot that were recorded.


class ToAgent(Record):
    """Dropped if no agent is connected: the next one gets an inventory."""

    message: KeeperMessage


KeeperEffect = Spawn | Terminate | Kill | Deliver | KillSurvivors | ToAgent

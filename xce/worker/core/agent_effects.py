"""What the agent's core asks of its host. A link is one try at one connection."""

from xce.model.attempts import AttemptId
from xce.model.file_messages import BrowseFiles
from xce.model.health import CheckHealth
from xce.model.messages import Frame, ReadOutput
from xce.model.record import Record
from xce.model.worker_messages import Sensor
from xce.worker.core.keeper_messages import AgentMessage


class Dial(Record):
    """Answer with `on_connected` or `on_closed`. The core keeps the time-out."""

    link: int
    address: str


class Send(Record):
    link: int
    frame: Frame


class HangUp(Record):
    """Abandon the dial or the connection. Later events of this link are ignored."""

    link: int


class ToKeeper(Record):
    message: AgentMessage


class Answer(Record):
    """Answer this request of the primary with `Output`, `Files` or a `Refusal`."""

    link: int
    seq: int
    request: ReadOutput | BrowseFiles


class Measure(Record):
    """Call `on_load`, now or soon, and `on_usage` too if there are attempts."""

    attempts: tuple[AttemptId, ...]


class RunSensors(Record):
    """Run these and no others. Call `on_load` whenever one has news."""

    sensors: tuple[Sensor, ...]


class RunCheck(Record):
    """Check the attempt's health once. Always answer with `on_checked`, by the check's timeout."""

    attempt: AttemptId
    order: CheckHealth


class AbandonCheck(Record):
    """End the attempt's check early. What `on_checked` then says is ignored."""

    attempt: AttemptId


class AskWhatRuns(Record):
    """Ask the keeper for `Usages`, which lists the attempts whose own command runs."""


class RetainOutput(Record):
    """Remove these attempts' output once `retain_ms` has passed."""

    attempts: tuple[AttemptId, ...]
    retain_ms: int


class DeleteVolume(Record):
    """Delete it for good, if it is there. Always answer with `on_volume_deleted`."""

    journal: str
    volume: int


class Remember(Record):
    """Store the cluster's controllers, for the next agent's `learned`."""

    addresses: tuple[str, ...]


class Log(Record):
    text: str
    warning: bool = False


class SetLevel(Record):
    level: int  # The least that is logged from now on.


class GiveUp(Record):
    """The settings are wrong, and trying again can't help. Exit with this message."""

    message: str


AgentEffect = (
    Dial
    | Send
    | HangUp
    | ToKeeper
    | Answer
    | Measure
    | RunSensors
    | RunCheck
    | AbandonCheck
    | AskWhatRuns
    | RetainOutput
    | DeleteVolume
    | Remember
    | Log
    | SetLevel
    | GiveUp
)

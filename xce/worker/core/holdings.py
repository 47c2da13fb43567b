"""The attempts that this worker holds: orders and input go in, and results come out."""

from xce.model import limits
from xce.model.attempts import AttemptId, AttemptResult
from xce.model.errors import Refusal, Status
from xce.model.health import CheckHealth
from xce.model.messages import Reply
from xce.model.task_messages import InputTaken, WriteInput
from xce.model.worker_messages import StartAttempt, VolumeUse
from xce.worker.core.agent_effects import AgentEffect, Log, Send, ToKeeper
from xce.worker.core.bulletins import Bulletins, report_usage
from xce.worker.core.health import Health
from xce.worker.core.keeper_messages import (
    Adjust,
    Checkpoints,
    Fed,
    Feed,
    Inventory,
    JournalHealth,
    KeeperMessage,
    Results,
    Start,
    Stop,
    Usages,
)
from xce.worker.core.link import Link
from xce.worker.core.orders import Order, for_keeper
from xce.worker.core.outbox import Outbox
from xce.worker.core.variables import Devices

FEEDS_IN_FLIGHT = 256  # Between the agent and a keeper that may be held up.
NOT_YET = Refusal(Status.OVERLOADED, "The job's worker can't take its input yet. Try again soon.")
NO_INPUT = Refusal(Status.INVALID, "The job reads no input. Start it with `xce run` to feed it.")
BAD_INPUT = Refusal(
    Status.INVALID,
    f"Send input at an offset of 0 or more, in pieces of {limits.INPUT_CHUNK_BYTES} bytes at most.",
)


class Holdings:
    def __init__(self, worker: str, devices: Devices, bulletins: Bulletins) -> None:
        self.journal = ""  # Empty while there is no inventory to join with.
        self.attempts: set[AttemptId] = set()  # All that the keeper has, or is being sent.
        self.outbox = Outbox()
        self.health = Health()
        self._worker, self._devices, self._bulletins = worker, devices, bulletins
        self._feeds = 0
        self._volumes: dict[AttemptId, tuple[VolumeUse, ...]] = {}  # Until the attempt ends.

    def runs(self, attempt: AttemptId) -> bool:
        return attempt in self.attempts and attempt not in self.outbox

    def running(self) -> tuple[AttemptId, ...]:
        return tuple(sorted(filter(self.runs, self.attempts)))

    def volumes_in_use(self) -> set[int]:
        return {volume.id for volumes in self._volumes.values() for volume in volumes}

    def on_keeper_message(
        self, message: KeeperMessage, link: Link | None, now_ms: int
    ) -> list[AgentEffect]:
        match message:
            case Inventory():
                self.journal, self.attempts = message.journal, set(message.running)
                self._volumes = dict(message.volumes)
                self._add(message.results)
                return self._bulletins.checkpoints(link, message.checkpoints)
            case Results(results):
                self._add(results)
                return [effect for each in results for effect in self.health.on_ended(each.attempt)]
            case Checkpoints(reports):
                return self._bulletins.checkpoints(link, reports)
            case Usages(usages) if self.health.is_asking:
                self.health.on_running({each.attempt for each in usages}, now_ms)
            case Usages(usages):
                return report_usage(link, usages)
            case Fed((link_id, seq), offset, takes_input):
                self._feeds -= 1
                if link and link.id == link_id:
                    return [
                        Send(link_id, Reply(seq, InputTaken(offset) if takes_input else NO_INPUT))
                    ]
            case JournalHealth(""):
                return [Log("the journal can be written again")]
            case JournalHealth(problem):
                text = (
                    f"the journal can't be written: {problem}. Running jobs go on, but none starts "
                    "and their results wait until there is room on a working disk"
                )
                return [Log(text, warning=True)]
        return []

    def on_acknowledged(self, seq: int) -> tuple[AttemptId, ...]:
        attempts = self.outbox.acknowledged(seq)
        self.attempts.difference_update(attempts)
        self._bulletins.forget(attempts)
        return attempts

    def on_keeper_lost(self) -> list[AgentEffect]:
        self.journal, self.outbox, self._feeds = "", Outbox(), 0
        return self.health.clear()

    def pass_on(self, order: Order | CheckHealth, now_ms: int) -> list[AgentEffect]:
        if isinstance(order, CheckHealth):
            if self.runs(AttemptId(order.job_id, order.number)):
                self.health.watch(order, now_ms)
            return []
        message = for_keeper(order, self._worker, self._devices)
        if isinstance(order, StartAttempt) and (
            order.journal != self.journal or message.attempt in self.attempts
        ):
            return []
        if isinstance(message, Start | Stop):  # Each of these leads to a result.
            self.attempts.add(message.attempt)
        if isinstance(message, Start) and message.launch.volumes:
            self._volumes[message.attempt] = message.launch.volumes
        effects: list[AgentEffect] = [ToKeeper(message)]
        if isinstance(message, Stop) and self.runs(message.attempt):
            effects += self.health.on_stopping(message.attempt)
        elif isinstance(message, Adjust) and self.runs(message.attempt):
            effects += self.health.adjust(message.attempt, message.suspended, now_ms)
        return effects

    def feed(self, link_id: int, seq: int, write: WriteInput) -> AgentEffect:
        attempt = AttemptId(write.job_id, write.attempt)
        if not 0 <= write.offset < 2**62 or len(write.data) > limits.INPUT_CHUNK_BYTES:
            return Send(link_id, Reply(seq, BAD_INPUT))
        if attempt not in self.attempts or self._feeds >= FEEDS_IN_FLIGHT:
            return Send(link_id, Reply(seq, NOT_YET))
        self._feeds += 1
        window = (write.rows, write.columns)
        return ToKeeper(
            Feed((link_id, seq), attempt, write.offset, write.data, write.is_end, *window)
        )

    def _add(self, results: tuple[AttemptResult, ...]) -> None:
        self.attempts.update(result.attempt for result in results)
        self.outbox.add(results)
        for result in results if self._volumes else ():
            self._volumes.pop(result.attempt, None)

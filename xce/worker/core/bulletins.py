"""What the agent tells the primary beside results: load, usage and checkpoints."""

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.values import Label, Reading
from xce.model.worker_messages import (
    LiveUsage,
    ReportCheckpoint,
    ReportLoad,
    ReportUsage,
    Sensor,
)
from xce.worker.core.agent_effects import AgentEffect, Measure, RunSensors
from xce.worker.core.history import attempt_in
from xce.worker.core.link import Link


class Bulletins:
    def __init__(self) -> None:
        self._sensors: tuple[Sensor, ...] = ()
        self._checkpoints: dict[AttemptId, ReportCheckpoint] = {}  # Until they are acknowledged.
        self._checkpoint_seqs: dict[AttemptId, int] = {}

    def use_sensors(self, sensors: tuple[Sensor, ...]) -> list[AgentEffect]:
        is_news, self._sensors = sensors != self._sensors, sensors
        return [RunSensors(sensors)] if is_news else []

    def regular(self, link: Link, running: tuple[AttemptId, ...]) -> list[AgentEffect]:
        """On joining, before any result, and beside each heartbeat."""
        return [*self.checkpoints(link, tuple(self._checkpoints.values())), Measure(running)]

    def checkpoints(
        self, link: Link | None, reports: tuple[ReportCheckpoint, ...]
    ) -> list[AgentEffect]:
        """The primary repeats its order, but by then the job's result might have overtaken it."""
        effects: list[AgentEffect] = []
        for report in reports:
            self._checkpoints[attempt_in(report)] = report
            if link and link.joined:
                self._checkpoint_seqs[attempt_in(report)] = link.next_seq
                effects.append(link.send(report))
        return effects

    def on_done(self, seq: int) -> None:
        for attempt in [each for each, sent in self._checkpoint_seqs.items() if sent == seq]:
            del self._checkpoints[attempt], self._checkpoint_seqs[attempt]

    def on_new_link(self) -> None:
        self._checkpoint_seqs.clear()

    def forget(self, attempts: tuple[AttemptId, ...]) -> None:
        for attempt in attempts if self._checkpoints else ():
            self._checkpoints.pop(attempt, None)
            self._checkpoint_seqs.pop(attempt, None)


def report_load(
    link: Link | None, readings: tuple[Reading, ...], problems: tuple[Label, ...]
) -> list[AgentEffect]:
    report = ReportLoad(readings[: limits.READINGS], problems[: limits.READINGS])
    return [link.send(report)] if link and link.joined else []


def report_usage(link: Link | None, usages: tuple[LiveUsage, ...]) -> list[AgentEffect]:
    if link is None or not link.joined:
        return []
    size = limits.USAGES_PER_REPORT
    return [link.send(ReportUsage(usages[at : at + size])) for at in range(0, len(usages), size)]

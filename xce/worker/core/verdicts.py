"""Each job's latest change of health, until the cluster has committed it."""

from xce.model.attempts import AttemptId
from xce.model.health import ReportHealth
from xce.worker.core.agent_effects import AgentEffect
from xce.worker.core.link import Link
from xce.worker.core.outbox import PAUSE_AFTER_REFUSAL_MS
from xce.worker.core.supervision import NEVER

VERDICTS_IN_FLIGHT = 64


class Verdicts:
    def __init__(self) -> None:
        self._latest: dict[AttemptId, ReportHealth] = {}
        self._unsent: dict[AttemptId, None] = {}  # An ordered set.
        self._in_flight: dict[int, AttemptId] = {}  # By seq.
        self._paused_until_ms = 0

    def add(self, report: ReportHealth) -> None:
        attempt = AttemptId(report.job_id, report.number)
        self._latest[attempt], self._unsent[attempt] = report, None

    def forget(self, attempt: AttemptId) -> None:
        if self._latest.pop(attempt, None):
            self._unsent.pop(attempt, None)

    def next_deadline(self) -> int:
        can_send = self._unsent and len(self._in_flight) < VERDICTS_IN_FLIGHT
        return self._paused_until_ms if can_send else NEVER

    def send(self, link: Link, now_ms: int) -> list[AgentEffect]:
        effects: list[AgentEffect] = []
        while self.next_deadline() <= now_ms:
            attempt = self._in_flight[link.next_seq] = next(iter(self._unsent))
            del self._unsent[attempt]
            effects.append(link.send(self._latest[attempt]))
        return effects

    def on_done(self, seq: int) -> None:
        attempt = self._in_flight.pop(seq, None)
        if attempt and attempt not in self._unsent and attempt not in self._in_flight.values():
            self.forget(attempt)

    def on_refused(self, seq: int, now_ms: int) -> None:
        if (attempt := self._in_flight.pop(seq, None)) and attempt in self._latest:
            self._unsent[attempt] = None
            self._paused_until_ms = now_ms + PAUSE_AFTER_REFUSAL_MS

    def on_new_link(self) -> None:
        self._unsent, self._in_flight, self._paused_until_ms = dict.fromkeys(self._latest), {}, 0

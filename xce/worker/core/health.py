"""When to check each job that serves, and what its checks add up to."""

from collections import Counter
from dataclasses import dataclass

from sortedcontainers import SortedList

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.health import CheckHealth, ReportHealth
from xce.model.serving_checks import SHORTEST_INTERVAL_MS
from xce.worker.core.agent_effects import AbandonCheck, AgentEffect, RunCheck
from xce.worker.core.supervision import NEVER
from xce.worker.core.verdicts import Verdicts

CHECKS_AT_ONCE = 128
CHECKS_AT_ONCE_PER_USER = CHECKS_AT_ONCE // 4  # So one user's slow checks can't take every turn.
# A job that has yet to pass is checked again after this part of the time that it has had.
EAGER_DIVISOR = 8
LONGEST_EAGER_MS = 1000


@dataclass(slots=True)
class _Watch:
    order: CheckHealth
    since_ms: int  # Moved on by the time spent suspended.
    due_ms: int = NEVER  # Unless it is in the queue.
    has_passed: bool = False
    failures: int = 0
    is_healthy: bool | None = None


@dataclass(slots=True)
class _Check:
    user: str
    began_ms: int
    counts: bool = True


class Health:
    def __init__(self) -> None:
        self.verdicts = Verdicts()
        self._watches: dict[AttemptId, _Watch] = {}
        self._queue: SortedList[tuple[int, AttemptId]] = SortedList()
        # An abandoned check keeps its place here until it has really ended.
        self._checks: dict[AttemptId, _Check] = {}
        self._shares: Counter[str] = Counter()
        # A new connection may tell of these before it asks for the checks.
        self._suspended_ms: dict[AttemptId, int] = {}
        self._stopping: set[AttemptId] = set()

    def watch(self, order: CheckHealth, now_ms: int) -> None:
        attempt = AttemptId(order.job_id, order.number)
        if attempt not in self._watches and attempt not in self._stopping:
            self._watches[attempt] = _Watch(order, self._suspended_ms.get(attempt, now_ms))
            self._schedule(attempt, now_ms)

    def adjust(self, attempt: AttemptId, suspended: bool, now_ms: int) -> list[AgentEffect]:
        if suspended:
            self._suspended_ms.setdefault(attempt, now_ms)
            return self._pause(attempt)
        since_ms = self._suspended_ms.pop(attempt, None)
        if since_ms is not None and (watch := self._watches.get(attempt)):
            watch.since_ms += now_ms - since_ms
            self._schedule(attempt, now_ms)
        return []

    def on_stopping(self, attempt: AttemptId) -> list[AgentEffect]:
        """A job that has been told to stop may fail its checks, and that is no news."""
        effects = self.on_ended(attempt)
        self._stopping.add(attempt)
        return effects

    def on_ended(self, attempt: AttemptId) -> list[AgentEffect]:
        effects = self._pause(attempt)
        self._watches.pop(attempt, None)
        self._suspended_ms.pop(attempt, None)
        self._stopping.discard(attempt)
        self.verdicts.forget(attempt)
        return effects

    def clear(self) -> list[AgentEffect]:
        attempts = sorted({*self._watches, *self._suspended_ms, *self._stopping})
        return [effect for attempt in attempts for effect in self.on_ended(attempt)]

    def next_deadline(self) -> int:
        return turn[0] if self._queue and (turn := self._next_turn()) else NEVER

    def begin_due(self, now_ms: int) -> list[AgentEffect]:
        effects: list[AgentEffect] = []
        while self._queue and (turn := self._next_turn()) and turn[0] <= now_ms:
            attempt = turn[1]
            watch = self._watches[attempt]
            self._queue.remove(turn)
            watch.due_ms = NEVER
            self._checks[attempt] = _Check(watch.order.user, now_ms)
            self._shares[watch.order.user] += 1
            effects.append(RunCheck(attempt, watch.order))
        return effects

    def on_checked(self, attempt: AttemptId, problem: str, now_ms: int) -> None:
        check = self._checks.pop(attempt)
        self._shares -= Counter([check.user])
        if (watch := self._watches.get(attempt)) is None:
            return
        if not check.counts:
            self._schedule(attempt, now_ms)
            return
        settings, age_ms = watch.order.check, check.began_ms - watch.since_ms
        if problem and not watch.has_passed and age_ms < settings.grace_ms:
            eager_ms = min(max(age_ms // EAGER_DIVISOR, SHORTEST_INTERVAL_MS), LONGEST_EAGER_MS)
            self._schedule(attempt, now_ms + min(eager_ms, settings.interval_ms))
            return
        watch.has_passed |= not problem
        watch.failures = watch.failures + 1 if problem else 0
        is_healthy = not problem
        if watch.is_healthy is not is_healthy and (
            is_healthy or watch.failures >= settings.failures
        ):
            watch.is_healthy = is_healthy
            text = problem[: limits.REASON_CHARACTERS]
            self.verdicts.add(ReportHealth(attempt.job_id, attempt.number, is_healthy, text))
        self._schedule(attempt, max(now_ms, check.began_ms + settings.interval_ms))

    def _next_turn(self) -> tuple[int, AttemptId] | None:
        for turn in self._queue if len(self._checks) < CHECKS_AT_ONCE else ():
            if self._shares[self._watches[turn[1]].order.user] < CHECKS_AT_ONCE_PER_USER:
                return turn
        return None

    def _schedule(self, attempt: AttemptId, due_ms: int) -> None:
        if attempt not in self._checks and attempt not in self._suspended_ms:
            self._watches[attempt].due_ms = due_ms
            self._queue.add((due_ms, attempt))

    def _pause(self, attempt: AttemptId) -> list[AgentEffect]:
        if watch := self._watches.get(attempt):
            self._queue.discard((watch.due_ms, attempt))
            watch.due_ms = NEVER
        if (check := self._checks.get(attempt)) and check.counts:
            check.counts = False
            return [AbandonCheck(attempt)]
        return []

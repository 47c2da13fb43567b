"""When to check each job that serves, and what its checks add up to."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

from sortedcontainers import SortedList

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.model.health import CheckHealth, ReportHealth
from xce.model.serving_checks import SHORTEST_INTERVAL_MS
from xce.worker.core.agent_effects import AbandonCheck, AgentEffect, AskWhatRuns, RunCheck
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
    has_begun: bool = False  # Its own command, after any fetching and pre-exec commands.
    has_passed: bool = False
    failures: int = 0
    problem: str = ""
    is_healthy: bool | None = None


@dataclass(slots=True)
class _Check:
    user: str
    began_ms: int
    counts: bool = True


class Health:
    def __init__(self) -> None:
        self.verdicts = Verdicts()
        self.is_asking = False
        self._watches: dict[AttemptId, _Watch] = {}
        self._queue: SortedList[tuple[int, AttemptId]] = SortedList()
        # These wait, in place of a check, for the keeper to say whether their command runs.
        self._doubted: dict[AttemptId, None] = {}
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
        self.is_asking = False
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
            if not watch.has_begun:
                self._doubted[attempt] = None
                continue
            self._checks[attempt] = _Check(watch.order.user, now_ms)
            self._shares[watch.order.user] += 1
            effects.append(RunCheck(attempt, watch.order))
        if self._doubted and not self.is_asking:
            self.is_asking = True
            effects.append(AskWhatRuns())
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
            self._schedule_soon(attempt, now_ms)
            return
        watch.problem, watch.has_passed = problem, watch.has_passed or not problem
        watch.failures = watch.failures + 1 if problem else 0
        if watch.failures >= settings.failures and watch.is_healthy is not False:
            self._doubted[attempt] = None  # Its command may be over, and a post-exec command run.
            return
        if not problem and not watch.is_healthy:
            self._judge(attempt)
        self._schedule(attempt, max(now_ms, check.began_ms + settings.interval_ms))

    def on_running(self, running: Container[AttemptId], now_ms: int) -> None:
        """The answer to `AskWhatRuns`."""
        doubted, self._doubted, self.is_asking = self._doubted, {}, False
        for attempt in doubted:
            watch = self._watches[attempt]
            if attempt not in running:
                watch.has_begun = False
                self._schedule_soon(attempt, now_ms)
            elif watch.has_begun:
                self._judge(attempt)
                self._schedule(attempt, now_ms + watch.order.check.interval_ms)
            else:
                watch.has_begun, watch.since_ms = True, now_ms
                self._schedule(attempt, now_ms)

    def _judge(self, attempt: AttemptId) -> None:
        watch = self._watches[attempt]
        watch.is_healthy, problem = not watch.problem, watch.problem[: limits.REASON_CHARACTERS]
        self.verdicts.add(ReportHealth(attempt.job_id, attempt.number, watch.is_healthy, problem))

    def _schedule_soon(self, attempt: AttemptId, now_ms: int) -> None:
        watch = self._watches[attempt]
        eager_ms = max((now_ms - watch.since_ms) // EAGER_DIVISOR, SHORTEST_INTERVAL_MS)
        longest_ms = min(LONGEST_EAGER_MS, watch.order.check.interval_ms)
        self._schedule(attempt, now_ms + min(eager_ms, longest_ms))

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
        self._doubted.pop(attempt, None)
        if watch := self._watches.get(attempt):
            self._queue.discard((watch.due_ms, attempt))
            watch.due_ms = NEVER
        if (check := self._checks.get(attempt)) and check.counts:
            check.counts = False
            return [AbandonCheck(attempt)]
        return []

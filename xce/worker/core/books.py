"""What the keeper has recorded, how much of that is durable, and so what the agent may be told."""

from xce.model.attempts import AttemptId, AttemptResult
from xce.worker.core.history import Checkpointed, Ended, Forgotten, History, JournalRecord, Started
from xce.worker.core.keeper_effects import KeeperEffect, ToAgent
from xce.worker.core.keeper_messages import Checkpoints, Inventory, JournalHealth, Results
from xce.worker.core.unwritten import Batch, Unwritten


class Books:
    def __init__(self, journal: str, history: History) -> None:
        self._journal, self._history = journal, history
        self._unwritten = Unwritten()
        self._withheld: set[AttemptId] = set()  # Their results are not yet durable.

    @property
    def problem(self) -> str:
        return self._unwritten.problem

    @property
    def due_ms(self) -> int:
        return self._unwritten.due_ms

    @property
    def are_settled(self) -> bool:
        return not self._history.started and not self._withheld

    def inventory(self) -> Inventory:
        history, withheld = self._history, self._withheld
        return Inventory(
            self._journal,
            history.term,
            (*history.started, *sorted(withheld)),
            tuple(result for each, result in history.results.items() if each not in withheld),
            history.founding,
            tuple(history.checkpoints.values()),
        )

    def record(self, record: JournalRecord, now_ms: int) -> None:
        self._history.apply(record)
        self._unwritten.add(record, now_ms)

    def end(self, result: AttemptResult, now_ms: int) -> None:
        self._withheld.add(result.attempt)
        self.record(Ended(result), now_ms)

    def release(self, attempt: AttemptId) -> list[KeeperEffect]:
        """Report a result without waiting for the disk."""
        self._withheld.remove(attempt)
        return [ToAgent(Results((self._history.results[attempt],)))]

    def repeat_result(self, attempt: AttemptId) -> list[KeeperEffect]:
        """A cluster that asks after a forgotten attempt must not be left waiting for it."""
        result = self._history.tombstones.get(attempt)
        return [ToAgent(Results((result,)))] if result else []

    def forget(self, attempts: tuple[AttemptId, ...], now_ms: int) -> None:
        results, withheld = self._history.results, self._withheld
        known = [each for each in attempts if each in results and each not in withheld]
        if known:
            self.record(Forgotten(tuple(dict.fromkeys(known))), now_ms)

    def take_batch(self, now_ms: int) -> Batch | None:
        return self._unwritten.take(self._history, now_ms)

    def on_written(self) -> tuple[list[KeeperEffect], list[AttemptId]]:
        """Return the news for the agent, and the attempts whose start records are now durable."""
        effects: list[KeeperEffect] = [ToAgent(JournalHealth())] if self.problem else []
        records = self._unwritten.written()
        if reports := tuple(each.report for each in records if isinstance(each, Checkpointed)):
            effects.append(ToAgent(Checkpoints(reports)))
        ended = (each.result for each in records if isinstance(each, Ended))
        if results := tuple(result for result in ended if result.attempt in self._withheld):
            self._withheld.difference_update(result.attempt for result in results)
            effects.append(ToAgent(Results(results)))
        return effects, [each.attempt for each in records if isinstance(each, Started)]

    def on_write_failed(self, problem: str, now_ms: int) -> list[KeeperEffect]:
        is_news = problem != self.problem
        self._unwritten.failed(problem, now_ms)
        return [ToAgent(JournalHealth(problem))] if is_news else []

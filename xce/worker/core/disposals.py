"""The persistent volumes that the cluster wants deleted, and how far each has got.

Nothing here is stored. Every `Contact` names those that the cluster still waits for, so a lost
report, a failure and a new agent all end in doing the same again.
"""

from collections.abc import Set

from xce.model.worker_messages import ReportVolumes
from xce.worker.core.agent_effects import AgentEffect, DeleteVolume, Log
from xce.worker.core.link import Link

RETRY_MS = 10_000


class Disposals:
    def __init__(self) -> None:
        self._doomed: frozenset[int] = frozenset()
        self._deleting: set[int] = set()
        self._deleted: set[int] = set()
        self._retry_ms: dict[int, int] = {}

    def on_contact(
        self, link: Link, doomed: tuple[int, ...], in_use: Set[int], journal: str, now_ms: int
    ) -> list[AgentEffect]:
        """An attempt that the cluster has given up may still run here, with its volumes."""
        self._doomed = frozenset(doomed)
        self._deleted &= self._doomed  # A restored backup can bring a deleted one's id back.
        self._retry_ms = {each: self._retry_ms[each] for each in doomed if each in self._retry_ms}
        waiting = self._doomed - self._deleted - self._deleting - in_use
        due = sorted(each for each in waiting if self._retry_ms.get(each, now_ms) <= now_ms)
        self._deleting.update(due)
        effects: list[AgentEffect] = [DeleteVolume(journal, each) for each in due]
        if self._deleted:
            effects.append(link.send(ReportVolumes(tuple(sorted(self._deleted)))))
        return effects

    def on_deleted(
        self, link: Link | None, volume: int, problem: str, now_ms: int
    ) -> list[AgentEffect]:
        self._deleting.remove(volume)
        if volume not in self._doomed:
            return []
        if problem:
            is_news = volume not in self._retry_ms
            self._retry_ms[volume] = now_ms + RETRY_MS
            text = (
                f"volume {volume} can't be deleted: {problem}. Its space stays taken until that "
                "is removed (still trying)"
            )
            return [Log(text, warning=True)] if is_news else []
        self._deleted.add(volume)
        return [link.send(ReportVolumes((volume,)))] if link and link.joined else []

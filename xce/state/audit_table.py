"""The latest changes to the cluster. Admins' are kept apart, so nobody else can push them out."""

import heapq
from collections import deque
from collections.abc import Iterator

from xce.model.access_messages import Change
from xce.model.identity import Role
from xce.model.limits import CHANGES_KEPT


class AuditTable:
    def __init__(self) -> None:
        self.latest: Change | None = None
        self._of_admins: deque[Change] = deque(maxlen=CHANGES_KEPT)
        self._of_others: deque[Change] = deque(maxlen=CHANGES_KEPT)

    def __iter__(self) -> Iterator[Change]:
        """The oldest first."""
        return heapq.merge(self._of_admins, self._of_others, key=lambda change: change.lsn)

    def add(self, change: Change) -> None:
        (self._of_admins if change.role is Role.ADMIN else self._of_others).append(change)
        self.latest = change

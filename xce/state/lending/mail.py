"""Notices that wait to be acknowledged: in a box for each session, and for each task."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from xce.model import limits
from xce.model.record import Record
from xce.model.sessions import NoticeKind, SessionNotice

_MISSED = "older notices were dropped unread: read the state anew, or reconcile"


def task_box(job_id: int) -> int:
    return -job_id  # A session's box has the session's id.


class Box(Record):
    id: int
    last: int = 0
    acknowledged: int = 0
    dropped: int = 0  # The last that was dropped unread.
    data_bytes: int = 0


class Mail:
    def __init__(self) -> None:
        self.boxes: dict[int, Box] = {}
        self.changed: set[int] = set()  # By the latest entry. Not stored.
        self._notices: dict[int, deque[SessionNotice]] = {}

    def __iter__(self) -> Iterator[tuple[int, SessionNotice]]:
        return ((box_id, each) for box_id in self.boxes for each in self._notices[box_id])

    def record_box(self, box: Box) -> None:
        self.boxes[box.id], self._notices[box.id] = box, deque()

    def record(self, box_id: int, notice: SessionNotice) -> None:
        self._notices[box_id].append(notice)

    def count(self, box_id: int) -> int:
        return len(self._notices.get(box_id, ()))

    def has_room(self, box_id: int, data: bytes) -> bool:
        box = self.boxes.get(box_id, Box(box_id))
        is_small = box.data_bytes + len(data) <= limits.NOTICE_BYTES
        return is_small and self.count(box_id) < limits.NOTICES

    def post(self, box_id: int, notice: SessionNotice, now_ms: int) -> None:
        if box_id not in self.boxes:
            self.record_box(Box(box_id))
        box, notices = self.boxes[box_id], self._notices[box_id]
        if notices and notice.kind is notices[-1].kind is NoticeKind.CAPACITY:
            notices.pop()  # Only the latest matters.
        notices.append(replace(notice, number=box.last + 1, at_ms=now_ms))
        box = replace(box, last=box.last + 1, data_bytes=box.data_bytes + len(notice.data))
        if len(notices) > limits.NOTICES:
            oldest = notices.popleft()
            box = replace(box, dropped=oldest.number, data_bytes=box.data_bytes - len(oldest.data))
        self.boxes[box_id] = box
        self.changed.add(box_id)

    def acknowledge(self, box_id: int, number: int) -> None:
        if (box := self.boxes.get(box_id)) is None:
            return
        notices, freed = self._notices[box_id], 0
        while notices and notices[0].number <= number:
            freed += len(notices.popleft().data)
        number = max(box.acknowledged, min(number, box.last))
        self.boxes[box_id] = replace(box, acknowledged=number, data_bytes=box.data_bytes - freed)

    def unread(self, box_id: int) -> tuple[SessionNotice, ...]:
        """As many as one answer takes."""
        if (box := self.boxes.get(box_id)) is None:
            return ()
        notices = tuple(islice(self._notices[box_id], limits.NOTICES_PER_POLL))
        if box.dropped <= box.acknowledged:
            return notices
        at_ms = notices[0].at_ms if notices else 0
        return (SessionNotice(NoticeKind.MISSED, box.dropped, at_ms, text=_MISSED), *notices)

    def drop(self, box_id: int) -> None:
        if self.boxes.pop(box_id, None):
            del self._notices[box_id]
        self.changed.add(box_id)

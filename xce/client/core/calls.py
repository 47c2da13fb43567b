"""Requests that wait for an answer, and the ids that make writes safe to send again."""

from msgspec import Struct
from msgspec.structs import replace

from xce.model import limits
from xce.model.admin_messages import Repeatable, Restore
from xce.model.identity import RequestId
from xce.model.messages import ApplyConfig, Submit, SubmitMany
from xce.model.task_messages import RunTasks, WriteInput


class Writer:
    """One client id and its numbered writes."""

    def __init__(self, client: int, began_lsn: int) -> None:
        self._client = client
        self._began_lsn = began_lsn
        self._next = 1
        self._oldest_open = 1
        self._open: set[int] = set()

    def has_room(self) -> bool:
        return self._next - self._oldest_open < limits.WRITE_WINDOW

    def open(self) -> RequestId:
        sequence = self._next
        self._next += 1
        self._open.add(sequence)
        return RequestId(self._client, sequence, self._began_lsn, self._oldest_open)

    def close(self, sequence: int) -> None:
        self._open.discard(sequence)
        while self._oldest_open < self._next and self._oldest_open not in self._open:
            self._oldest_open += 1


def _weigh(body: object) -> int:
    """Roughly the encoded size of the requests that can be large."""
    if isinstance(body, Submit):
        spec = body.spec
        return len(spec.script) + len(spec.environment) + sum(map(len, spec.arguments))
    if isinstance(body, SubmitMany):
        return limits.MIB
    if isinstance(body, RunTasks):
        return len(body.environment) + sum(map(len, body.arguments))
    if isinstance(body, WriteInput):
        return len(body.data)
    if isinstance(body, Restore):
        return len(body.block)
    return len(body.text) if isinstance(body, ApplyConfig) else 0


class Call:
    """One request, of which several copies may be sent. Any copy's answer ends it."""

    __slots__ = (
        "body",
        "copies_open",
        "done",
        "held_until_ms",
        "id",
        "in_doubt",
        "is_write",
        "link",
        "sent",
        "seq",
        "sequence",
        "since_ms",
        "stale",
        "weight",
        "writer",
    )

    def __init__(self, call_id: int, body: Struct, now_ms: int) -> None:
        self.id = call_id
        self.body = body
        self.is_write = hasattr(body, "request")
        self.stale: bool = getattr(body, "stale", False)
        wait_ms: int = getattr(body, "wait_ms", 0)
        self.held_until_ms = now_ms + wait_ms if wait_ms else None  # Set for long polls only.
        self.weight = _weigh(body)
        self.since_ms = now_ms  # Its timeout runs from here.
        self.sent = False
        self.done = False
        # Where its latest copy went. No link means that it waits to be sent.
        self.link: int | None = None
        self.seq = 0
        self.copies_open = 0
        self.in_doubt = False  # A copy's fate will never be known.
        self.writer: Writer | None = None
        self.sequence = 0

    @property
    def is_change(self) -> bool:
        return self.is_write or isinstance(self.body, Repeatable)

    @property
    def may_have_taken_effect(self) -> bool:
        return self.is_change and (self.in_doubt or self.copies_open > 0)

    def take_id(self, writer: Writer) -> None:
        request = writer.open()
        self.writer, self.sequence = writer, request.sequence
        self.body = replace(self.body, request=request)

    def drop_id(self) -> None:
        if self.writer is not None:
            self.writer.close(self.sequence)
            self.writer = None

    def next_copy(self, now_ms: int) -> Struct:
        if self.held_until_ms is None:
            return self.body
        # A failover must not start the caller's wait again.
        return replace(self.body, wait_ms=max(0, self.held_until_ms - now_ms))

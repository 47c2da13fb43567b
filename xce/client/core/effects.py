"""What a core asks of its driver, and what the driver tells it."""

from collections.abc import Callable
from typing import Protocol

from xce.model.messages import Frame, Request
from xce.model.record import Record

RandomBits = Callable[[int], int]  # Such as `random.Random(seed).getrandbits`.


class Dial(Record):
    """Open a connection, then report `on_connected` or `on_closed`. A link is never reused."""

    link: int
    address: str


class Send(Record):
    link: int
    frame: Request


class Close(Record):
    """Drop a connection, or stop dialling it. Later reports about it are ignored."""

    link: int


class Complete(Record):
    """A call is over. `result` is the answer's body, or an `XceError` to raise."""

    call: int
    result: object


Effect = Dial | Send | Close | Complete


class Core(Protocol):
    """Call `advance` after any other input, and again when `next_deadline_ms` comes."""

    def begin(self, body: object, now_ms: int) -> int: ...

    def cancel(self, call_id: int) -> None: ...

    def on_connected(self, link_id: int, now_ms: int) -> None: ...

    def on_frame(self, link_id: int, frame: Frame, now_ms: int) -> None: ...

    def on_closed(self, link_id: int, reason: str, now_ms: int, foreign: bool = False) -> None:
        """`foreign` means that the other end showed a certificate that is not this cluster's."""

    def advance(self, now_ms: int) -> list[Effect]: ...

    def next_deadline_ms(self) -> int | None: ...

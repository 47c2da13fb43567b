"""Lets long work on another thread take turns with the event loop.

Two busy threads would hand the interpreter back and forth at each of the loop's system calls, and a
turn with a thousand messages would take seconds.
"""

from collections.abc import Callable
from contextvars import ContextVar

WAIT_FOR_THE_LOOP: ContextVar[Callable[[], None] | None] = ContextVar("wait", default=None)


def give_way() -> None:
    """Call it every few milliseconds of work. It does nothing unless the thread has asked."""
    if wait := WAIT_FOR_THE_LOOP.get():
        wait()

"""Signal handlers for a loop of asyncio's own."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def handling(handlers: Mapping[int, Callable[[], object]]) -> Iterator[None]:
    """They must go before the loop does.

    asyncio closes the descriptor that signals are written to before it removes their handlers, and
    a signal in between prints a traceback. uvloop has no such gap.
    """
    loop = asyncio.get_running_loop()
    for number, handler in handlers.items():
        loop.add_signal_handler(number, handler)
    try:
        yield
    finally:
        for number in handlers:
            loop.remove_signal_handler(number)

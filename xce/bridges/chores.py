"""What a daemon does again and again, through any outage, until a signal stops it."""

import asyncio
import logging
import signal
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from xce.bridges.presence import Displaced
from xce.model.errors import NoPrimary, XceError
from xce.net.signal_handlers import handling

logger = logging.getLogger("xce.bridges")

RETRY_SECONDS = 0.25

Value = TypeVar("Value")


async def repeat(
    what: str,
    chore: Callable[[], Awaitable[None]],
    seconds: float,
    due: asyncio.Event | None = None,
) -> None:
    """Rest for `seconds` between turns, or until `due` is set. A lasting failure is logged once."""
    due, failure = due or asyncio.Event(), None
    while True:
        due.clear()
        began = time.monotonic()
        try:
            await chore()
        except Displaced:
            raise
        except XceError as error:
            # The text of `NoPrimary` differs from one try to the next.
            kind = "no primary" if isinstance(error, NoPrimary) else str(error)
            if kind != failure:
                logger.warning("can't %s, and will keep trying: %s", what, error)
            failure = kind
            await asyncio.sleep(RETRY_SECONDS)
            continue
        if failure:
            logger.info("can %s again", what)
        failure = None
        if seconds:
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    max(RETRY_SECONDS / 5, began + seconds - time.monotonic())
                ):
                    await due.wait()


async def patiently(step: Callable[[], Awaitable[Value]]) -> Value:
    """For a daemon's start, which waits for a primary but ends on a refusal."""
    has_warned = False
    while True:
        try:
            return await step()
        except NoPrimary as error:
            if not has_warned:
                logger.warning("waiting for a primary: %s", error)
            has_warned = True
            await asyncio.sleep(RETRY_SECONDS)


async def together(chores: Iterable[Coroutine[Any, Any, object]]) -> None:
    """Run them until one ends, and raise its error."""
    tasks = list(map(asyncio.create_task, chores))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def until_stopped(
    work: Coroutine[Any, Any, None], leave: Callable[[], Awaitable[None]], seconds: float
) -> None:
    """Work until SIGTERM or SIGINT, and then take `seconds` at most to leave."""
    stopping = asyncio.Event()
    with handling(dict.fromkeys((signal.SIGTERM, signal.SIGINT), stopping.set)):
        await together([work, stopping.wait()])
        try:
            async with asyncio.timeout(seconds):
                await leave()
        except (XceError, TimeoutError) as error:
            why = str(error) or f"that took over {seconds:g} s"
            logger.warning("stopped without taking its leave: %s", why)

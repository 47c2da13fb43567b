"""Pings every controller all the time: prober.py CLIENT_FILE NAME=ADDRESS...

Each question gets the longest wait for each since the last one, in milliseconds. A wait includes
the time for which the controller, or this process, had no CPU. "prober" is how late this
process's own timers were, which shows how much of a wait may be the machine's.
"""

import asyncio
import contextlib
import sys
import time

import uvloop

from tests.scale.questions import answer_questions
from xce.model.messages import Credentials, Done, Ping, Reply, Request
from xce.net.connection import dial
from xce.net.settings import load_client_settings
from xce.net.tls import client_context

PAUSE_SECONDS = 0.004


class Waits:
    def __init__(self):
        self._began = self._longest = None

    @contextlib.contextmanager
    def timing(self):
        """A wait that ends in an error is for a process that has ended, and does not count."""
        self._began = time.monotonic()
        try:
            yield
            self._note()
        finally:
            self._began = None

    def take_ms(self):
        """None if the controller was away all the time."""
        if self._began is not None:
            self._note()
        longest, self._longest = self._longest, None
        return None if longest is None else 1000 * longest

    def _note(self):
        self._longest = max(self._longest or 0, time.monotonic() - self._began)


async def ping_until_closed(address, context, credentials, waits):
    answers = asyncio.Queue()

    def on_frame(_, frame):
        if isinstance(frame, Reply):
            answers.put_nowait(frame.body)

    with waits.timing():
        connection = await dial(
            address, context, on_frame, lambda *_: answers.put_nowait(None), timeout=600
        )
    while True:
        with waits.timing():
            connection.send(Request(1, Ping(), credentials))
            if (answer := await answers.get()) is None:
                raise ConnectionResetError
        assert answer == Done(), answer
        credentials = None
        await asyncio.sleep(PAUSE_SECONDS)


async def watch(address, settings, waits):
    context, credentials = client_context(settings.ca), Credentials("prober", settings.token)
    while True:
        with contextlib.suppress(OSError):
            await ping_until_closed(address, context, credentials, waits)
        await asyncio.sleep(5 * PAUSE_SECONDS)


async def watch_self(waits):
    while True:
        with waits.timing():
            await asyncio.sleep(PAUSE_SECONDS)


async def main(config, *controllers):
    settings, waits = load_client_settings(config), {"prober": Waits()}

    async def answer(_):
        return {name: each.take_ms() for name, each in waits.items()}

    work = [answer_questions(answer), watch_self(waits["prober"])]
    for name, address in (each.split("=") for each in controllers):
        work.append(watch(address, settings, waits.setdefault(name, Waits())))
    done, _ = await asyncio.wait(map(asyncio.create_task, work), return_when="FIRST_COMPLETED")
    done.pop().result()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))

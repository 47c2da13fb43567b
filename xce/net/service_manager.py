"""Telling systemd how a daemon fares, by the protocol of sd_notify(3). Without it, all is silent.

manager = ServiceManager.from_environment()   # Before any thread or child is started.
with manager.serving("Listening on ..."):     # In the daemon's event loop.
    await ...
"""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from xce.model.text import printable

logger = logging.getLogger(__name__)

STATUS_CHARACTERS = 500  # systemd drops a message of over 4 KiB.
SEND_SECONDS = 5.0  # The wait for room in the manager's queue, for news that is sent only once.
# Slow work asks for this much more time, again and again.
EXTENSION_SECONDS = 60
EXTEND_EVERY_SECONDS = 5.0


class ServiceManager:
    def __init__(self, address: str = "", watchdog_seconds: float = 0) -> None:
        self._feed_seconds = watchdog_seconds / 2
        self._has_failed = False
        self._address = "\0" + address[1:] if address.startswith("@") else address
        # Opened now, so that a daemon which has run out of descriptors can still be heard.
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) if address else None

    @classmethod
    def from_environment(cls) -> "ServiceManager":
        """Take the variables away, so that no child believes that they are meant for it."""
        address, microseconds, pid = (
            os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
        )
        is_number = microseconds.isascii() and microseconds.isdigit() and len(microseconds) <= 20
        is_watched = is_number and pid in ("", str(os.getpid()))
        return cls(address, int(microseconds) / 1e6 if is_watched else 0)

    def status(self, text: str) -> None:
        """The line that `systemctl status` shows."""
        self._send(_status(text))

    @contextmanager
    def serving(self, status: str) -> Iterator[None]:
        """Ready on entry and stopping on exit. Meanwhile the running loop feeds the watchdog."""
        self._send("READY=1", _status(status))
        feeder = asyncio.get_running_loop().create_task(self._feed())
        try:
            yield
        finally:
            feeder.cancel()
            self._send("STOPPING=1", _status("Stopping"))

    @contextmanager
    def busy(self, status: str) -> Iterator[None]:
        """Hold off the start's time-out and the watchdog, around work that blocks the loop."""
        done = threading.Event()

        def extend() -> None:
            pause = min(self._feed_seconds or EXTEND_EVERY_SECONDS, EXTEND_EVERY_SECONDS)
            while not done.wait(pause):
                self._extend()

        self.status(status)
        self._extend()
        extender = threading.Thread(target=extend, name="service manager", daemon=True)
        extender.start()
        try:
            yield
        finally:
            done.set()
            extender.join()

    def _extend(self) -> None:
        feed = ["WATCHDOG=1"] if self._feed_seconds else []
        self._send(f"EXTEND_TIMEOUT_USEC={EXTENSION_SECONDS * 10**6}", *feed)

    async def _feed(self) -> None:
        while self._feed_seconds:
            # One that was lost is sent again soon: the next in turn would come too late.
            is_sent = self._send("WATCHDOG=1", seconds=0)
            await asyncio.sleep(self._feed_seconds if is_sent else self._feed_seconds / 4)

    def _send(self, *lines: str, seconds: float = SEND_SECONDS) -> bool:
        if self._socket is None:
            return True
        try:
            self._socket.settimeout(seconds)
            self._socket.sendto("\n".join(lines).encode(), self._address)
        except OSError as error:
            if not self._has_failed:
                logger.warning("can't reach the service manager at $NOTIFY_SOCKET: %s", error)
            self._has_failed = True
        else:
            self._has_failed = False
        return not self._has_failed


def _status(text: str) -> str:
    return f"STATUS={printable(text)[:STATUS_CHARACTERS]}"

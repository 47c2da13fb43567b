"""Runs XCE with one thing changed: altered.py CHANGE... -- PYTHON -m xce ARGUMENTS."""

import os
import signal
import socket
import sys
import time

PAUSE_SECONDS = 0.3


def tell(text, address=os.environ.get("NOTIFY_SOCKET", "")):  # noqa: B008 (the daemon removes it)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.sendto(text.encode(), address.replace("@", "\0", 1))


def pause(*_):
    """Holds this thread, and no other."""
    tell("PAUSED=1")
    time.sleep(PAUSE_SECONDS)
    tell("RESUMED=1")


def freezing():
    signal.signal(signal.SIGUSR1, pause)


def slow_start():
    from xce.controller import daemon

    open_disk = daemon.open_disk

    def held(*arguments):
        tell("PAUSED=1")
        sys.stdin.read()
        return open_disk(*arguments)

    daemon.open_disk = held


def slow_disk():
    sync = os.fdatasync
    os.fdatasync = lambda descriptor: time.sleep(0.06) or sync(descriptor)


def clock_ahead():
    now = time.time_ns
    time.time_ns = lambda: now() + 3600 * 10**9


def other_release():
    from xce.model import version

    version.RELEASE = "99.0"


if __name__ == "__main__":
    end = sys.argv.index("--")
    for change in sys.argv[1:end]:
        globals()[change]()
    from xce.cli.main import main

    main(sys.argv[end + 4 :])

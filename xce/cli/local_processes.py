"""Starting and stopping the daemons of a local cluster, which may outlive this process."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from xce.cli.threads import ENDING_SIGNALS
from xce.model.errors import XceError

POLL_SECONDS = 0.02
STOP_SECONDS = 10  # From SIGTERM to SIGKILL.


class Daemon(msgspec.Struct, frozen=True):
    arguments: tuple[str, ...]
    pid: int
    birth: str  # The boot and the clock tick in which it began. A pid alone gets reused.

    def is_running(self) -> bool:
        return bool(self.birth) and _birth(self.pid) == self.birth

    def send(self, signal_number: int) -> None:
        if self.is_running():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)


def start_daemon(
    arguments: Sequence[str], directory: Path, log: Path
) -> tuple[Daemon, "subprocess.Popen[bytes]"]:
    """Run `xce ARGUMENTS` in a session of its own, out of reach of the terminal's Ctrl-C."""
    with open(log, "ab") as output:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "xce", *arguments],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    return Daemon(tuple(arguments), child.pid, _birth(child.pid)), child


def stop_daemons(daemons: Sequence[Daemon]) -> None:
    """Return once all have ended."""
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        for daemon in daemons:
            daemon.send(signal_number)
            daemon.send(signal.SIGCONT)
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline:
            daemons = [daemon for daemon in daemons if daemon.is_running()]
            if not daemons:
                return
            time.sleep(POLL_SECONDS)
    pids = ", ".join(str(daemon.pid) for daemon in daemons)
    raise XceError(f"SIGKILL did not end process {pids}. Check whether its disk is stuck.")


def interrupt_on_stop_signals() -> None:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that the same clean-up runs, and runs once."""

    def interrupt(signal_number: int, frame: object) -> None:
        for number in ENDING_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in ENDING_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like. A signal mask would do that too, but children inherit it."""
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ENDING_SIGNALS
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])


def _birth(pid: int) -> str:
    """Empty for a process that has ended, even if nobody has reaped it."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return ""
    state, threads, start_ticks = fields[0], int(fields[17]), int(fields[19])
    if state in b"ZX" and threads <= 1:  # Until its last thread ends, it holds its port and lock.
        return ""
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{start_ticks}"

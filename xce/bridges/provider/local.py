"""Hosts that are workers on this machine, each with a directory of its own.

A worker holds a lock on the file that has its process id. So any later provider can tell whether it
runs, and never signals a process that has merely been given the same id.
"""

import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from xce.bridges.provider.contract import worker_options
from xce.model.errors import XceError
from xce.model.providers import Template
from xce.model.text import check_name
from xce.worker.agent import end_jobs

STOP_SECONDS = 10  # From SIGTERM to SIGKILL.
POLL_SECONDS = 0.02
# The id is written by the process itself, so no crash of the provider can come between the two.
_NOTE_PID = ("/bin/sh", "-c", 'echo $$ >&0 && exec "$@"', "worker")


class LocalHosts:
    def __init__(
        self, directory: Path, config: Path, template: Template, ports: list[range]
    ) -> None:
        """Each worker gets one range of `ports`, or none once all are taken."""
        self._directory, self._config, self._template = directory, config, template
        self._ports = [f"{each[0]}-{each[-1]}" for each in ports if each]
        self._children: list[subprocess.Popen[bytes]] = []

    async def templates(self) -> tuple[Template, ...]:
        self._directory.mkdir(0o700, parents=True, exist_ok=True)
        return (self._template,)

    async def start(self, host: str, template: Template) -> None:
        home = self._home(host)
        home.mkdir(exist_ok=True)
        self._spawn(host, template, home)

    async def give_back(self, host: str) -> None:
        if not (home := self._home(host)).exists():
            return
        if not (await _stop(home, signal.SIGTERM) or await _stop(home, signal.SIGKILL)):
            raise XceError(f"SIGKILL did not end its worker. See {home / 'worker.log'}.")
        self._children = [each for each in self._children if each.poll() is None]
        await asyncio.to_thread(end_jobs, home / "data")
        with suppress(FileNotFoundError):  # It says why a worker never joined.
            (home / "worker.log").replace(self._directory / "last-worker.log")
        await asyncio.to_thread(shutil.rmtree, home)

    def _home(self, host: str) -> Path:
        check_name(host, "host", 255)
        return self._directory / host

    def _spawn(self, host: str, template: Template, home: Path) -> None:
        with open(home / "pid", "ab") as pid, open(home / "worker.log", "ab") as log:
            if not _lock(pid):
                return
            pid.truncate(0)
            worker = [sys.executable, "-P", "-m", "xce", "worker", f"--config={self._config}"]
            worker += [f"--data-dir={home / 'data'}", f"--ports={self._take_ports(home)}"]
            child = subprocess.Popen(
                [*_NOTE_PID, *worker, *worker_options(host, template)],
                cwd=home,
                stdin=pid,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._children.append(child)

    def _take_ports(self, home: Path) -> str:
        taken = set()
        for path in self._directory.glob("*/ports"):
            with suppress(FileNotFoundError):
                taken.add(path.read_text() if path.parent != home else "")
        ports = next((each for each in self._ports if each not in taken), "none")
        (home / "ports").write_text(ports)
        return ports


def _lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _running_pid(home: Path) -> int | None:
    """Zero for a worker that has yet to write it."""
    with open(home / "pid", "a+b") as file:
        return None if _lock(file) else int(os.pread(file.fileno(), 32, 0) or 0)


async def _stop(home: Path, number: signal.Signals) -> bool:
    deadline, is_sent = time.monotonic() + STOP_SECONDS, False
    while (pid := _running_pid(home)) is not None:
        if time.monotonic() >= deadline:
            return False
        if pid and not is_sent:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
            is_sent = True
        await asyncio.sleep(POLL_SECONDS)
    return True

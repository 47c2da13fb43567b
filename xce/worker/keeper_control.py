"""Reaching the keeper of a data directory, and starting one if there is none. All of it blocks."""

import hashlib
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

import wal
from xce.model.errors import XceError
from xce.worker import channel, layout
from xce.worker.core.keeper_messages import KEEPER_PROTOCOL
from xce.worker.journal import Owner

ANSWER_SECONDS = 15.0  # A new keeper first kills the survivors of the last.
RETRY_SECONDS = 0.05
STARTS = 5
SCOPE_STOP_SECONDS = 30.0
IDLE_EXIT_SECONDS = 3.0


class KeeperUnavailable(XceError):
    """A later try may work."""


@dataclass(frozen=True)
class Keeper:
    """A connection that has been welcomed, and not yet attached."""

    connection: socket.socket
    welcome: channel.Welcome


class Keepers:
    """The keepers that one agent has, one after another."""

    def __init__(self, data_dir: Path, owner: Owner, unit: str) -> None:
        self._data_dir, self.owner, self._unit = data_dir, owner, unit
        self._last_pid = 0

    def ensure(self) -> Keeper:
        keeper = ensure_keeper(self._data_dir, self.owner, self._unit)
        self._last_pid = keeper.welcome.pid
        return keeper

    def see_off(self) -> int:
        """Return how many jobs still run. With none, nothing outlives the worker."""
        if keeper := find_keeper(self._data_dir):
            with closing(keeper.connection), suppress(ConnectionError):
                # A keeper that no agent has reached yet would wait for one.
                keeper.connection.sendall(channel.encode(channel.Attach()))
            if keeper.welcome.running:
                return keeper.welcome.running
            self._last_pid = keeper.welcome.pid
        if self._last_pid:  # Even if none was found, since it stops listening before it exits.
            wait_for_exit(self._last_pid, IDLE_EXIT_SECONDS)
        return 0


def find_keeper(data_dir: Path) -> Keeper | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        welcome = _be_welcomed(connection, data_dir)
    except BaseException:
        connection.close()
        raise
    if welcome is None:
        connection.close()
        return None
    return Keeper(connection, welcome)


def ensure_keeper(data_dir: Path, owner: Owner | None, unit: str = "") -> Keeper:
    """`unit` is the agent's own, if a new keeper is to get a scope from systemd."""
    problem = ""
    for _ in range(STARTS):
        keeper = find_keeper(data_dir)
        if keeper is None:
            problem = _start(data_dir, owner, unit)
            keeper = find_keeper(data_dir)
        if keeper is not None:
            return _checked(keeper, data_dir, owner)
        time.sleep(RETRY_SECONDS)  # The last keeper may be on its way out, with the lock.
    raise KeeperUnavailable(
        f"The worker's keeper can't start: {problem.rstrip('.') or 'it exits at once'}. "
        f"Check {data_dir / layout.KEEPER_LOG} and the disk that holds it."
    )


def wait_for_exit(pid: int, seconds: float) -> bool:
    """The keeper is nobody's child here, and where nothing reaps orphans it stays a zombie."""
    try:
        descriptor = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    try:
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        return bool(poller.poll(seconds * 1000))
    finally:
        os.close(descriptor)


def _be_welcomed(connection: socket.socket, data_dir: Path) -> channel.Welcome | None:
    connection.settimeout(ANSWER_SECONDS)
    reader = channel.keeper_reader()
    try:
        with suppress(FileNotFoundError, NotADirectoryError, ConnectionError):
            with layout.socket_address(data_dir) as address:
                connection.connect(address)
            while data := connection.recv(channel.RECEIVE_BYTES):
                for message in reader.feed(data):
                    if isinstance(message, channel.Welcome):
                        return message
    except (OSError, msgspec.DecodeError) as error:
        raise KeeperUnavailable(
            f"The keeper of {data_dir} does not answer ({error}). Check whether the process "
            "xce-keeper is stopped, or waits for a disk."
        ) from error
    return None


def _start(data_dir: Path, owner: Owner | None, unit: str) -> str:
    """Return why it did not start, if a later try may work."""
    identity = (owner.cluster_id, owner.worker) if owner else ()
    try:
        prefix = _in_new_scope(data_dir, unit) if unit else []
        result = subprocess.run(
            [*prefix, sys.executable, "-m", "xce.worker.keeper", data_dir, *identity],
            cwd=Path(__file__).parents[2],  # So that `-m` finds this very copy of the package.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            check=False,
        )
    except (OSError, wal.Locked, subprocess.TimeoutExpired) as error:
        return str(error)
    message = result.stderr.decode(errors="replace").strip()
    if result.returncode == channel.EXIT_REFUSED:
        raise XceError(message)
    message = message.rpartition("\n")[2]  # All that is of use in a traceback.
    return (message or f"it ended with status {result.returncode}") if result.returncode else ""


def _in_new_scope(data_dir: Path, unit: str) -> list[str]:
    """Return the words that make a command run in a delegated cgroup, apart from the agent's.

    Under cgroup v2, one that hands out controllers can take no process. So if the jobs were beneath
    the agent's, systemd could not start another agent while any of them ran.
    """
    scope = f"xce-jobs-{hashlib.sha256(bytes(data_dir.resolve())).hexdigest()[:12]}.scope"
    # What a dead keeper left holds the name. The lock proves that no live one does.
    if (journal := data_dir / layout.JOURNAL).exists():
        with wal.lock_directory(journal):
            pass
    subprocess.run(
        ["systemctl", "stop", scope],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=SCOPE_STOP_SECONDS,
        check=False,  # As a rule there is none.
    )
    properties = (
        "Delegate=yes",  # This also keeps the kernel's killing of one job from stopping the rest.
        "TasksMax=infinity",
        # SIGKILL for all at once. After SIGTERM, a job might seem to have ended by itself.
        "KillMode=mixed",
        # At shutdown: first the agent, so that it starts no other keeper, then the jobs, then NFS.
        f"Before={unit}",
        "After=network.target remote-fs.target",
    )
    return [
        *("systemd-run", "--scope", "--quiet", "--collect", "--no-ask-password"),
        *(f"--unit={scope}", "--description=XCE jobs"),
        *(f"--property={each}" for each in properties),
        "--",
    ]


def _checked(keeper: Keeper, data_dir: Path, owner: Owner | None) -> Keeper:
    try:
        if keeper.welcome.protocol > KEEPER_PROTOCOL:
            raise XceError(
                f"The keeper of {data_dir} is of a newer release. Nothing was changed. "
                "Run that release, or wait until its jobs have ended."
            )
        if owner:
            keeper.welcome.owner.check(owner, data_dir)
    except XceError:
        keeper.connection.close()
        raise
    return keeper

"""Asking this host's worker who we are, in place of a token.

Each worker listens on a socket of its own in the run directory. It writes one `Greeting` as JSON,
and hangs up.
"""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from xce.model.errors import InvalidInput
from xce.model.limits import CONFIG_BYTES

DEFAULT_RUN_DIRECTORY = "/run/xce"
SUFFIX = ".sock"
ANSWER_SECONDS = 2
_CREDENTIALS = struct.Struct("iII")


class Greeting(msgspec.Struct, frozen=True):
    cluster_id: str
    controllers: tuple[str, ...]
    ca: str
    ticket: str = ""
    problem: str = ""  # Why there is no ticket.


def run_directory() -> str:
    return os.environ.get("XCE_RUN_DIR") or DEFAULT_RUN_DIRECTORY


def socket_paths() -> list[str]:
    directory = run_directory()
    with suppress(OSError):
        names = sorted(name for name in os.listdir(directory) if name.endswith(SUFFIX))
        return [os.path.join(directory, name) for name in names]
    return []


def uid_of_peer(connection: socket.socket) -> int:
    answer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    uid: int = _CREDENTIALS.unpack(answer)[1]
    return uid


def log_in(cluster_id: str = "") -> Greeting | None:
    """None if nothing here serves that cluster. With no id, there must be only one."""
    found: dict[str, Greeting] = {}
    for greeting in _greetings():
        if cluster_id in ("", greeting.cluster_id):
            found.setdefault(greeting.cluster_id, greeting)
        if cluster_id and found:
            break
    if len(found) > 1:
        raise InvalidInput(
            f"This host serves several clusters ({', '.join(found)}). "
            "Name one with --config: a client.toml that has its `cluster_id` needs no `token`."
        )
    greeting_found = next(iter(found.values()), None)
    if greeting_found and greeting_found.problem:
        raise InvalidInput(greeting_found.problem)
    return greeting_found


def _greetings() -> Iterator[Greeting]:
    for path in socket_paths():
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                # With a timeout, a full backlog would fail at once instead of being waited for.
                timeout = struct.pack("ll", ANSWER_SECONDS, 0)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeout)
                connection.connect(path)
                connection.settimeout(ANSWER_SECONDS)
                # Whoever answers decides where our jobs are sent. Only root can share out /run.
                is_theirs = uid_of_peer(connection) not in (0, os.geteuid())
                if is_theirs and run_directory() != DEFAULT_RUN_DIRECTORY:
                    continue
                with connection.makefile("rb") as stream:
                    greeting = msgspec.json.decode(stream.read(2 * CONFIG_BYTES), type=Greeting)
        except (OSError, msgspec.DecodeError):
            continue
        yield greeting

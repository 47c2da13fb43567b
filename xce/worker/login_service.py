"""Vouches for this host's users: the kernel says who has connected, and they get a ticket."""

import asyncio
import logging
import os
import pwd
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from xce.model.errors import XceError
from xce.model.tickets import Signer
from xce.net import login
from xce.net.service_manager import ServiceManager
from xce.net.settings import ConnectionSettings
from xce.net.signal_handlers import handling

logger = logging.getLogger("xce.worker")

BACKLOG = 256
REST_SECONDS = 0.001  # After each caller, so that no flood takes the process from its other work.


Greeter = Callable[[int], login.Greeting]


def run_submit_host(settings: ConnectionSettings) -> None:
    """Vouch until SIGTERM or SIGINT."""
    manager = ServiceManager.from_environment()

    async def serve() -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        with (
            handling({signal.SIGTERM: stopping.set, signal.SIGINT: stopping.set}),
            _listening(settings, tuple) as (path, listener, greet),
        ):
            # In the loop itself, so that the watchdog sees a name service that hangs.
            listener.setblocking(False)
            loop.add_reader(listener, _answer_one, listener, greet)
            logger.info("vouching for this host's users on %s", path)
            with manager.serving(f"Vouching for this host's users on {path}"):
                await stopping.wait()
            loop.remove_reader(listener)

    asyncio.run(serve())


@contextmanager
def serving_logins(
    settings: ConnectionSettings, learned: Callable[[], tuple[str, ...]] = tuple
) -> Iterator[str]:
    """Give the socket's path, or raise `XceError`. It has a thread, since name services block."""
    with _listening(settings, learned) as (path, listener, greet):

        def serve() -> None:
            while listener.fileno() >= 0:
                _answer_one(listener, greet)

        threading.Thread(target=serve, name="logins", daemon=True).start()
        yield path


@contextmanager
def _listening(
    settings: ConnectionSettings, learned: Callable[[], tuple[str, ...]]
) -> Iterator[tuple[str, socket.socket, Greeter]]:
    directory, signer = login.run_directory(), Signer(settings.host_token)
    path = os.path.join(directory, f"{os.getpid()}-{os.urandom(3).hex()}{login.SUFFIX}")

    def greet(uid: int) -> login.Greeting:
        controllers = tuple(dict.fromkeys((*settings.controllers, *learned())))
        ticket = problem = ""
        try:
            ticket = signer.sign(pwd.getpwuid(uid).pw_name, time.time_ns() // 1_000_000)
        except (KeyError, UnicodeError):
            problem = f"This host has no name for user {uid}. Ask an admin for a token."
        return login.Greeting(settings.cluster_id, controllers, settings.ca, ticket, problem)

    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _listen(listener, directory, path)
        except OSError as error:
            raise XceError(
                f"can't vouch for this host's users, since no socket can be made in {directory}: "
                f"{error.strerror or error}. Run it as root, with that directory to itself"
            ) from None
        try:
            yield path, listener, greet
        finally:
            with suppress(OSError):
                os.unlink(path)
            listener.shutdown(socket.SHUT_RDWR)


def _listen(listener: socket.socket, directory: str, path: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(directory)
        os.chmod(directory, 0o755)
    status = os.stat(directory)
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022:
        raise PermissionError("other users can change it")
    for other in login.socket_paths():
        with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
            probe.setblocking(False)
            try:
                probe.connect(other)
            except ConnectionRefusedError:  # Its process was killed.
                os.unlink(other)
    # Under another name at first, or the next process would take it for one of those.
    listener.bind(unready := path.removesuffix(login.SUFFIX))
    listener.listen(BACKLOG)
    os.chmod(unready, 0o666)
    os.rename(unready, path)


def _answer_one(listener: socket.socket, greet: Greeter) -> None:
    """Nothing is read, and the answer fits the socket's buffer, so no caller can stall it."""
    with suppress(OSError), listener.accept()[0] as connection:
        connection.setblocking(False)
        connection.send(msgspec.json.encode(greet(login.uid_of_peer(connection))))
    time.sleep(REST_SECONDS)

"""The controller's process: from its settings to a running core, and back to a clean exit."""

import asyncio
import errno
import logging
import resource
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path
from random import SystemRandom

import uvloop

import wal
from xce.controller import interpreter
from xce.controller.core.effects import Exit
from xce.controller.core.setup import Setup
from xce.controller.core.status import explain_damage
from xce.controller.disk import open_disk
from xce.controller.host import Host
from xce.controller.instruments import INSTRUMENTS
from xce.controller.joining import own_address
from xce.controller.listener import Listener
from xce.controller.listening_socket import bind
from xce.history.place import HistoryDirectory
from xce.model.errors import XceError
from xce.model.version import RELEASE
from xce.net.certificates import CertifiedKey, expiry_ms
from xce.net.service_manager import ServiceManager
from xce.net.settings import ControllerSettings
from xce.net.tls import controller_contexts
from xce.state.image import NewerState
from xce.storage.identity import HISTORY, HISTORY_SET_ASIDE_PREFIX, set_aside

logger = logging.getLogger(__name__)


def run_controller(
    settings: ControllerSettings,
    *,
    name: str,
    data_dir: Path,
    listen: str | None = None,
    await_restore: bool = False,
) -> None:
    """Block until SIGTERM or SIGINT. Raises `XceError` if it can't start, or can't go on."""
    manager = ServiceManager.from_environment()
    address = own_address(settings, name, data_dir, listen)
    setup = Setup(
        settings.cluster_name,
        settings.cluster_id,
        name,
        address,
        settings.controllers,
        settings.tokens,
        await_restore,
        certificate_expires_ms=expiry_ms(CertifiedKey(settings.ca, settings.ca_key)),
        instruments=INSTRUMENTS,
    )
    with suppress(ValueError, OSError):  # Each worker and client takes a descriptor.
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2
        )
    try:
        with ExitStack() as held:
            # Neither step writes anything, so that a refusal of either leaves all as it was.
            if exists := data_dir.exists():
                held.enter_context(wal.lock_directory(data_dir))
            listener = held.enter_context(_bind(listen or address))
            if not exists:
                wal.make_directory(data_dir)
                held.enter_context(wal.lock_directory(data_dir))
            uvloop.run(_serve(settings, setup, data_dir, listener, manager))
    except wal.Locked as error:
        raise XceError(
            f"{error}, which holds its lock. Nothing was changed. Stop that process, "
            "or give this controller another --data-dir."
        ) from None
    except (wal.NewerFormat, NewerState) as error:
        raise XceError(f"the cluster runs a newer release: {error}. Upgrade XCE here.") from None
    except wal.DiskFull as error:
        raise XceError(f"{error}. Free some space, then start the controller again.") from None
    except wal.DiskFailed as error:
        raise XceError(
            f"{error}. The controller has stopped, and acknowledged nothing that this write held. "
            "Check the disk, then start it again."
        ) from None
    except OSError as error:
        raise XceError(
            f"can't use {error.filename or data_dir}: {error.strerror or error}. "
            "Check the data directory and its permissions."
        ) from None


def _bind(address: str) -> socket.socket:
    try:
        return bind(address)
    except OSError as error:
        raise _cannot_listen(address, error) from None


def _cannot_listen(address: str, error: OSError) -> XceError:
    if error.errno == errno.EADDRINUSE:
        advice = "Stop the program that has that port, or choose another."
    else:
        advice = "Run the controller on the host with that address, or bind another with --listen."
    return XceError(f"can't listen on {address}: {error.strerror}. Nothing was changed. {advice}")


async def _serve(
    settings: ControllerSettings,
    setup: Setup,
    data_dir: Path,
    listener: socket.socket,
    manager: ServiceManager,
) -> None:
    loop = asyncio.get_running_loop()
    listening, dialling = controller_contexts(settings, setup.name, setup.address)

    def begin() -> Host:
        place = HistoryDirectory(data_dir / HISTORY, HISTORY_SET_ASIDE_PREFIX)
        with manager.busy(f"Reading {data_dir}"):
            disk, start, warnings = open_disk(data_dir, wal.OS_FILES, place, setup, SystemRandom())
        for warning in warnings:
            logger.warning("%s", warning)
        if start.damage:
            logger.error("%s is fenced: %s", setup.name, explain_damage(start.damage))
        return Host(setup, start, disk, dialling)

    # These look `host` up when they are called, since a repair replaces it.
    def stop() -> None:
        host.stop()

    def accept() -> asyncio.BaseProtocol:
        return host.accept()

    host = begin()
    interpreter.tune()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    try:
        server = Listener(listener, listening, accept)
    except OSError as error:
        raise _cannot_listen(setup.address, error) from None
    logger.info(
        "controller %s of %s (XCE %s) listens on %s, with its data in %s",
        *(setup.name, setup.cluster_name, RELEASE, setup.address, data_dir),
    )
    status = f"Controller {setup.name} of {setup.cluster_name} listens on {setup.address}"
    try:
        # Not only once there is a primary: that takes other hosts, which may be booting too.
        with manager.serving(status):
            while not isinstance(ending := await host.ended, Exit):
                host.close()
                logger.warning("the damaged data is kept in %s", set_aside(data_dir, wal.OS_FILES))
                host = begin()
                manager.status(status)
    finally:
        server.close()
        host.close()
    if ending.error:
        raise XceError(f"{setup.name} can't start: {ending.error}")
    logger.info("stopped")

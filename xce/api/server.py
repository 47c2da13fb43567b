"""Runs the API until SIGTERM or Ctrl-C."""

import asyncio
import logging
import resource
import signal
import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import uvicorn
import uvloop

from xce.api import limits
from xce.api.app import create_app
from xce.api.connections import Connection
from xce.api.gate import Gate
from xce.api.listening import url_of
from xce.api.lookout import Lookout
from xce.api.routes.submission import send_warnings_to_callers
from xce.api.sessions import Sessions
from xce.client import inheritance
from xce.net.service_manager import ServiceManager
from xce.net.settings import ConnectionSettings

logger = logging.getLogger(__name__)

UPKEEP_SECONDS = 10
STOP_SECONDS = 5  # For the requests that are under way.


def run_api(
    settings: ConnectionSettings,
    listener: socket.socket,
    context: ssl.SSLContext | None,
    *,
    timeout_ms: int,
    patience_seconds: float,
) -> None:
    manager = ServiceManager.from_environment()
    # These two read the environment, which is about to go.
    tempfile.gettempdir()
    lookout = Lookout(settings)
    inheritance.withhold()
    send_warnings_to_callers()
    with suppress(OSError, ValueError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # Its warnings are of strangers' malformed requests, each of which is answered anyway.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    sessions = Sessions(lookout.client_for, timeout_ms)
    gate = Gate(sessions, patience_seconds)
    server = _Server(_configuration(gate, lookout, context))

    def stop() -> None:
        server.should_exit = True
        gate.end_lasting_requests()

    async def serve() -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        upkeep = asyncio.create_task(_keep_up(sessions, lookout))
        listener.listen(limits.CONNECTIONS)
        url = url_of(listener, context)
        logger.info("serving on %s", url)
        with manager.serving(f"Serving on {url}"):
            await server.serve([listener])
        upkeep.cancel()
        await sessions.close_idle(0)
        await lookout.close()
        logger.info("stopped")

    uvloop.run(serve())


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn's own would raise the signal again, and so not exit with 0.


def _configuration(gate: Gate, lookout: Lookout, context: ssl.SSLContext | None) -> uvicorn.Config:
    class OwnConnection(Connection):
        patience_seconds = gate.patience_seconds

    configuration = uvicorn.Config(
        cast(Any, create_app(gate, lookout)),
        interface="asgi3",
        http=OwnConnection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=limits.CONNECTIONS,
        timeout_keep_alive=limits.IDLE_SECONDS,
        timeout_graceful_shutdown=STOP_SECONDS,
        h11_max_incomplete_event_size=limits.HEAD_BYTES,
    )
    configuration.load()
    configuration.ssl = context
    return configuration


async def _keep_up(sessions: Sessions, lookout: Lookout) -> None:
    while True:
        await lookout.has_primary()  # That is also how it learns of new controllers.
        await asyncio.sleep(UPKEEP_SECONDS)
        await sessions.close_idle()

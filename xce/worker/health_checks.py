"""Carries out the health checks that the agent's core asks for."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from xce.model.attempts import AttemptId
from xce.model.health import CheckHealth
from xce.worker.core.health import CHECKS_AT_ONCE
from xce.worker.health_command import check_by_command
from xce.worker.health_request import check_by_request
from xce.worker.network import LOOPBACK, own_addresses


class HealthChecks:
    """Commands have threads, so that no spawn or name service holds up the agent's loop."""

    def __init__(self, worker: str, address: str) -> None:
        self._worker, self._address = worker, address
        self._threads = ThreadPoolExecutor(CHECKS_AT_ONCE, "health")
        self._own_addresses: asyncio.Future[list[str]] | None = None
        self._stops: dict[AttemptId, threading.Event] = {}
        self._requests: dict[AttemptId, asyncio.Task[str]] = {}

    def begin(self, attempt: AttemptId, order: CheckHealth) -> asyncio.Future[str]:
        """Its result is the problem, if there is one. An abandoned one may be cancelled."""
        loop = asyncio.get_running_loop()
        check: asyncio.Future[str]
        if order.check.command:
            stop = self._stops[attempt] = threading.Event()
            check = loop.run_in_executor(self._threads, check_by_command, order, self._worker, stop)
            check.add_done_callback(lambda _: self._stops.pop(attempt))
        else:
            check = self._requests[attempt] = loop.create_task(self._request(order))
            check.add_done_callback(lambda _: self._requests.pop(attempt))
        return check

    def abandon(self, attempt: AttemptId) -> None:
        if stop := self._stops.get(attempt):
            stop.set()
        if request := self._requests.get(attempt):
            request.cancel()

    async def _request(self, order: CheckHealth) -> str:
        """A job may listen on the worker's address alone, or on loopback alone."""
        if self._own_addresses is None:
            self._own_addresses = asyncio.create_task(
                asyncio.to_thread(own_addresses, self._address)
            )
        hosts = (*await asyncio.shield(self._own_addresses), LOOPBACK, "::1")
        return await check_by_request(order, tuple(dict.fromkeys(hosts)))

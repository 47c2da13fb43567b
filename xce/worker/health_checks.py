"""Carries out the health checks that the agent's core asks for."""

import asyncio
from collections.abc import Callable

from xce.model.attempts import AttemptId
from xce.model.health import CheckHealth
from xce.worker.channel import CheckByCommand, Checked, StopCheck
from xce.worker.core.keeper_messages import Message
from xce.worker.health_request import check_by_request
from xce.worker.network import LOOPBACK, own_addresses


class HealthChecks:
    """Commands are the keeper's to run, since only it can hold them to their jobs' limits."""

    def __init__(self, address: str, tell_keeper: Callable[[Message], None]) -> None:
        self._address, self._tell_keeper = address, tell_keeper
        self._own_addresses: asyncio.Future[list[str]] | None = None
        self._commands: dict[AttemptId, asyncio.Future[str]] = {}
        self._requests: dict[AttemptId, asyncio.Task[str]] = {}

    def begin(self, attempt: AttemptId, order: CheckHealth) -> asyncio.Future[str]:
        """Its result is the problem, if there is one. An abandoned one may be cancelled."""
        loop = asyncio.get_running_loop()
        if order.check.command:
            self._commands[attempt] = loop.create_future()
            self._tell_keeper(CheckByCommand(attempt, order.check.command, order.check.timeout_ms))
            return self._commands[attempt]
        request = self._requests[attempt] = loop.create_task(self._request(order))
        request.add_done_callback(lambda _: self._requests.pop(attempt))
        return request

    def abandon(self, attempt: AttemptId) -> None:
        if attempt in self._commands:
            self._tell_keeper(StopCheck(attempt))
        if request := self._requests.get(attempt):
            request.cancel()

    def on_checked(self, answer: Checked) -> None:
        if command := self._commands.pop(answer.attempt, None):
            command.set_result(answer.problem)

    def on_keeper_lost(self) -> None:
        while self._commands:
            self._commands.popitem()[1].cancel()

    async def _request(self, order: CheckHealth) -> str:
        """A job may listen on the worker's address alone, or on loopback alone."""
        if self._own_addresses is None:
            self._own_addresses = asyncio.create_task(
                asyncio.to_thread(own_addresses, self._address)
            )
        hosts = (*await asyncio.shield(self._own_addresses), LOOPBACK, "::1")
        return await check_by_request(order, tuple(dict.fromkeys(hosts)))

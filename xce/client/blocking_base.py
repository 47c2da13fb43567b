"""The blocking client without its methods, for a command that needs one and must start quickly."""

import os
import threading
import time
from typing import Any, Self
from weakref import WeakSet

from xce.client.base import BaseClient, closed_error
from xce.client.blocking_driver import BlockingDriver
from xce.client.core.effects import Core
from xce.client.operations.steps import Operation, Pause, SurveyControllers
from xce.client.result_base import Result
from xce.client.timeouts import Duration
from xce.model.errors import XceError


class BlockingBase(BaseClient):
    def __init__(
        self, config: str | os.PathLike[str] | None = None, *, timeout: Duration | None = None
    ) -> None:
        self._driver: BlockingDriver | None = None
        super().__init__(config, timeout=timeout)
        self._lock = threading.RLock()
        self._calling: set[int] = set()  # The threads that are inside a call.
        _clients.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if driver := getattr(self, "_driver", None):
            driver.release_sockets()

    def close(self) -> None:
        """Drop the connections. Calls that other threads are waiting in raise `NoPrimary`."""
        with self._lock:
            self._closed = True
        if self._driver is not None:
            self._driver.close()
        self._remember_members()

    def _run(self, operation: Operation[Any]) -> Any:
        """Run an operation until it returns, or yields something for the caller."""
        try:
            step = next(operation)
            while not isinstance(step, (bytes, Result)):
                try:
                    outcome = self._perform(step)
                except XceError as error:
                    step = operation.throw(error)
                else:
                    step = operation.send(outcome)
        except StopIteration as stop:
            return stop.value
        return step

    def _perform(self, step: object) -> object:
        if isinstance(step, Pause):
            time.sleep(step.milliseconds / 1000)
            return None
        if isinstance(step, SurveyControllers):
            return self._call_apart(self._new_survey(), step)
        thread = threading.get_ident()
        if thread in self._calling:
            # A signal handler. The call that it interrupted may be the one that polls for all.
            return self._call_apart(self._new_core(), step)
        try:
            self._calling.add(thread)
            return self._current_driver().call(step)
        finally:
            self._calling.discard(thread)

    def _call_apart(self, core: Core, body: object) -> object:
        """Make one call, on connections of its own."""
        driver = BlockingDriver(core, self._context)
        try:
            return driver.call(body)
        finally:
            driver.close()

    def _current_driver(self) -> BlockingDriver:
        with self._lock:
            if self._closed:
                raise closed_error()
            if self._driver is None or self._driver.closed:
                self._driver = BlockingDriver(self._new_core(), self._context)
            return self._driver

    def _after_fork(self) -> None:
        """The connections, the client id and whoever held the locks are all the parent's."""
        if self._driver is not None:
            self._driver.release_sockets()
        self._driver, self._lock, self._calling = None, threading.RLock(), set()


_clients: WeakSet[BlockingBase] = WeakSet()


def _after_fork() -> None:
    for client in _clients:
        client._after_fork()


os.register_at_fork(after_in_child=_after_fork)

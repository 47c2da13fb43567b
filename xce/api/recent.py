"""One answer for all who ask at about the same time."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from xce.api import limits

Value = TypeVar("Value")


class Recent(Generic[Value]):
    def __init__(self, read: Callable[[], Coroutine[Any, Any, Value]]) -> None:
        self._read = read
        self._task: asyncio.Task[Value] | None = None
        self._good_until = 0.0

    async def get(self) -> Value:
        if self._task is None or time.monotonic() >= self._good_until:
            self._good_until = float("inf")
            self._task = asyncio.create_task(self._read())
            self._task.add_done_callback(self._on_done)
        return await asyncio.shield(self._task)  # One caller may leave, and the others stay.

    def _on_done(self, task: asyncio.Task[Value]) -> None:
        has_failed = task.cancelled() or task.exception() is not None
        self._good_until = 0 if has_failed else time.monotonic() + limits.STATUS_SECONDS

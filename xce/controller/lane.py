"""A thread that runs blocking tasks in order, so that the event loop never waits for a disk."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Generic, TypeVar

from xce.model.giving_way import WAIT_FOR_THE_LOOP

TURN_SECONDS = 0.006
LONGEST_WAIT_SECONDS = 0.1

Task = TypeVar("Task")
Result = TypeVar("Result")


class Lane(Generic[Task, Result]):
    """Both callbacks run on the loop. After a failure, no further task is run."""

    def __init__(
        self,
        name: str,
        perform: Callable[[Task], Result | None],
        on_result: Callable[[Result], None],
        on_failure: Callable[[BaseException], None],
    ) -> None:
        self._tasks: SimpleQueue[Task | None] = SimpleQueue()
        self._perform, self._on_result, self._on_failure = perform, on_result, on_failure
        self._loop = asyncio.get_running_loop()
        self._is_stopping = False
        self._turn_ends = 0.0
        # A daemon, since a disk that hangs must not keep the process from ending.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, task: Task) -> None:
        self._tasks.put(task)

    def stop(self, timeout: float) -> bool:
        """Drop the tasks that wait, and return whether the one under way has ended in time."""
        self._is_stopping = True
        self._tasks.put(None)
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _wait_for_the_loop(self) -> None:
        if not self._is_stopping and time.monotonic() >= self._turn_ends:
            has_turned = threading.Event()
            self._loop.call_soon_threadsafe(has_turned.set)
            has_turned.wait(LONGEST_WAIT_SECONDS)
            self._turn_ends = time.monotonic() + TURN_SECONDS

    def _run(self) -> None:
        WAIT_FOR_THE_LOOP.set(self._wait_for_the_loop)
        try:
            while (task := self._tasks.get()) is not None and not self._is_stopping:
                if (result := self._perform(task)) is not None:
                    self._loop.call_soon_threadsafe(self._on_result, result)
                del task, result  # Either may hold a whole state.
        except BaseException as error:
            with suppress(RuntimeError):  # The loop has already closed.
                self._loop.call_soon_threadsafe(self._on_failure, error)

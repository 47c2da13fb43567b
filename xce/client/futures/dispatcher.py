"""An executor's two threads: one talks to the cluster, and one settles futures."""

import asyncio
import concurrent.futures
import concurrent.futures.thread  # Its exit hook must follow ours, since it ends name look-ups.
import contextlib
import os
import queue
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from xce.client.asynchronous import AsyncClient
from xce.client.futures.calls import Call, Calls, Chore
from xce.client.futures.future import JobFuture
from xce.client.futures.requests import Requests, log
from xce.client.futures.tracking import LABEL, Tracker
from xce.model import limits
from xce.model.jobs import JobSpec
from xce.model.text import counted
from xce.model.values import Label

UNSENT_BYTES = 64 * limits.MIB  # With more, `submit` waits.
_GATHER_SECONDS = 0.005  # Calls that come this close together share a request.

_active: set["Dispatcher"] = set()
_exiting = threading.Event()


class Dispatcher:
    def __init__(self, client: AsyncClient) -> None:
        self._client, self._process = client, os.getpid()
        self._label = os.urandom(12).hex()
        self._changed = threading.Condition()  # Guards the next six.
        self._calls: dict[str, Call] = {}
        self._new: list[Call] = []
        self._count = self._unsent_bytes = 0
        self._is_closed = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._chores: queue.SimpleQueue[Chore | None] = queue.SimpleQueue()
        self._settler = threading.Thread(target=self._settle, name="xce-settler", daemon=True)
        self._finished = threading.Event()  # A join that Ctrl-C has cut short can't be repeated.
        self._drained = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        requests = Requests(client)
        self._tracker = Tracker(requests, self._label)
        self._work = Calls(requests, self._tracker, self._chores.put, self._on_answered)

    def add(self, spec: JobSpec, classes: list[type]) -> JobFuture[Any]:
        if os.getpid() != self._process:
            raise RuntimeError("A JobExecutor does not survive a fork. Make one in this process.")
        labels = [each for each in spec.labels if each.name != LABEL] + [Label(LABEL, self._label)]
        with self._changed:
            self._changed.wait_for(lambda: self._unsent_bytes < UNSENT_BYTES or self._is_closed)
            if self._is_closed or _exiting.is_set():
                raise RuntimeError("cannot schedule new futures after shutdown")
            if self._loop is None:
                self._start()
            self._count += 1
            key = f"{self._label}-{self._count}"
            call = Call(replace(spec, key=key, labels=tuple(sorted(labels))), classes)
            call.future.add_done_callback(lambda _: self._on_done(key))
            if not self._new:
                self._tell_loop(self._gather)
            self._new.append(call)
            self._calls[key] = call
            self._unsent_bytes += call.size
        return call.future

    def close(self) -> None:
        """Take no more calls. The threads end after the last."""
        if os.getpid() == self._process:
            with self._changed:
                self._is_closed = True
                self._changed.notify_all()
            self._tell_loop(self._check_drained)

    def cancel_waiting(self) -> None:
        withdrawn: concurrent.futures.Future[list[Call]] = concurrent.futures.Future()

        async def withdraw() -> None:
            calls = self._open_calls()
            answers = await asyncio.gather(*map(self._work.withdraw, calls))
            withdrawn.set_result([call for call, yes in zip(calls, answers, strict=True) if yes])

        with self._changed:
            # While it has a call, the loop goes on.
            if not self._calls or os.getpid() != self._process:
                return
            self._tell_loop(lambda: self._begin(withdraw()))
        with contextlib.suppress(TimeoutError):  # They are cancelled once a primary is back.
            for call in withdrawn.result(self._client.timeout):
                call.future.cancel()

    def join(self) -> None:
        if threading.current_thread() is self._settler:
            raise RuntimeError("A callback can't wait for its executor. Give wait=False.")
        try:
            if self._loop and os.getpid() == self._process:
                self._finished.wait()
        except KeyboardInterrupt:
            self.abort()
            raise

    def abort(self) -> None:
        """Cancel every call, and give the cluster a while to hear of it."""
        self.close()
        if self._loop is None or os.getpid() != self._process:
            return
        _active.discard(self)  # After this, or a second Ctrl-C, the exit does not wait again.
        if count := sum(call.future.cancel() for call in self._open_calls()):
            log.warning("JobExecutor was interrupted, and cancels %s.", counted(count, "call"))
        if not self._finished.wait(self._client.timeout):
            log.warning(
                "Jobs may still run. End them with `xce kill --label %s=%s`.", LABEL, self._label
            )

    def _open_calls(self) -> list[Call]:
        with self._changed:
            return list(self._calls.values())

    def _start(self) -> None:
        self._loop = asyncio.new_event_loop()
        _active.add(self)
        self._settler.start()
        threading.Thread(
            target=self._talk, args=[self._loop], name="xce-talker", daemon=True
        ).start()

    def _tell_loop(self, callback: Callable[[], object]) -> None:
        if self._loop:
            with contextlib.suppress(RuntimeError):  # It has ended, so it has no call left.
                self._loop.call_soon_threadsafe(callback)

    def _on_done(self, key: str) -> None:
        if (call := self._calls.get(key)) and call.future.cancelled():
            call.is_unwanted = True  # At once, so that it is not sent meanwhile.
            self._tell_loop(call.abandon)

    def _settle(self) -> None:
        while chore := self._chores.get():
            try:
                chore()
            except BaseException:  # Such as a callback's `sys.exit`. Other futures still wait.
                log.exception("A future's callback failed.")
            del chore
        _active.discard(self)
        self._finished.set()

    # The rest runs on the loop's thread.

    def _talk(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(self._serve())
        finally:
            self._chores.put(None)

    async def _serve(self) -> None:
        async with self._client:
            tracking = asyncio.create_task(self._tracker.run())
            await self._drained.wait()
            tracking.cancel()

    def _gather(self) -> None:
        asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._take_new)

    def _take_new(self) -> None:
        with self._changed:
            new, self._new = self._new, []
        for call in new:
            self._begin(self._carry_out(call))

    def _begin(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._check_drained())

    async def _carry_out(self, call: Call) -> None:
        await self._work.carry_out(call)
        with self._changed:
            del self._calls[call.key]

    def _on_answered(self, call: Call) -> None:
        with self._changed:
            self._unsent_bytes -= call.size
            self._changed.notify_all()

    def _check_drained(self) -> None:
        with self._changed:
            if self._is_closed and not self._calls and not self._tasks:
                self._drained.set()


def _at_exit() -> None:
    """Wait for every call, as the standard executors do, unless Ctrl-C is what ends the program."""
    _exiting.set()
    dispatchers, is_interactive = list(_active), hasattr(sys, "ps1")
    if is_interactive or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        with contextlib.suppress(KeyboardInterrupt):
            for dispatcher in dispatchers:
                dispatcher.close()
                dispatcher.join()
    for dispatcher in list(_active):
        dispatcher.abort()


# The standard executors' own hook. By the time of `atexit`, no host's name could be looked up.
threading._register_atexit(_at_exit)  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_active.clear)

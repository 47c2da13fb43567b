"""Stays with a step as `xce launch` does, and also passes signals on to its tasks."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from xce.cli.launch import Launcher, exit_code
from xce.client.blocking import Client
from xce.client.operations import tasks
from xce.client.operations.steps import Operation
from xce.client.task_results import task_result
from xce.model import limits
from xce.model.errors import Refused
from xce.model.task_messages import TaskGroup

_PASSED_ON = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGQUIT, signal.SIGALRM)


class StepLauncher(Launcher):
    def __init__(self, client: Client, started: tasks.Launch, *, label: bool, kills: bool) -> None:
        """With `kills`, the first task that fails ends the others."""
        super().__init__(client, started, label, verbose=False)
        self._kills = kills
        self._is_ending = False
        self._owed: dict[int, set[int]] = {}  # By signal: the ranks that have yet to get it.

    def run(self, limit_s: int) -> int:
        self._events.catch(_PASSED_ON, self._send)
        if limit_s:
            self._later(limit_s, self._on_time_limit)
        return self.attend(capture=False)[1]

    def _later(self, seconds: float, event: Callable[[], None]) -> None:
        def wait() -> None:
            time.sleep(seconds)
            self._events.put(event)

        self._events.start(wait, awaited=False)

    def _on_time_limit(self) -> None:
        self._output.say("The step has reached its time limit.")
        self._end(signal.SIGTERM)

    def _on_signal(self, number: int) -> None:
        if self._is_ending or self._launch.is_over:
            super()._on_signal(number)
        self._end(number)

    def _end(self, number: int) -> None:
        if not self._is_ending:
            self._is_ending = True
            self._send(number)
            self._later(limits.KILL_GRACE_MS / 1000, partial(self._send, signal.SIGKILL))

    def _on_news(self) -> None:
        ended = (task_result(view) for view in self._launch.views if view.result)
        if self._kills and any(map(exit_code, ended)):
            self._end(signal.SIGTERM)
        self._deliver()

    def _send(self, number: int) -> None:
        self._owed[number] = set(range(len(self._launch.views)))
        self._deliver()

    def _deliver(self) -> None:
        """No request signals only some of a job's tasks, so one more task on each host does."""
        for number, ranks in self._owed.items():
            targets: dict[str, list[bytes]] = {}
            for view in self._launch.views:
                if view.rank in ranks and view.pid and view.result is None:
                    ranks.remove(view.rank)
                    targets.setdefault(view.worker, []).append(b"-%d" % view.pid)
            start = (b"/bin/sh", b"-c", b'kill -%d "$@"' % number, b"srun")
            groups = [TaskGroup(host, 1, (*start, *its)) for host, its in targets.items()]
            if groups:
                send = tasks.start(
                    self._client, ["kill"], job_id=self._launch.job_id, groups=groups, cwd="/"
                )
                self._events.start(partial(self._try, send))

    def _try(self, send: Operation[tasks.Launch]) -> None:
        with suppress(Refused):  # The job is ending, and its tasks with it.
            self._client._run(send)

"""The starts and returns that are under way, one at a time for each host.

They follow from the hosts' rows in the cluster, so a provider has nothing of its own to remember.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from xce.model import limits
from xce.model.errors import XceError
from xce.model.providers import HostPhase, ProvidedHost, Template
from xce.model.text import printable

logger = logging.getLogger("xce.provider")

AT_ONCE = 8
FIRST_PAUSE_MS = 1000  # After a failed return. It doubles with each.
LONGEST_PAUSE_MS = 300_000


class Hosts(Protocol):
    """Each may be repeated for a host, and raises `XceError` or `OSError` if it fails."""

    async def templates(self) -> tuple[Template, ...]: ...

    async def start(self, host: str, template: Template) -> None: ...

    async def give_back(self, host: str) -> None: ...


class Outcome(NamedTuple):
    host: str
    is_return: bool
    problem: str


class Errands:
    def __init__(
        self, hosts: Hosts, templates: Iterable[Template], on_done: Callable[[], None]
    ) -> None:
        self._hosts, self._on_done = hosts, on_done
        self._templates = {each.name: each for each in templates}
        self._tasks: dict[str, asyncio.Task[Outcome]] = {}  # Until the cluster has the outcome.
        self._pauses: dict[str, tuple[int, int]] = {}  # How long, and until when.

    def begin(self, hosts: Sequence[ProvidedHost], now_ms: int) -> None:
        """`hosts` must have been read after the latest `settle`. Returns go first: they cost."""
        names = {each.name for each in hosts}
        self._pauses = {name: pause for name, pause in self._pauses.items() if name in names}
        for phase in (HostPhase.UNWANTED, HostPhase.WANTED):
            for host in (each for each in hosts if each.phase is phase):
                is_due = now_ms >= self._pauses.get(host.name, (0, now_ms))[1]
                if is_due and host.name not in self._tasks and len(self._tasks) < AT_ONCE:
                    task = self._tasks[host.name] = asyncio.create_task(self._run(host))
                    task.add_done_callback(lambda _: self._on_done())

    def outcomes(self) -> list[Outcome]:
        return [task.result() for task in self._tasks.values() if task.done()]

    def settle(self, outcome: Outcome, now_ms: int) -> None:
        """The cluster has been told."""
        del self._tasks[outcome.host]
        if outcome.is_return and outcome.problem:
            earlier_ms = self._pauses.get(outcome.host, (0, 0))[0]
            pause_ms = min(2 * earlier_ms or FIRST_PAUSE_MS, LONGEST_PAUSE_MS)
            self._pauses[outcome.host] = (pause_ms, now_ms + pause_ms)

    async def finish(self, seconds: float) -> None:
        """Give up those that take longer. The next provider does them again."""
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)
        late = [self._tasks.pop(name) for name, task in list(self._tasks.items()) if task.cancel()]
        await asyncio.gather(*late, return_exceptions=True)

    async def _run(self, host: ProvidedHost) -> Outcome:
        is_return = host.phase is HostPhase.UNWANTED
        verb = "returned" if is_return else "started"
        try:
            if is_return:
                await self._hosts.give_back(host.name)
            elif template := self._templates.get(host.template):
                await self._hosts.start(host.name, template)
            else:
                raise XceError(f"there is no template {host.template} any more")
        except (XceError, OSError) as error:
            problem = printable(str(error))[: limits.REASON_CHARACTERS]
            logger.warning("host %s could not be %s: %s", host.name, verb, problem)
            return Outcome(host.name, is_return, problem)
        logger.info("host %s (%s) was %s", host.name, host.template, verb)
        return Outcome(host.name, is_return, "")

"""The executor's start and stop, and its calls to the home."""

import asyncio
import logging

from xce.bridges.chores import patiently, repeat, together, until_stopped
from xce.bridges.executor.books import Books
from xce.bridges.executor.nodes import report_of
from xce.bridges.executor.site import Site
from xce.bridges.executor.translation import Charter
from xce.bridges.presence import Presence
from xce.client.asynchronous import AsyncClient
from xce.client.base import monotonic_ms
from xce.client.lease_results import format_lease
from xce.model import limits
from xce.model.errors import XceError
from xce.model.leases import EndLeases, LeaseJobs, LeaseList, LeasesEnded, Renewal, RenewLeases
from xce.model.messages import Done
from xce.model.sessions import SessionKind, Terms
from xce.model.text import counted
from xce.model.units import format_duration
from xce.net.service_manager import ServiceManager

logger = logging.getLogger("xce.executor")

RENEW_SECONDS = 1.0
TEND_SECONDS = 0.25
LEAVE_SECONDS = 5.0


async def run_executor(home: AsyncClient, site: AsyncClient, charter: Charter) -> None:
    """Serve until SIGTERM or SIGINT. Running jobs go on for half a lease afterwards."""
    async with home, site:
        executor = Executor(home, site, charter)
        await until_stopped(executor.work(), executor.leave, LEAVE_SECONDS)


class Executor:
    def __init__(self, home: AsyncClient, site: AsyncClient, charter: Charter) -> None:
        self._charter, self._books = charter, Books(charter)
        self._home = Presence(home, Terms(SessionKind.EXECUTOR, charter.name, charter.lease_ms))
        self._guest = Presence(site, Terms(SessionKind.HOLDER, charter.mark, charter.lease_ms // 2))
        self._site = Site(self._guest, charter, self._books)
        self._home_due, self._site_due = asyncio.Event(), asyncio.Event()
        self._guest_due = asyncio.Event()
        self._has_started = False

    async def work(self) -> None:
        manager, charter = ServiceManager.from_environment(), self._charter
        with manager.serving(f"Executor {charter.name} serves the pool {charter.pool}"):
            await patiently(self._start)
            seconds = min(RENEW_SECONDS, charter.lease_ms / 10_000)
            await together(
                [
                    repeat("renew leases", self._tend_home, seconds, self._home_due),
                    repeat("lease jobs", self._await_leases, 0),
                    repeat("reach the site", self._site.keep_session, seconds, self._guest_due),
                    repeat(
                        "tend the site's jobs",
                        self._tend_site,
                        min(TEND_SECONDS, seconds / 2),
                        self._site_due,
                    ),
                ]
            )

    async def leave(self) -> None:
        """Take no more, give back what has not reached the site, and leave the rest running."""
        if not self._has_started:
            return
        await self._report(takes_more=False)
        while await self._lease():
            pass
        for holding in self._books.held.values():
            if not holding.reservation:
                self._books.give_up(holding, "it was stopped")
        await self._end_leases()
        if running := len(self._books.held):
            logger.info(
                "stopped, with %s at the site: a start within %s picks them up",
                counted(running, "job"),
                format_duration(self._guest.terms.failover_ms),
            )
            return
        await self._home.close()
        await self._guest.close()
        logger.info("stopped")

    async def _start(self) -> None:
        charter, caller = self._charter, await self._guest.client.whoami()
        if (caller.user, caller.role) == ("root", "admin") and not charter.allows_root:
            raise XceError(
                "With this token, everyone's jobs would run as root at the site. Make one there "
                "with `xce token create --user NAME`, or else pass --allow-root."
            )
        await self._site.survey()
        await self._home.open()
        while await self._lease():
            pass
        await self._site.find_jobs(caller.user)
        self._has_started = True
        logger.info(
            "executor %s offers %s to the pool %s, runs jobs as %s, and has picked up %s",
            charter.name,
            counted(len(self._site.nodes), "node"),
            charter.pool,
            caller.user,
            counted(len(self._books.to_watch()), "job"),
        )
        if len(self._site.nodes) > limits.NODES:
            logger.warning("only the first %d are used: split them by --site-pool", limits.NODES)

    async def _tend_home(self) -> None:
        if not self._home.is_open:
            await self._home.open()
        held, sent_ms = tuple(self._books.held), monotonic_ms()
        renewal = await self._home.heartbeat(RenewLeases(self._home.session, held), Renewal)
        self._books.on_renewed(held, renewal, sent_ms)
        self._site_due.set()
        if not self._guest.is_open:
            self._guest_due.set()
        await self._end_leases()
        await self._report(takes_more=self._site.takes_more and not self._is_full())

    async def _tend_site(self) -> None:
        if await self._site.tend():
            self._home_due.set()

    async def _await_leases(self) -> None:
        if not self._home.is_open or self._is_full():
            await asyncio.sleep(TEND_SECONDS)
        elif await self._lease(limits.LONG_POLL_MS):
            self._home_due.set()

    def _is_full(self) -> bool:
        return len(self._books.held) + limits.LEASES_PER_REQUEST > limits.LEASES

    async def _lease(self, wait_ms: int = 0) -> bool:
        request = LeaseJobs(self._home.session, tuple(self._books.held), wait_ms)
        leases = (await self._home.ask(request, LeaseList)).leases
        self._books.take(leases)
        return bool(leases) and not self._is_full()

    async def _end_leases(self) -> None:
        ends, size = self._books.ends(), limits.LEASES_PER_REQUEST
        for batch in (tuple(ends[start : start + size]) for start in range(0, len(ends), size)):
            ended = await self._home.ask(EndLeases(self._home.session, batch), LeasesEnded)
            for end in batch:
                del self._books.held[end.attempt]
                how = f"returned: {end.detail}" if end.is_returned else f"exit code {end.exit_code}"
                fenced = ", but it was fenced" * (end.attempt in ended.fenced)
                logger.info("lease %s has ended (%s)%s", format_lease(end.attempt), how, fenced)

    async def _report(self, *, takes_more: bool) -> None:
        held = [(each, each.lease) for each in self._books.held.values() if each.lease]
        report = report_of(
            self._charter,
            self._home.session,
            self._site.nodes,
            (lease for _, lease in held),
            (lease for each, lease in held if each.is_renewed and not each.is_counted),
            takes_more=takes_more,
        )
        await self._home.ask(report, Done)

"""A provider's start and stop, and its calls to the cluster."""

import asyncio
import logging

from msgspec.structs import replace

from xce.bridges.chores import patiently, repeat, together, until_stopped
from xce.bridges.presence import Presence
from xce.bridges.provider.errands import Errands, Hosts
from xce.client.asynchronous import AsyncClient
from xce.client.base import monotonic_ms
from xce.model import limits
from xce.model.messages import Done
from xce.model.providers import DescribeSupply, ListProviders, ProviderPage, ReportHost, Supply
from xce.model.session_checks import check_supply
from xce.model.sessions import SessionKind, Terms
from xce.model.text import counted
from xce.net.service_manager import ServiceManager

logger = logging.getLogger("xce.provider")

FAILOVER_MS = 60_000
TEND_SECONDS = 1.0
FINISH_SECONDS = 10.0
LEAVE_SECONDS = FINISH_SECONDS + 5


async def run_provider(client: AsyncClient, name: str, hosts: Hosts, bounds: Supply) -> None:
    """Serve until SIGTERM or SIGINT. Its hosts stay. `bounds` has all but the templates."""
    async with client:
        provider = Provider(client, name, hosts, bounds)
        await until_stopped(provider.work(), provider.leave, LEAVE_SECONDS)


class Provider:
    def __init__(self, client: AsyncClient, name: str, hosts: Hosts, bounds: Supply) -> None:
        self._presence = Presence(client, Terms(SessionKind.PROVIDER, name, FAILOVER_MS))
        self._name, self._hosts, self._supply = name, hosts, bounds
        self._due = asyncio.Event()
        self._errands = Errands(hosts, (), self._due.set)
        self._is_described = False

    async def work(self) -> None:
        manager, templates = ServiceManager.from_environment(), await self._hosts.templates()
        self._supply = supply = replace(self._supply, templates=templates)
        check_supply(supply)
        self._errands = Errands(self._hosts, templates, self._due.set)
        with manager.serving(f"Provider {self._name}"):
            await patiently(self._register)
            logger.info(
                "provider %s offers %d to %s, of: %s",
                self._name,
                supply.minimum,
                counted(supply.maximum, "host"),
                ", ".join(each.name for each in templates),
            )
            await together(
                [
                    repeat("reach the cluster", self._listen, 0),
                    repeat("tend the hosts", self._tend, TEND_SECONDS, self._due),
                ]
            )

    async def leave(self) -> None:
        await self._errands.finish(FINISH_SECONDS)
        await self._report()
        await self._presence.close()
        logger.info("stopped; its hosts stay until a provider of this name returns them")

    async def _register(self) -> None:
        if not self._presence.is_open:
            self._is_described = False
            await self._presence.open()
        if not self._is_described:
            await self._presence.ask(DescribeSupply(self._presence.session, self._supply), Done)
            self._is_described = True

    async def _listen(self) -> None:
        await self._register()
        if await self._presence.poll(limits.LONG_POLL_MS):
            self._due.set()

    async def _tend(self) -> None:
        if not self._presence.is_open:
            return
        await self._report()
        page = await self._presence.ask(ListProviders(self._name), ProviderPage)
        # One that has been displaced must learn so before it runs a script beside its successor.
        await self._presence.poll()
        self._errands.begin([e for view in page.providers for e in view.hosts], monotonic_ms())

    async def _report(self) -> None:
        for outcome in self._errands.outcomes():
            await self._presence.ask(ReportHost(self._presence.session, *outcome), Done)
            self._errands.settle(outcome, monotonic_ms())

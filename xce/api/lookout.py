"""The one use of the server's own token: to learn whether a primary is within reach."""

import asyncio
import logging
from dataclasses import replace

from xce.api import limits
from xce.api.callers_client import CallersClient
from xce.api.recent import Recent
from xce.client.address_book import AddressBook
from xce.client.asynchronous import AsyncClient
from xce.model.errors import NoPrimary, XceError
from xce.model.messages import ControllerStatus, Probe
from xce.model.views import ControllerRole
from xce.net.settings import ConnectionSettings

logger = logging.getLogger(__name__)

_SEARCH_MS = 2000


class Lookout:
    def __init__(self, settings: ConnectionSettings) -> None:
        self._settings, self._address_book = settings, AddressBook(settings)
        self._client = self.client_for(settings.token, _SEARCH_MS)
        self._recent = Recent(self._probe)
        self._complaint = ""

    def client_for(self, token: str, timeout_ms: int) -> AsyncClient:
        """It also knows the controllers that have joined since api.toml was written."""
        settings = replace(self._settings, token=token)
        return CallersClient._from_settings(settings, timeout_ms, self._address_book)

    async def has_primary(self) -> bool:
        try:
            return await asyncio.wait_for(self._recent.get(), limits.PROBE_SECONDS)
        except TimeoutError:
            return False

    async def close(self) -> None:
        await self._client.close()

    async def _probe(self) -> bool:
        try:
            if await self._still_leads():
                return True
            # No controller refuses a probe, so a client would never look for the next primary.
            await self._client.close()
            self._client = self.client_for(self._settings.token, _SEARCH_MS)
            return await self._still_leads()
        except NoPrimary:
            return False
        except XceError as error:
            if str(error) != self._complaint:
                logger.error("the cluster refuses api.toml, so /health/primary fails: %s", error)
            self._complaint = str(error)
            return False

    async def _still_leads(self) -> bool:
        status = await self._client._call(Probe())
        self._complaint = ""
        if not isinstance(status, ControllerStatus) or status.role != ControllerRole.PRIMARY:
            return False
        self._address_book.remember(tuple(member.address for member in status.members))
        return not status.fenced

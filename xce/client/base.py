"""What the two clients share: their settings, and the cores that they drive."""

import os
import time
from collections.abc import Sequence
from typing import Self

from msgspec.structs import replace

from xce.client.address_book import AddressBook
from xce.client.core.machine import ClientCore
from xce.client.core.survey import SURVEY_MS, Survey
from xce.client.login_renewal import Renewal
from xce.client.timeouts import Duration, default_timeout_ms, parse_timeout
from xce.model.errors import XceError
from xce.model.messages import Credentials
from xce.net.client_search import find_client_settings
from xce.net.settings import ConnectionSettings
from xce.net.tls import client_context


def monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def _random_bits(count: int) -> int:
    # From the kernel, so that neither `random.seed` nor a fork can repeat a client's id.
    return int.from_bytes(os.urandom(8)) >> (64 - count)


def closed_error() -> XceError:
    return XceError("This client is closed. Make a new one.")


class BaseClient:
    def __init__(
        self, config: str | os.PathLike[str] | None = None, *, timeout: Duration | None = None
    ) -> None:
        """Read the settings. Connections are opened when they are first needed.

        `config` is a client.toml; without it, the usual places are searched. `timeout` is how long
        a call looks for a primary, in seconds or as text: by default $XCE_TIMEOUT, or 10 s.
        """
        timeout_ms = default_timeout_ms() if timeout is None else parse_timeout(timeout)
        settings = find_client_settings(config)
        self._set_up(settings, timeout_ms, AddressBook(settings))

    @classmethod
    def _from_settings(
        cls, settings: ConnectionSettings, timeout_ms: int, book: AddressBook | None = None
    ) -> Self:
        client = cls.__new__(cls)
        client._set_up(settings, timeout_ms, book or AddressBook(settings))
        return client

    def _set_up(self, settings: ConnectionSettings, timeout_ms: int, book: AddressBook) -> None:
        self._settings, self._timeout_ms, self._address_book = settings, timeout_ms, book
        self._credentials = Credentials(os.uname().nodename, settings.token, settings.cluster_id)
        self._renew = Renewal(settings) if settings.is_login else None
        self._context = client_context(settings.ca)
        self._closed = False
        self._core: ClientCore | None = None

    @property
    def timeout(self) -> float:
        """How many seconds a call looks for a primary."""
        return self._timeout_ms / 1000

    def _known_addresses(self) -> Sequence[str]:
        return self._address_book.addresses if self._core is None else self._core.addresses

    def _remember_members(self) -> None:
        if self._core is not None:
            self._address_book.remember(self._core.members)

    def _new_core(self) -> ClientCore:
        """Start with no connections, under a new client id."""
        addresses = self._known_addresses()
        self._core = ClientCore(
            addresses, self._credentials, self._timeout_ms, _random_bits, self._renew
        )
        return self._core

    def _new_survey(self) -> Survey:
        if self._closed:
            raise closed_error()
        credentials = self._credentials
        if self._renew:
            credentials = replace(credentials, token=self._renew())
        return Survey(self._known_addresses(), credentials, min(SURVEY_MS, self._timeout_ms))

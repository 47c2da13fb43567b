"""Controllers that a client has learned of, kept for this user's next one.

A command lives for a moment, so without this it would know only the addresses in client.toml,
which may all have left the cluster.
"""

import os
import zlib
from contextlib import suppress

from xce.client.core.peers import LEARNED_ADDRESSES
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput
from xce.net.local_paths import state_directory
from xce.net.settings import ConnectionSettings
from xce.net.text_files import replace_file

_LARGEST_FILE = 16 * 1024


class AddressBook:
    """Only ever a hint: TLS decides whether an address is this cluster's."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self._configured = settings.controllers
        name = f"{zlib.crc32(settings.ca.encode()):08x}"
        self._path = os.path.join(state_directory(), "controllers", name)
        self._learned: list[str] = []
        with suppress(OSError, UnicodeError, InvalidInput), open(self._path) as file:
            for address in file.read(_LARGEST_FILE).split()[:LEARNED_ADDRESSES]:
                split_address(address)
                self._learned.append(address)

    @property
    def addresses(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self._configured, *self._learned)))

    def remember(self, members: tuple[str, ...]) -> None:
        learned = [address for address in members if address not in self._configured]
        if members and learned != self._learned:
            self._learned = learned
            with suppress(OSError):
                os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
                replace_file(self._path, "".join(f"{each}\n" for each in learned).encode())

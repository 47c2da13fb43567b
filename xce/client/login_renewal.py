"""Keeps a logged-in user's ticket fresh, for a client that outlives it."""

import time
from contextlib import suppress

from xce.model.errors import InvalidInput
from xce.net.login import log_in
from xce.net.settings import ConnectionSettings

FRESH_SECONDS = 30


class Renewal:
    def __init__(self, settings: ConnectionSettings) -> None:
        self._cluster_id, self._ticket = settings.cluster_id, settings.token
        self._asked_at = time.time()  # The controllers judge a ticket by the wall clock too.

    def __call__(self) -> str:
        """If the worker is away just now, the last ticket may still do."""
        if abs(time.time() - self._asked_at) > FRESH_SECONDS:
            with suppress(InvalidInput):
                if greeting := log_in(self._cluster_id):
                    self._ticket, self._asked_at = greeting.ticket, time.time()
        return self._ticket

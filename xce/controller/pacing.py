"""Shares the loop's time and the process's buffers among those who are connected.

The core limits what has been asked. This limits what comes before: reading and decoding.
"""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field

from xce.model import limits
from xce.net.connection import Connection

SLICE_SECONDS = 0.002  # Of one account, in one turn of the loop.
SHARE = 0.2  # Of the loop's time, for one user while another is active.
ACTIVE_SECONDS = 2.0
NOTABLE_BYTES = 16 * limits.KIB


@dataclass(eq=False, slots=True)
class _Account:
    name: str
    is_person: bool
    connections: int = 0
    spent: float = 0.0
    spent_at: float = 0.0
    is_resting: bool = False
    paused: OrderedDict[Connection, None] = field(default_factory=OrderedDict)
    buffered: dict[Connection, int] = field(default_factory=dict)
    buffered_bytes: int = 0


class Pacer:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._accounts: dict[str, _Account] = {}
        self._account_of: dict[Connection, _Account] = {}
        self._began = 0.0
        self._latest: list[_Account] = []  # The last two people who were active.
        self._buffered_bytes = 0

    def assign(self, connection: Connection, name: str, *, is_person: bool = False) -> None:
        self.release(connection)
        account = self._accounts.setdefault(name, _Account(name, is_person))
        account.connections += 1
        self._account_of[connection] = account

    def release(self, connection: Connection) -> None:
        """From now on, nothing holds it back."""
        if account := self._account_of.pop(connection, None):
            self._note_buffered(account, connection, 0)
            if account.paused.pop(connection, True) is None:
                self._loop.call_soon(connection.resume)
            account.connections -= 1
            if not account.connections:
                del self._accounts[account.name]

    def may_read(self, connection: Connection) -> bool:
        """If so, `on_handled` follows the frame. If not, the connection will be resumed."""
        account = self._account_of.get(connection)
        if account and account.is_resting:
            account.paused[connection] = None
            return False
        self._began = time.thread_time() if account else 0.0
        return True

    def on_handled(self, connection: Connection) -> None:
        if (account := self._account_of.get(connection)) is None:
            return
        now, latest = time.monotonic(), self._latest
        left = max(0.0, account.spent - (now - account.spent_at) * SHARE)
        account.spent, account.spent_at = left + time.thread_time() - self._began, now
        if account.is_person and account not in latest[-1:]:
            latest[:] = (*latest[-1:], account)
        if account.spent >= SLICE_SECONDS and not account.is_resting:
            account.is_resting = True
            has_rival = account.is_person and any(
                each is not account and each.spent_at > now - ACTIVE_SECONDS for each in latest
            )
            self._loop.call_later(account.spent / SHARE if has_rival else 0, self._wake, account)

    def check_buffers(self, connection: Connection) -> None:
        """Past a limit, whoever holds the most loses their fullest connection."""
        size = connection.unsent_bytes + connection.unread_bytes
        account = self._account_of.get(connection)
        if account is None or (size < NOTABLE_BYTES and connection not in account.buffered):
            return
        self._note_buffered(account, connection, size)
        if self._buffered_bytes > limits.BUFFERED_BYTES:
            account = max(self._accounts.values(), key=lambda each: each.buffered_bytes)
        elif account.buffered_bytes <= limits.BUFFERED_BYTES_PER_USER:
            return
        noted_bytes = account.buffered_bytes
        for each in list(account.buffered):  # What was unsent may have gone out since.
            self._note_buffered(account, each, each.unsent_bytes + each.unread_bytes)
        if account.buffered_bytes > noted_bytes * 3 // 4:
            fullest = max(account.buffered, key=account.buffered.__getitem__)
            self._note_buffered(account, fullest, 0)
            fullest.is_at_fault = True
            fullest.abort(f"{account.name} left too much unread or half sent")

    def _note_buffered(self, account: _Account, connection: Connection, size: int) -> None:
        size = size if size >= NOTABLE_BYTES and not connection.closed else 0
        growth = size - account.buffered.pop(connection, 0)
        if size:
            account.buffered[connection] = size
        account.buffered_bytes += growth
        self._buffered_bytes += growth

    def _wake(self, account: _Account) -> None:
        account.is_resting, account.spent = False, 0.0
        while account.paused and not account.is_resting:
            account.paused.popitem(last=False)[0].resume()

"""A client of the cluster for each caller's token, kept while it is in use."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from enum import Enum

from xce.api import limits
from xce.api.problems import too_many
from xce.api.recent import Recent
from xce.api.trials import Trials
from xce.client.asynchronous import AsyncClient
from xce.model.errors import NoPrimary, Refused
from xce.model.tokens import hash_token


class Load(Enum):
    """What is counted, with the most for one token and for all."""

    REQUEST = ("requests", limits.REQUESTS_PER_TOKEN, limits.CONNECTIONS)
    STREAM = ("streams and waits", limits.STREAMS_PER_TOKEN, limits.STREAMS)
    LARGE = ("large requests", limits.LARGE_REQUESTS_PER_TOKEN, limits.LARGE_REQUESTS)
    KEYED = ("changes with a key", limits.KEYED_REQUESTS_PER_TOKEN, limits.KEYED_REQUESTS)


class Session:
    def __init__(self, digest: str, client: AsyncClient, everyones: Counter[Load]) -> None:
        self.digest, self.client = digest, client
        # Not shared between tokens: a survey checks its token, and has warnings for its role.
        self.status = Recent(client.status)
        self.used_at = time.monotonic()
        self._own: Counter[Load] = Counter()
        self._everyones = everyones

    @property
    def is_idle(self) -> bool:
        return not self._own[Load.REQUEST]

    @contextmanager
    def carrying(self, load: Load) -> Iterator[None]:
        what, own_most, most = load.value
        if self._own[load] >= own_most:
            raise too_many(f"This token has {own_most} {what} open here, which is the most")
        if self._everyones[load] >= most:
            raise too_many(f"This server has {most} {what} open, which is the most")
        self._count(load, 1)
        try:
            yield
        finally:
            self._count(load, -1)

    def _count(self, load: Load, change: int) -> None:
        self._own[load] += change
        self._everyones[load] += change
        self.used_at = time.monotonic()


class Sessions:
    """Only a token that the cluster has accepted gets one."""

    def __init__(self, client_for: Callable[[str, int], AsyncClient], timeout_ms: int) -> None:
        self._client_for, self._timeout_ms = client_for, timeout_ms
        self._sessions: dict[str, Session] = {}
        self._dismissed: list[Session] = []  # To be closed, once their requests have ended.
        self._loads: Counter[Load] = Counter()
        self._trials = Trials()
        self._turns = asyncio.Semaphore(limits.TRIALS_AT_ONCE)

    @asynccontextmanager
    async def using(self, token: str, address: str) -> AsyncIterator[Session]:
        digest = hash_token(token)
        if digest not in self._sessions and not self._trials.is_good(digest):
            await self._prove(token, digest, address)
        evicted = None
        if digest not in self._sessions:
            evicted = self._make_room()
            self._sessions[digest] = Session(digest, self._new_client(token), self._loads)
        session = self._sessions[digest]
        with session.carrying(Load.REQUEST):
            if evicted:
                await evicted.client.close()
            yield session

    def dismiss(self, session: Session, address: str, refusal: Refused) -> None:
        """Its token has been revoked, or has expired."""
        if self._sessions.get(session.digest) is session:
            self._dismissed.append(self._sessions.pop(session.digest))
            self._trials.failed(session.digest, address, refusal, time.monotonic())

    async def close_idle(self, seconds: float = limits.SESSION_IDLE_SECONDS) -> None:
        latest = time.monotonic() - seconds
        closing = [each for each in self._dismissed if each.is_idle]
        self._dismissed = [each for each in self._dismissed if not each.is_idle]
        for digest, session in list(self._sessions.items()):
            if session.is_idle and session.used_at <= latest:
                closing.append(self._sessions.pop(digest))
        for session in closing:
            await session.client.close()

    def _new_client(self, token: str) -> AsyncClient:
        return self._client_for(token, self._timeout_ms)

    def _make_room(self) -> Session | None:
        if len(self._sessions) < limits.SESSIONS:
            return None
        if not (idle := [each for each in self._sessions.values() if each.is_idle]):
            raise too_many(f"This server is serving {limits.SESSIONS} tokens, which is the most")
        return self._sessions.pop(min(idle, key=lambda each: each.used_at).digest)

    async def _prove(self, token: str, digest: str, address: str) -> None:
        self._trials.check(digest, address, time.monotonic())
        try:
            await asyncio.wait_for(self._turns.acquire(), self._timeout_ms / 1000)
        except TimeoutError:
            raise NoPrimary(
                "No controller has checked this token in time. See `xce ctrlstatus`."
            ) from None
        try:
            if not self._trials.is_good(digest):
                self._trials.check(digest, address, time.monotonic())
                await self._ask_cluster(token, digest, address)
        finally:
            self._turns.release()

    async def _ask_cluster(self, token: str, digest: str, address: str) -> None:
        try:
            async with self._new_client(token) as client:
                await client.whoami()
        except Refused as refusal:
            self._trials.failed(digest, address, refusal, time.monotonic())
            raise
        self._trials.passed(digest)

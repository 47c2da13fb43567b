"""Which connections are let in, for how long, and how much each user may ask at once."""

from collections import OrderedDict

from sortedcontainers import SortedList

from xce.controller.core.callers import Account, Call, Caller
from xce.controller.core.credentials import Proof
from xce.controller.core.effects import Admit, Close, Effect
from xce.model import limits
from xce.model.config import UserSettings
from xce.model.errors import Refusal, Status
from xce.model.identity import Role
from xce.model.messages import Credentials, Frame
from xce.raft.timing import NEVER
from xce.state.token_table import TokenTable

BURST_SECONDS = 4


class Admission:
    def __init__(self, effects: list[Effect]) -> None:
        self.callers: dict[int, Caller] = {}
        self._effects = effects
        self._people: dict[str, Account] = {}
        self._idle: OrderedDict[str, Account] = OrderedDict()  # Those with no connection.
        self._expiries: SortedList[tuple[int, int]] = SortedList()
        self._revocations: tuple[TokenTable | None, int] = (None, 0)

    def admit(
        self,
        connection: int,
        credentials: Credentials,
        proof: Proof,
        settings: UserSettings,
        now: int,
    ) -> Caller | Refusal:
        identity = proof.identity
        is_daemon = identity.role in (Role.WORKER, Role.API)
        most = limits.WORKER_CONNECTIONS if is_daemon else limits.CONNECTIONS
        if len(self.callers) >= most and identity.role is not Role.ADMIN:
            return _busy(f"this controller has {most} connections, which is its limit")
        self._forget_idle(now)
        if is_daemon:
            account = Account(f"{identity.role.name.lower()} {connection}", is_person=False)
        else:
            # By role too, so that root on some host can't use up an admin's share.
            name = f"{identity.role.name.lower()} {identity.user}"
            account = self._people.setdefault(name, Account(name, is_person=True))
            self._idle.pop(name, None)
        if account.connections >= settings.max_connections:
            return _busy(
                f"{identity.user} has {account.connections} connections to this controller, "
                "which is the limit (`max_connections`)"
            )
        account.connections += 1
        self._effects.append(Admit(connection, account.name, account.is_person))
        if proof.expires_ms:
            self._expiries.add((proof.expires_ms, connection))
        caller = self.callers[connection] = Caller(
            connection,
            credentials.name,
            *proof,
            account,
            self._effects,
            takes_notices=bool(credentials.cluster_id),
        )
        return caller

    def remove(self, connection: int) -> Caller | None:
        if caller := self.callers.pop(connection, None):
            caller.is_open, account = False, caller.account
            self._expiries.discard((caller.expires_ms, connection))
            account.open_weight -= caller.open_weight
            account.connections -= 1
            if account.is_person and not account.connections:
                self._idle[account.name] = account
        return caller

    def _forget_idle(self, now: int) -> None:
        """Not before its rate has recovered, or dialling again would reset that."""
        while self._idle and next(iter(self._idle.values())).paid_until_us <= _rested_us(now):
            del self._people[self._idle.popitem(last=False)[0]]

    def close_revoked(self, tokens: TokenTable) -> None:
        """Call it before anything is answered from a state that has changed."""
        if self._revocations != (tokens, tokens.revocations):
            self._revocations = (tokens, tokens.revocations)
            for caller in self.callers.values():
                if tokens.is_revoked(caller.identity.token):
                    self._close(caller)

    def close_expired(self, now: int, wall_ms: int) -> int:
        """Return when to call it next."""
        while self._expiries and self._expiries[0][0] <= wall_ms:
            self._close(self.callers[self._expiries.pop(0)[1]])
        return now + self._expiries[0][0] - wall_ms if self._expiries else NEVER

    def _close(self, caller: Caller) -> None:
        """The client dials again, and then learns why, or shows a new ticket."""
        if caller.is_open:
            caller.is_open = False
            self._effects.append(Close(caller.connection))


def open_call(caller: Caller, frame: Frame, size: int) -> Call:
    weight = 1 + size // limits.BYTES_PER_WEIGHT + len(getattr(frame.body, "job_ids", ()))
    caller.open_calls += 1
    caller.open_weight += weight
    caller.account.open_weight += weight
    return Call(caller, frame.seq, frame.opcode, weight)


def check_load(caller: Caller, settings: UserSettings, now: int) -> Refusal | None:
    account, user = caller.account, caller.identity.user
    if caller.open_calls > limits.OPEN_REQUESTS_PER_CONNECTION:
        return Refusal(Status.OVERLOADED, "this connection has too many open requests")
    if account.open_weight > limits.OPEN_WEIGHT_PER_USER:
        return _busy(f"{user} has too many open requests")
    if not account.is_person:
        return None
    paid_until_us = max(account.paid_until_us, _rested_us(now))
    paid_until_us += 1_000_000 // settings.requests_per_second
    if paid_until_us > now * 1000:
        return _busy(
            f"{user} sends more than {settings.requests_per_second} requests a second, "
            "which is the limit (`requests_per_second`)"
        )
    account.paid_until_us = paid_until_us
    return None


def _rested_us(now: int) -> int:
    return (now - BURST_SECONDS * 1000) * 1000


def _busy(problem: str) -> Refusal:
    return Refusal(Status.OVERLOADED, f"{problem}: try again shortly")

"""Clients' and workers' connections, and what each has asked that is still unanswered."""

from dataclasses import dataclass
from typing import NamedTuple

from xce.controller.core.effects import Close, Effect, Send
from xce.model.identity import Identity, Role
from xce.model.messages import Frame, Reply
from xce.model.tokens import Token


@dataclass(eq=False, slots=True)
class Account:
    """What takes turns and has limits: a user with all their connections, or one worker."""

    name: str
    is_person: bool
    connections: int = 0
    open_weight: int = 0
    paid_until_us: int = -(2**62)  # Each request moves it on, by its share of a second.


@dataclass(eq=False, slots=True)
class Caller:
    connection: int
    name: str  # As the caller gave it. Only a worker's means anything.
    identity: Identity
    token: Token  # For a logged-in user, the host's.
    expires_ms: int  # By the wall clock. Zero means never.
    account: Account
    effects: list[Effect]
    # Only one that named its cluster's id knows more than the base protocol.
    takes_notices: bool = False
    open_calls: int = 0
    open_weight: int = 0
    is_open: bool = True


class Call(NamedTuple):
    """A request that has yet to be answered, exactly once."""

    caller: Caller
    seq: int
    opcode: int
    weight: int

    def answer(self, body: object) -> None:
        caller = self.caller
        caller.open_calls -= 1
        if caller.is_open:
            caller.open_weight -= self.weight
            caller.account.open_weight -= self.weight
            caller.effects.append(Send(caller.connection, Reply(self.seq, body, self.opcode)))


class StrangersCall(Call):
    """The first frame of a connection that will not be let in. Its answer ends the connection."""

    @classmethod
    def of(cls, connection: int, frame: Frame, effects: list[Effect]) -> "StrangersCall":
        nobody, account = Identity("", Role.HOST), Account("strangers", is_person=False)
        caller = Caller(connection, "", nobody, Token("", "", Role.HOST), 0, account, effects)
        return cls(caller, frame.seq, frame.opcode, 1)

    def answer(self, body: object) -> None:
        super().answer(body)
        self.caller.effects.append(Close(self.caller.connection))

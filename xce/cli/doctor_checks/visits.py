"""Asking every controller about itself, with whatever proof a role file holds.

A client's survey would give up at the first refusal, and keeps only the words of an error. Here
each is the very thing to explain.
"""

import asyncio
import os
import ssl
import time
from collections.abc import Iterable
from dataclasses import dataclass

from xce.cli.doctor_checks.role_file import RoleFile
from xce.cli.init import current_user
from xce.client.core.peers import LEARNED_ADDRESSES
from xce.model.errors import Refusal
from xce.model.messages import ControllerStatus, Credentials, PeerHello, Probe, Request
from xce.model.monitor_messages import ReadVitals, Vitals
from xce.model.tickets import Signer
from xce.model.version import STATE_VERSION
from xce.net.connection import dial
from xce.net.tls import certified_name, client_context, controller_contexts
from xce.raft.membership import UNKNOWN_INCARNATION

VISIT_SECONDS = 3.0


@dataclass
class Visit:
    address: str
    name: str = ""  # By its certificate, or else as the members or the founders list it.
    is_certified: bool = False  # Its certificate is this cluster's.
    error: OSError | None = None
    refusal: Refusal | None = None
    status: ControllerStatus | None = None
    vitals: Vitals | None = None
    skew_ms: int = 0  # How far its clock is ahead of this host's,
    doubt_ms: int = 0  # give or take this.

    @property
    def subject(self) -> str:
        return self.name or self.address


@dataclass(frozen=True)
class Visitor:
    context: ssl.SSLContext
    greeting: Request
    seconds: float  # For the handshake, and for each answer.

    def visit_all(self, addresses: Iterable[str]) -> list[Visit]:
        """Those addresses, and then the other members that they name."""
        return asyncio.run(self._visit_all(list(addresses)))

    async def _visit_all(self, addresses: list[str]) -> list[Visit]:
        visits = list(await asyncio.gather(*map(self._visit, addresses)))
        names = {
            member.address: member.name
            for each in visits
            if each.status
            for member in each.status.members
        }
        seen = {each.name for each in visits}
        others = [
            each for each, name in names.items() if each not in addresses and name not in seen
        ]
        visits += await asyncio.gather(*map(self._visit, others[:LEARNED_ADDRESSES]))
        for each in visits:
            each.name = each.name or names.get(each.address, "")
        return visits

    async def _visit(self, address: str) -> Visit:
        visit = Visit(address)
        answers: asyncio.Queue[object] = asyncio.Queue()

        async def ask(request: Request) -> object:
            connection.send(request)
            answer = await asyncio.wait_for(answers.get(), self.seconds)
            if isinstance(answer, OSError):
                raise answer
            return answer

        try:
            connection = await dial(
                address,
                self.context,
                lambda _, frame: (
                    None if isinstance(frame, Request) else answers.put_nowait(frame.body)
                ),
                lambda _, reason: answers.put_nowait(ConnectionResetError(reason)),
                timeout=self.seconds,
            )
        except OSError as error:
            visit.error = error
            return visit
        visit.is_certified, visit.name = True, certified_name(connection.peer_certificate) or ""
        try:
            asked_ms = wall_ms()
            answer = await ask(self.greeting)
            visit.doubt_ms = (wall_ms() - asked_ms + 1) // 2
            if isinstance(answer, Refusal):
                visit.refusal = answer
            elif isinstance(answer, ControllerStatus):
                visit.status, visit.skew_ms = answer, answer.time_ms - asked_ms - visit.doubt_ms
                if isinstance(self.greeting.body, Probe):
                    vitals = await ask(Request(2, ReadVitals()))  # Only people may.
                    visit.vitals = vitals if isinstance(vitals, Vitals) else None
            else:
                raise OSError("it did not answer as a controller does")
        except OSError as error:
            visit.error = None if visit.status else error
        finally:
            connection.abort()
        return visit


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def ticket_of(file: RoleFile) -> str:
    """What this host would give the caller, if the file lets it vouch."""
    host_token = file.cluster.host_token
    return host_token and Signer(host_token).sign(current_user(), wall_ms())


def visitor_with_token(file: RoleFile, token: str, name: str | None, seconds: float) -> Visitor:
    credentials = Credentials(name or os.uname().nodename, token, file.cluster.cluster_id)
    return Visitor(client_context(file.cluster.ca), Request(1, Probe(), credentials), seconds)


def visitor_as_controller(file: RoleFile, seconds: float) -> Visitor:
    """A hello with no address is answered with the status, and leaves no trace."""
    assert file.controller
    name, address = next(iter(file.controller.controllers.items()))
    hello = PeerHello(name, UNKNOWN_INCARNATION, "", STATE_VERSION)
    greeting = Request(0, hello, Credentials(name, "", file.cluster.cluster_id))
    return Visitor(controller_contexts(file.controller, name, address)[1], greeting, seconds)


def answered(visits: Iterable[Visit]) -> list[tuple[Visit, ControllerStatus]]:
    """One for each controller, at however many addresses it was found."""
    return list({each.name: (each, each.status) for each in visits if each.status}.values())

"""Asks every controller for its status at once. It needs no primary, and never retries."""

from collections.abc import Iterable

from msgspec.structs import replace

from xce.client.core.effects import Close, Complete, Dial, Effect, Send
from xce.client.core.peers import NO_ANSWER, Peers, check_answer, wrong_cluster
from xce.model.errors import Refusal, Refused, Status
from xce.model.messages import ControllerStatus, Credentials, Frame, Probe, Reply, Request
from xce.model.record import Record

SURVEY_MS = 900
_CALL = 1


class Sighting(Record):
    """What one address did."""

    address: str
    status: ControllerStatus | None = None
    error: str = ""
    foreign: bool = False
    midpoint_ms: int = 0  # Halfway from the probe to its answer, to compare clocks by.
    answer: object = None  # To the survey's request, if it has one.


class Survey:
    """An `effects.Core` for one call, whose result is a list of `Sighting`."""

    def __init__(self, addresses: Iterable[str], credentials: Credentials, limit_ms: int) -> None:
        self._peers = Peers(addresses)
        self._credentials = credentials
        self._limit_ms = limit_ms
        self._outbox: list[Effect] = []
        self._sightings: list[Sighting] = []  # A link's id is its place here.
        self._asked_ms: dict[int, int] = {}  # For the links that have yet to answer.
        self._request: object = None
        self._deadline_ms: int | None = None
        self._rejection: Refused | None = None

    def begin(self, body: object, now_ms: int) -> int:
        self._deadline_ms = now_ms + self._limit_ms
        self._request = getattr(body, "request", None)
        for peer in self._peers:
            self._dial(peer.address, now_ms)
        return _CALL

    def _dial(self, address: str, now_ms: int) -> None:
        link_id = len(self._sightings)
        self._sightings.append(Sighting(address, error=NO_ANSWER))
        self._asked_ms[link_id] = now_ms
        self._outbox.append(Dial(link_id, address))

    def cancel(self, call_id: int) -> None:
        self._outbox.extend(map(Close, self._asked_ms))
        self._asked_ms.clear()
        self._deadline_ms = None

    def on_connected(self, link_id: int, now_ms: int) -> None:
        if link_id in self._asked_ms:
            self._asked_ms[link_id] = now_ms
            self._outbox.append(Send(link_id, Request(1, Probe(), self._credentials)))

    def on_closed(self, link_id: int, reason: str, now_ms: int, foreign: bool = False) -> None:
        if self._asked_ms.pop(link_id, None) is not None and not self._sightings[link_id].status:
            address = self._sightings[link_id].address
            self._sightings[link_id] = Sighting(address, error=reason, foreign=foreign)

    def on_frame(self, link_id: int, frame: Frame, now_ms: int) -> None:
        if link_id not in self._asked_ms or not isinstance(frame, Reply):
            return
        if (seen := self._sightings[link_id]).status:
            self._sightings[link_id] = replace(seen, answer=frame.body)
            self._end(link_id)
            return
        status = check_answer(frame.body, self._credentials.cluster_id)
        if isinstance(status, Refusal):
            self._outbox.append(Close(link_id))
            self.on_closed(link_id, status.message, now_ms, status.status == Status.WRONG_CLUSTER)
            if status.status == Status.UNAUTHENTICATED:
                self._rejection = Refused(status.status, status.message)
            return
        midpoint_ms = (self._asked_ms[link_id] + now_ms) // 2
        address = self._sightings[link_id].address
        self._sightings[link_id] = Sighting(address, status, midpoint_ms=midpoint_ms)
        if self._request is None:
            self._end(link_id)
        else:
            self._outbox.append(Send(link_id, Request(2, self._request)))
        for member in status.members:
            if self._peers.learn(member.address):
                self._dial(member.address, now_ms)

    def _end(self, link_id: int) -> None:
        del self._asked_ms[link_id]
        self._outbox.append(Close(link_id))

    def _all_answered(self) -> bool:
        """Whether every member has answered, if perhaps at another of its addresses."""
        statuses = [sighting.status for sighting in self._sightings if sighting.status]
        names = {status.name for status in statuses}
        settled = {
            member.address
            for status in statuses
            for member in status.members
            if member.name in names
        }
        awaited = [self._sightings[link_id] for link_id in self._asked_ms]
        return all(seen.address in settled and not seen.status for seen in awaited)

    def advance(self, now_ms: int) -> list[Effect]:
        if self._deadline_ms is not None and (
            now_ms >= self._deadline_ms or self._rejection or self._all_answered()
        ):
            self.cancel(_CALL)
            self._outbox.append(Complete(_CALL, self._rejection or self._result()))
        effects, self._outbox = self._outbox, []
        return effects

    def _result(self) -> list[Sighting] | Refused:
        if all(sighting.foreign for sighting in self._sightings):
            return wrong_cluster((seen.address, seen.error) for seen in self._sightings)
        return self._sightings

    def next_deadline_ms(self) -> int | None:
        return self._deadline_ms

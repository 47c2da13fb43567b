"""Schedulers that know only the base protocol. Each is a session that is bound to a connection."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from xce.controller.core.callers import Call, Caller
from xce.controller.core.consensus import Consensus
from xce.controller.core.effects import Close, Send
from xce.controller.core.fleet import Fleet
from xce.controller.core.lending.base_feed import Feed
from xce.controller.core.lending.base_job_rows import dispatch_of
from xce.controller.core.lending.base_pages import weight_of
from xce.controller.core.lending.desk import LendingDesk
from xce.controller.core.lending.dispatching import Dispatching
from xce.model import limits
from xce.model.base_scheduler import DispatchFailed, GiveReasons, JoinAsScheduler, PlaceJobs
from xce.model.bounds import check_range
from xce.model.commands import Outcome
from xce.model.dispatching import Dispatched, DispatchJobs, SetReasons
from xce.model.errors import InvalidInput, Refusal, Refused, Status, or_refusal, refusal_for
from xce.model.job_ids import format_job_id
from xce.model.messages import Done, Ping, Reply, Request
from xce.model.sessions import OpenSession, PollSession, Session, SessionId, SessionKind, Terms
from xce.model.worker_messages import Heartbeat
from xce.policy.books import Books
from xce.state.lending.access import own_session
from xce.state.tables import State

BaseRequest = JoinAsScheduler | PlaceJobs | GiveReasons

UNREAD_WEIGHT = 4 * limits.MIB  # After that much, it must answer a `nop` before it is sent more.
UNREAD_MS = 30_000
REFRESH_MS = 15_000
_IDS_SHOWN = 10

_NOT_JOINED = Refusal(
    Status.CONFLICT,
    "this connection is no scheduler's: send `join` in the role scheduler, and wait for the answer",
)
_DEAF = Refusal(
    Status.OVERLOADED,
    f"this scheduler has left a `nop` unanswered for {UNREAD_MS // 1000} s, and so has been told "
    "nothing more: join again, and answer each `nop`",
)
_TOO_LARGE = Refusal(
    Status.INVALID,
    "the configuration does not fit in a frame: give the queues in cluster.toml simpler windows",
)


@dataclass(eq=False, slots=True)
class _Joined:
    caller: Caller
    session: SessionId
    feed: Feed
    refreshed_at: int
    unread_weight: int = 0
    nop: int = 0  # The `seq` of the one that it has yet to answer,
    nop_at: int = 0  # and when that was sent.

    @property
    def has_work(self) -> bool:
        return not self.nop and self.feed.has_work

    def send(self, body: object, seq: int = 0) -> None:
        if self.caller.is_open:
            self.caller.effects.append(Send(self.caller.connection, Request(seq, body)))


class BaseFront:
    def __init__(
        self,
        state: State,
        consensus: Consensus,
        fleet: Fleet,
        desk: LendingDesk,
        dispatching: Dispatching,
        cluster_name: str,
    ) -> None:
        self._state, self._consensus, self._fleet = state, consensus, fleet
        self._desk, self._dispatching, self._cluster_name = desk, dispatching, cluster_name
        self._joined: OrderedDict[int, _Joined] = OrderedDict()  # By connection, taking turns.
        self._last_nop = 0

    @property
    def has_work(self) -> bool:
        return bool(self._joined) and any(each.has_work for each in self._joined.values())

    def has_joined(self, caller: Caller) -> bool:
        return caller.connection in self._joined

    def handle(self, call: Call, request: BaseRequest | Heartbeat) -> None:
        joined = self._joined.get(call.caller.connection)
        if isinstance(request, JoinAsScheduler):
            opening = OpenSession(Terms(SessionKind.SCHEDULER, call.caller.name, 0))
            if self._desk.admit(call, opening):
                self._consensus.write_for(call, opening, None, partial(self._on_opened, call))
        elif joined is None:
            call.answer(_NOT_JOINED)
        elif joined.nop and self._fleet.now - joined.nop_at >= UNREAD_MS:
            call.answer(_DEAF)
            self._hang_up(joined, _DEAF)
        elif isinstance(request, PlaceJobs):
            if self._desk.admit(call, DispatchJobs((), joined.session)):
                self._serve(call, joined, partial(self._place, call, joined, request))
        elif isinstance(request, GiveReasons):
            reasons = SetReasons(request.reasons, request.cleared, joined.session)
            if self._desk.admit(call, reasons):
                self._serve(call, joined, partial(self._give, call, reasons))
        elif self._desk.admit(call, PollSession(joined.session)):
            self._serve(call, joined, lambda _: call.answer(Done()))
            if self._fleet.now - joined.refreshed_at >= REFRESH_MS:
                joined.refreshed_at = self._fleet.now
                joined.feed.refresh_values()

    def on_reply(self, caller: Caller, reply: Reply) -> None:
        joined = self._joined.get(caller.connection)
        if joined and joined.nop and reply.seq == joined.nop:
            joined.nop = joined.unread_weight = 0

    def on_closed(self, caller: Caller) -> None:
        """Its session stays, and so do its queues, until it has been silent for its timeout."""
        self._joined.pop(caller.connection, None)

    def on_applied(self) -> None:
        if not self._joined:
            return
        for joined in list(self._joined.values()):
            is_changed = joined.session.id in self._state.lending.sessions.changed
            found = or_refusal(partial(self._session_of, joined)) if is_changed else None
            if isinstance(found, Refusal):
                self._hang_up(joined, found)
            else:
                joined.feed.on_applied()

    def advance(self, now: int) -> None:
        joined = next((each for each in self._joined.values() if each.has_work), None)
        if joined is None:
            return
        self._joined.move_to_end(joined.caller.connection)
        for message in joined.feed.take(Books(self._state, self._fleet.outlook)):
            if (weight := weight_of(message)) > limits.FRAME_BYTES:
                self._hang_up(joined, _TOO_LARGE)
                return
            joined.unread_weight += weight
            joined.send(message)
        if joined.unread_weight >= UNREAD_WEIGHT:
            self._last_nop += 1
            joined.nop, joined.nop_at = self._last_nop, now
            joined.send(Ping(), joined.nop)

    def disconnect(self, refusal: Refusal) -> None:
        for joined in list(self._joined.values()):
            self._hang_up(joined, refusal)

    def _hang_up(self, joined: _Joined, refusal: Refusal) -> None:
        caller = self._joined.pop(joined.caller.connection).caller
        if caller.is_open:
            caller.is_open = False
            caller.effects += [Send(caller.connection, Reply(0, refusal)), Close(caller.connection)]

    def _session_of(self, joined: _Joined) -> Session:
        return own_session(self._state, joined.session, joined.caller.identity)

    def _on_opened(self, call: Call, outcome: Outcome) -> None:
        caller = call.caller
        call.answer(Done() if isinstance(outcome, SessionId) else outcome)
        if isinstance(outcome, SessionId) and caller.is_open:
            terms = self._state.lending.sessions.rows[outcome.id].terms
            feed = Feed(self._state, self._cluster_name, terms)
            self._joined[caller.connection] = _Joined(caller, outcome, feed, self._fleet.now)

    def _serve(self, call: Call, joined: _Joined, serve: Callable[[Session], None]) -> None:
        def confirmed() -> None:
            try:
                serve(self._session_of(joined))
            except (InvalidInput, Refused) as error:
                call.answer(refusal_for(error))

        self._consensus.read(call, confirmed)

    def _place(self, call: Call, joined: _Joined, request: PlaceJobs, session: Session) -> None:
        count, dispatches, failures = len(request.placements), [], []
        check_range("the number of dispatches in one request", count, 1, limits.DISPATCHES)
        for placement in request.placements:
            try:
                dispatches.append(dispatch_of(self._state, placement))
            except InvalidInput as error:
                failures.append(DispatchFailed(placement.job_id, Status.INVALID, str(error)))

        def answer(outcome: Dispatched | Refusal) -> None:
            if isinstance(outcome, Refusal):
                call.answer(outcome)
                return
            for dispatch, problem in zip(dispatches, outcome.problems, strict=True):
                if problem:
                    failures.append(DispatchFailed(dispatch.job_id, Status.CONFLICT, problem))
            for failure in failures:
                joined.send(failure)
            call.answer(Done())

        if dispatches:
            sound = DispatchJobs(tuple(dispatches), joined.session)
            self._dispatching.dispatch(session, sound, call.caller.identity, answer)
        else:
            answer(Dispatched(()))

    def _give(self, call: Call, request: SetReasons, session: Session) -> None:
        self._dispatching.set_reasons(session, request)
        latest = {each.job_id: each for each in request.reasons}
        given = self._fleet.given_reasons
        passed_over = [job_id for job_id, each in latest.items() if given.get(job_id) is not each]
        if not passed_over:
            call.answer(Done())
            return
        shown = ", ".join(map(format_job_id, passed_over[:_IDS_SHOWN]))
        more = f" and {len(passed_over) - _IDS_SHOWN} more" if passed_over[_IDS_SHOWN:] else ""
        problem = (
            f"no reason was kept for job {shown}{more}, though any others were: give reasons "
            f"only for jobs that wait for this scheduler, and for {limits.GIVEN_REASONS} at most"
        )
        call.answer(Refusal(Status.CONFLICT, problem))

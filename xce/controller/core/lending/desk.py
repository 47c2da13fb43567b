"""Sessions' requests, on their way to the log or the state."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from xce.controller.core.backlog import Backlog
from xce.controller.core.callers import Call
from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.controller.core.lending import queries
from xce.controller.core.lending.attendance import poll_ms
from xce.controller.core.lending.broker import Broker, lease_key, mail_key
from xce.controller.core.long_polls import LongPolls
from xce.model import dispatching, leases, limits, offers, providers, reservations, sessions
from xce.model.bounds import check_size
from xce.model.commands import Acknowledge, Outcome
from xce.model.errors import InvalidInput, Refusal, Refused, Status, or_refusal, refusal_for
from xce.model.messages import Done
from xce.model.session_checks import check_request
from xce.model.sessions import NO_SESSION, Session, SessionId, SessionKind
from xce.policy.renewal import promised_to
from xce.state.lending.access import own_session
from xce.state.lending.leasing import site_changes
from xce.state.lending.mail import Box, task_box
from xce.state.lending.messaging import running_task
from xce.state.lookup import is_operator
from xce.state.tables import State

_Write = (
    sessions.OpenSession
    | sessions.ControlSession
    | sessions.SendMessage
    | reservations.Reserve
    | reservations.RenewReservation
    | reservations.ReleaseReservations
    | reservations.EmptyCache
    | offers.AnswerOffers
    | offers.ChangeRole
    | offers.ActForRole
    | leases.EndLeases
    | providers.DescribeSupply
    | providers.ReportHost
)
_Heartbeat = sessions.PollSession | leases.LeaseJobs | leases.RenewLeases
_Listing = (
    sessions.ListSessions
    | reservations.ListReservations
    | offers.ListLoans
    | offers.ListRoles
    | providers.ListProviders
)
_Read = (
    _Heartbeat | _Listing | leases.DescribeSite | dispatching.DispatchJobs | dispatching.SetReasons
)
LendingRequest = _Write | _Read


class LendingDesk:
    def __init__(
        self,
        state: State,
        consensus: Consensus,
        fleet: Fleet,
        broker: Broker,
        backlog: Backlog,
        polls: LongPolls,
    ) -> None:
        self._state, self._consensus, self._fleet, self._broker = state, consensus, fleet, broker
        self._backlog, self._polls = backlog, polls

    def handle(self, call: Call, request: LendingRequest) -> None:
        if not self.admit(call, request):
            return
        if isinstance(request, reservations.RenewReservation):
            self._consensus.read(call, partial(self._renew, call, request))
        elif isinstance(request, _Write):
            self._write(call, request)
        else:
            self._consensus.read(call, partial(self._serve, call, request))

    def admit(self, call: Call, request: LendingRequest) -> bool:
        """Count it as a heartbeat. If it is malformed or over its user's rate, refuse it."""
        named: SessionId = getattr(request, "session", NO_SESSION)
        with suppress(Refused):  # The state may be behind yet, so a refusal has to wait.
            if named != NO_SESSION:
                self._hear(call, named)
        is_limited = isinstance(request, sessions.OpenSession) or (
            named != NO_SESSION and not isinstance(request, _Heartbeat)
        )
        user, now = call.caller.identity.user, self._fleet.now
        refusal = self._broker.attendance.check_rate(user, now) if is_limited else None
        if refusal := refusal or or_refusal(lambda: check_request(request)):
            call.answer(refusal)
        return refusal is None

    def _write(self, call: Call, request: _Write) -> None:
        self._consensus.write_for(call, replace(request, request=None), request.request)

    def _renew(self, call: Call, request: reservations.RenewReservation) -> None:
        """Only the planner knows whose place is kept, so `apply` can't check this."""
        state, outlook, asked = self._state, self._fleet.outlook, request.request
        found = state.lending.reservations.rows.get(request.reservation)
        is_repeat = asked and (asked.client, asked.sequence) in state.clients.results
        identity = call.caller.identity
        is_own = found and found.user == identity.user
        if found and is_own and not is_repeat and not is_operator(state, identity, found.queue):
            ttl_ms = request.ttl_ms or found.ttl_ms
            if ttl_ms and (rival := promised_to(state, outlook, found.id, outlook.now_ms + ttl_ms)):
                problem = f"its room is kept for {rival} before then"
                advice = "renew it for less, or ask an operator"
                call.answer(Refusal(Status.CONFLICT, f"{problem}: {advice}"))
                return
        self._write(call, request)

    def _hear(self, call: Call, named: SessionId, *kinds: SessionKind) -> Session:
        session = own_session(self._state, named, call.caller.identity, *kinds)
        self._broker.attendance.on_heard(session, self._fleet.now)
        return session

    def _serve(self, call: Call, request: _Read) -> None:
        broker = self._broker
        try:
            held = len(getattr(request, "held", ()))
            check_size("the executor", held, limits.LEASES, "leases", "run several executors")
            match request:
                case sessions.PollSession():
                    self._poll(call, request)
                case leases.DescribeSite():
                    self._describe(call, request)
                case leases.LeaseJobs():
                    self._lease(call, request)
                case leases.RenewLeases():
                    session = self._hear(call, request.session, SessionKind.EXECUTOR)
                    call.answer(broker.executors.renew(session, request.held))
                case dispatching.DispatchJobs():
                    session = self._hear(call, request.session, SessionKind.SCHEDULER)
                    broker.dispatching.dispatch(session, request, call.caller.identity, call.answer)
                case dispatching.SetReasons():
                    session = self._hear(call, request.session, SessionKind.SCHEDULER)
                    broker.dispatching.set_reasons(session, request)
                    call.answer(Done())
                case _:
                    self._list(call, request)
        except (InvalidInput, Refused) as error:
            call.answer(refusal_for(error))

    def _hold(self, call: Call, keys: tuple[int, ...], wait_ms: int, again: _Read) -> None:
        if refusal := self._polls.refusal:
            call.answer(refusal)
        else:
            finish = partial(self._serve, call, again)
            self._polls.hold(call, keys, wait_ms, self._fleet.now, lambda job: True, finish)

    def _then(self, call: Call, request: _Read) -> Callable[[Outcome], None]:
        def go_on(outcome: Outcome) -> None:
            if isinstance(outcome, Refusal):
                call.answer(outcome)
            else:
                self._serve(call, request)

        return go_on

    def _poll(self, call: Call, request: sessions.PollSession) -> None:
        mail, wait_ms = self._state.lending.mail, request.wait_ms
        if request.job_id:
            box_id = task_box(running_task(self._state, request.job_id, call.caller.identity)[0].id)
        else:
            session = self._hear(call, request.session)
            box_id, wait_ms = session.id, poll_ms(session, wait_ms)
        box, again = mail.boxes.get(box_id, Box(box_id)), replace(request, acknowledged=0)
        if (number := min(request.acknowledged, box.last)) > box.acknowledged:
            command = Acknowledge(request.session, request.job_id, number)
            self._consensus.write_for(call, command, None, self._then(call, again))
        elif (notices := mail.unread(box_id)) or not wait_ms:
            call.answer(sessions.SessionNotices(notices))
        else:
            self._hold(call, (mail_key(box_id),), wait_ms, replace(again, wait_ms=0))

    def _describe(self, call: Call, request: leases.DescribeSite) -> None:
        session, broker = self._hear(call, request.session, SessionKind.EXECUTOR), self._broker
        broker.executors.on_report(session, request)
        broker.executors.publish(broker.attendance.connected)
        if site_changes(self._state, session, request):
            nodes = tuple(replace(node, available=()) for node in request.nodes)
            self._consensus.write_for(call, replace(request, nodes=nodes, held=()), None)
        else:
            call.answer(Done())

    def _lease(self, call: Call, request: leases.LeaseJobs) -> None:
        session = self._hear(call, request.session, SessionKind.EXECUTOR)
        found = self._broker.executors.new_leases(session, request.held)
        if found.leases or not request.wait_ms:
            call.answer(found)
        else:
            wait_ms = poll_ms(session, request.wait_ms)
            self._hold(call, (lease_key(session.id),), wait_ms, replace(request, wait_ms=0))

    def _list(self, call: Call, query: _Listing) -> None:
        if (
            isinstance(query, reservations.ListReservations)
            and query.wait_ms
            and (waiting := queries.waiting_placeholders(self._state, query.id))
        ):
            job_ids = tuple(job.id for job in waiting)
            self._hold(call, job_ids, query.wait_ms, replace(query, wait_ms=0))
        else:
            self._backlog.add(call, lambda: or_refusal(lambda: self._listing(query)))

    def _listing(self, query: _Listing) -> object:
        state, connected = self._state, self._broker.attendance.connected
        match query:
            case sessions.ListSessions():
                return queries.list_sessions(
                    state, query, connected, self._broker.executors.reported
                )
            case reservations.ListReservations():
                return queries.list_reservations(state, query, self._fleet.outlook)
            case offers.ListLoans():
                return queries.list_loans(state, query)
            case offers.ListRoles():
                return queries.list_roles(state)
            case providers.ListProviders():
                return queries.list_providers(state, query, connected)

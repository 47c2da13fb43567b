"""One controller: who is on each connection, and where each frame goes.

The host reports events through the `on_` methods, and then calls `flush` for the effects. It
calls `flush` again at `deadline`. `now` is a monotonic time in milliseconds.
"""

import logging
from random import Random

from msgspec.structs import replace

from xce.controller.core.admission import check_load, open_call
from xce.controller.core.callers import Caller, StrangersCall
from xce.controller.core.credentials import (
    Proof,
    check_cluster,
    coming_expiries,
    identify,
    unknown_token,
)
from xce.controller.core.effects import (
    Admit,
    Close,
    DiskResult,
    Effect,
    Exit,
    LogSynced,
    Note,
    Send,
    StartAfresh,
)
from xce.controller.core.links import Links, Visitor
from xce.controller.core.observatory import Observatory
from xce.controller.core.own_answers import OwnRequest, answer_own
from xce.controller.core.queries import Listing, answer_listing, scans
from xce.controller.core.replica import Replica
from xce.controller.core.rights import check_allowed
from xce.controller.core.setup import Setup, Start
from xce.controller.core.status import status_of
from xce.model import limits
from xce.model.admin_messages import RemoveMember
from xce.model.errors import Refusal, Status
from xce.model.history_messages import FetchHistory, HistoryRows
from xce.model.messages import (
    ControllerList,
    ControllerStatus,
    Credentials,
    Done,
    Frame,
    PeerHello,
    Ping,
    Probe,
    Reply,
    Request,
    Submit,
)
from xce.model.views import ControllerRole
from xce.policy.outlook import Outlook
from xce.raft.effects import RolledBack
from xce.raft.membership import UNKNOWN_INCARNATION
from xce.raft.messages import Append, AppendReply, Message
from xce.raft.timing import NEVER
from xce.state.tables import State

FIRST_FRAME_MS = 10_000
# A timer this late means that the process stood still, with messages waiting to be read.
STALL_MS = 150
READ_AFTER_STALL_MS = 20
STOP_HANDOVER_MS = 1000
LONE_DAMAGE_WAIT_MS = 1000
# While only writes are being replicated, what follows from them is looked at this often.
FULL_TURN_MS = 50


class Controller:
    def __init__(self, setup: Setup, start: Start, random: Random, now: int, wall_ms: int) -> None:
        self._setup = setup
        self._effects: list[Effect] = []
        hello = PeerHello(
            setup.name, start.incarnation, setup.address, setup.state_version, setup.awaits_restore
        )
        self._links = Links(hello, setup.cluster_id, self._effects)
        state = start.state or State()
        observatory = Observatory(setup, state, wall_ms)
        self._meters = observatory.meters
        self.replica = Replica(
            setup,
            start.incarnation,
            start.stored,
            state,
            start.history,
            observatory,
            self._links,
            self._effects,
            random,
            now,
        )
        if start.may_found:
            self.replica.found_cluster_if_first(now)
        self._links.set_members(self.replica.addresses, now)
        self._damage = start.damage
        # Accepted, and silent so far: the name on the certificate, and when the time is up.
        self._strangers: dict[int, tuple[str | None, int]] = {}
        self._callers = self.replica.admission.callers
        self._announced = self.replica.raft.log.membership
        self._wall_offset = wall_ms - now
        self._resume_ms = 0
        self._longest_stall_ms = 0
        self._stop_deadline = NEVER
        if self._damage and len(setup.founders) == 1:
            self._stop_deadline = now + LONE_DAMAGE_WAIT_MS
        self.deadline = now
        self._has_routine_news = self._has_other_news = False  # Since the last flush.
        self._full_turn_ms = self._others_deadline = now
        self._full_turn_lsn = 0

    def on_accepted(self, connection: int, certified_name: str | None, now: int) -> None:
        self._has_other_news = True
        if len(self._strangers) >= limits.STRANGERS:  # Whoever means to speak does so at once.
            del self._strangers[oldest := next(iter(self._strangers))]
            self._effects.append(Close(oldest))
        self._strangers[connection] = (certified_name, now + FIRST_FRAME_MS)

    def on_connected(self, connection: int, certified_name: str | None, now: int) -> None:
        self._has_other_news = True
        self._links.on_connected(connection, certified_name, now)

    def on_closed(self, connection: int, reason: str, now: int, *, refused: bool = True) -> None:
        """`refused` is false when a dial failed without a word from the other host."""
        self._has_other_news = True
        self._strangers.pop(connection, None)
        if caller := self.replica.admission.remove(connection):
            if self.replica.primary:
                self.replica.primary.on_closed(caller)
        elif (name := self._links.on_closed(connection, reason, now)) and refused:
            self.replica.raft.on_peer_down(name, now)

    def on_frame(self, connection: int, frame: Frame, now: int, size: int = 0) -> None:
        """`size` is the frame's, in bytes."""
        body = frame.body
        if type(body) in (Append, AppendReply) or (type(body) is Submit and not body.spec.after):
            self._has_routine_news = True
        else:
            self._has_other_news = True
        if caller := self._callers.get(connection):
            self._on_caller_frame(caller, frame, size, now)
        elif visitor := self._links.visitors.get(connection):
            self._on_visitor_frame(visitor, frame, now)
        elif connection in self._strangers:
            self._on_first_frame(connection, frame, size, now)
        else:
            self._on_peer_answer(connection, frame.body, now)

    def on_disk(self, result: DiskResult, now: int) -> None:
        if type(result) is LogSynced and not self.replica.writer.problem:
            self._has_routine_news = True
        else:
            self._has_other_news = True
        self.replica.on_disk(result, now)

    def stop(self, now: int) -> None:
        """Ask for an `Exit`. A primary first hands its role over, so that nobody has to wait."""
        self._has_other_news = True
        leadership = self.replica.raft.leadership
        successor = leadership.best_successor(now) if leadership else None
        if leadership and successor and self._stop_deadline == NEVER:
            self._effects.append(Note(f"handing over to {successor} before stopping"))
            leadership.hand_over(successor, now)
            self._stop_deadline = now + STOP_HANDOVER_MS
        else:
            self._effects.append(Exit())

    def status(self, now: int) -> ControllerStatus:
        return status_of(
            self._setup,
            self.replica,
            self._damage,
            self._longest_stall_ms,
            now,
            now + self._wall_offset,
        )

    def flush(self, now: int, wall_ms: int) -> list[Effect]:
        replica, self._wall_offset = self.replica, wall_ms - now
        if now >= self.deadline:
            self._meters.loop_lag.observe((now - self.deadline) * 1000)
        # Never twice running, or a process that is always late would never act.
        if now - self.deadline > STALL_MS and self.deadline != self._resume_ms:
            self._resume_ms = now + READ_AFTER_STALL_MS
            self._meters.stalls += 1
            self._longest_stall_ms = max(self._longest_stall_ms, now - self.deadline)
            self._effects.append(
                Note(f"this process stood still for {now - self.deadline} ms", logging.WARNING)
            )
            if replica.primary:
                replica.primary.fleet.liveness.on_stall(replica.state, now - self.deadline, now)
        if now < self._resume_ms:
            self.deadline, self._others_deadline = self._resume_ms, 0
        elif self._is_routine(now) and replica.replicate(now, wall_ms):
            self.deadline = max(now, min(self._others_deadline, replica.replication_deadline))
        else:
            self._others_deadline = self._advance(now, wall_ms)
            self._full_turn_ms, self._full_turn_lsn = now + FULL_TURN_MS, replica.state.lsn
            own = NEVER if self._damage else replica.replication_deadline
            self.deadline = max(now, min(self._others_deadline, own))
        self._has_routine_news = self._has_other_news = False
        effects = self._effects.copy()
        self._effects.clear()
        for effect in effects:
            if type(effect) is Close and effect.connection in self._callers:
                self.on_closed(effect.connection, "", now)
        return effects

    def _is_routine(self, now: int) -> bool:
        """A write wakes each controller several times, and a full turn would cost most of that."""
        if self._has_other_news or self._damage or now >= self._others_deadline:
            return False
        if now >= self._full_turn_ms and self.replica.state.lsn != self._full_turn_lsn:
            return False
        return self._has_routine_news or now >= self.replica.replication_deadline

    def _advance(self, now: int, wall_ms: int) -> int:
        """Act on timers and on what has gathered, and return when to do so next, Raft apart."""
        deadline = self._drop_silent_strangers(now)
        deadline = min(deadline, self.replica.admission.close_expired(now, wall_ms))
        if not self._damage:
            self.replica.flush(now, wall_ms)
            deadline = min(deadline, self.replica.deadline)
            if self._announced is not self.replica.raft.log.membership:
                self._announce_members()
        self._links.flush(now)
        if self._stop_deadline != NEVER:
            self._consider_exit(now)
        return min(deadline, self._links.deadline, self._stop_deadline)

    def _announce_members(self) -> None:
        """Otherwise a client that only ever talks to us would be lost when we go."""
        self._announced = self.replica.raft.log.membership
        notice = Request(0, ControllerList(tuple(self.replica.addresses.values())))
        listening = (each for each in self._callers.values() if each.takes_notices and each.is_open)
        self._effects += [Send(caller.connection, notice) for caller in listening]

    def _drop_silent_strangers(self, now: int) -> int:
        while self._strangers:
            connection, (_, deadline) = next(iter(self._strangers.items()))
            if deadline > now:
                return deadline
            del self._strangers[connection]
            self._effects.append(Close(connection))
        return NEVER

    def _consider_exit(self, now: int) -> None:
        if self._damage and self._links.visitors:
            self._stop_deadline = NEVER  # It has peers after all.
        elif self._damage and now >= self._stop_deadline:
            self._effects.append(Exit(self.status(now).fenced_reason))
        elif now >= self._stop_deadline or self.replica.raft.leader not in (None, self._setup.name):
            self._effects.append(Exit())

    def _on_first_frame(self, connection: int, frame: Frame, size: int, now: int) -> None:
        certified_name, _ = self._strangers.pop(connection)
        credentials = frame.credentials if isinstance(frame, Request) else None
        if credentials and isinstance(hello := frame.body, PeerHello):
            refusal = check_cluster(credentials, self._setup)
            if not credentials.cluster_id or hello.name != certified_name:
                refusal = Refusal(Status.FORBIDDEN, "only a controller's certificate allows this")
            if refusal is None and hello.state_version < (version := self.replica.state.version):
                problem = f"the cluster is at version {version}, which {hello.name} does not know"
                refusal = Refusal(Status.UNSUPPORTED, f"{problem}: upgrade XCE there")
            if refusal is None:
                self._reply(connection, frame, self.status(now))
                if hello.address:
                    self._effects.append(Admit(connection))
                    self._links.on_hello(connection, hello, now)
                else:  # It only asks where it should listen.
                    self._effects.append(Close(connection))
                return
        elif isinstance(caller := self._admit(connection, credentials, now), Caller):
            self._on_caller_frame(caller, frame, size, now)
            return
        elif (refusal := caller) is None:
            self._doubt(StrangersCall.of(connection, frame, self._effects), credentials, now)
            return
        StrangersCall.of(connection, frame, self._effects).answer(refusal)

    def _admit(
        self, connection: int, credentials: Credentials | None, now: int
    ) -> Caller | Refusal | None:
        state = self.replica.state
        proof = identify(credentials, self._setup, state, now + self._wall_offset)
        if not isinstance(proof, Proof):
            return proof
        assert credentials
        settings = state.config.settings.each_user
        return self.replica.admission.admit(connection, credentials, proof, settings, now)

    def _doubt(self, call: StrangersCall, credentials: Credentials | None, now: int) -> None:
        """An unknown token may be newer than our state, so only a confirmed primary refuses it."""
        replica, wall_ms = self.replica, now + self._wall_offset

        def judge() -> None:
            is_known = identify(credentials, self._setup, replica.state, wall_ms) is not None
            again = Refusal(Status.OVERLOADED, "this token has only just arrived: try again")
            call.answer(again if is_known else unknown_token(self._setup))

        if not self._damage and (primary := replica.follow_role(now, wall_ms)):
            primary.consensus.read(call, judge)
        else:
            problem = f"{self._setup.name} does not know this token, which only a primary can judge"
            call.answer(replace(replica.not_primary(now), message=problem))

    def _on_caller_frame(self, caller: Caller, frame: Frame, size: int, now: int) -> None:
        replica, body = self.replica, frame.body
        if not caller.is_open:
            return
        primary = None if self._damage else replica.follow_role(now, now + self._wall_offset)
        if isinstance(frame, Reply):
            if primary:
                primary.on_reply(caller, frame)
            return
        call = open_call(caller, frame, size)
        if refusal := check_allowed(caller.identity, body):
            call.answer(refusal)
        elif isinstance(body, Probe | Ping):
            call.answer(self._status_for(caller, now) if isinstance(body, Probe) else Done())
        elif refusal := check_load(caller, replica.state.config.settings.each_user, now):
            call.answer(refusal)
        elif isinstance(body, OwnRequest):
            answer_own(call, body, replica, primary, self._effects)
        elif self._damage:
            reason = self.status(now).fenced_reason
            call.answer(Refusal(Status.FENCED, f"{self._setup.name} is fenced: {reason}"))
        elif isinstance(body, Listing) and body.stale:
            replica.backlog.add(call, lambda: self._read_stale(body, now), scans=scans(body))
        elif primary and isinstance(body, RemoveMember):
            replica.departures.add(call, body, replica.state.lsn, now)
        elif primary:
            primary.on_request(call, body)
        else:
            call.answer(replica.not_primary(now))

    def _status_for(self, caller: Caller, now: int) -> ControllerStatus:
        state, wall_ms = self.replica.state, now + self._wall_offset
        expiries = coming_expiries(caller.identity, caller.token, self._setup, state, wall_ms)
        return replace(self.status(now), expiries=expiries)

    def _read_stale(self, query: Listing, now: int) -> object:
        state = self.replica.state
        outlook = Outlook.stale(state, now + self._wall_offset)
        return answer_listing(state, query, outlook, self._setup.cluster_name)

    def _on_visitor_frame(self, visitor: Visitor, frame: Frame, now: int) -> None:
        is_sound = not self._damage and visitor.peer.incarnation != UNKNOWN_INCARNATION
        if isinstance(frame.body, Probe):
            self._reply(visitor.connection, frame, self.status(now))
        elif is_sound and isinstance(frame.body, Message):
            try:
                self.replica.raft.on_message(visitor.peer, frame.body, now)
            except RolledBack as error:
                self._damage = str(error)
                self._start_afresh(visitor.peer.name)
        elif is_sound and isinstance(frame.body, FetchHistory):
            self.replica.archive.peers.on_fetch(visitor.peer, frame.body)
        elif is_sound and isinstance(frame.body, HistoryRows):
            self.replica.archive.peers.on_rows(visitor.peer, frame.body, now)

    def _on_peer_answer(self, connection: int, body: object, now: int) -> None:
        raft = self.replica.raft
        first = self._links.on_answer(connection, body, now)
        if first and first.primary != first.name and first.term >= raft.term:
            raft.on_peer_not_leading(first.name, now)
        if (
            self._damage
            and isinstance(body, ControllerStatus)
            and body.role is ControllerRole.PRIMARY
        ):
            self._start_afresh(body.name)

    def _start_afresh(self, primary: str) -> None:
        """A primary has a majority without us, and so every committed entry."""
        text = f"repairing from {primary}, since this controller's data is damaged: {self._damage}"
        self._effects += [Note(text, logging.WARNING), StartAfresh()]

    def _reply(self, connection: int, request: Frame, body: object) -> None:
        self._effects.append(Send(connection, Reply(request.seq, body, request.opcode)))

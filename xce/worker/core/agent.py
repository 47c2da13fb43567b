"""The agent's decisions: stay joined to the primary, pass its orders on, deliver results.

The agent stores nothing that matters. When it loses the keeper it also leaves the primary, and
joins again with the next inventory; the primary then repeats whatever is missing.
"""

from random import Random

from xce.model.attempts import AttemptId
from xce.model.errors import Refusal, Status
from xce.model.file_messages import BrowseFiles
from xce.model.health import CheckHealth
from xce.model.messages import (
    ControllerList,
    ControllerStatus,
    Credentials,
    Done,
    Frame,
    Ping,
    Probe,
    ReadOutput,
    Reply,
)
from xce.model.monitor_messages import SetLogLevel
from xce.model.task_messages import WriteInput
from xce.model.values import Label, Reading
from xce.model.worker_messages import Contact, Heartbeat, Join, LiveUsage, Report
from xce.model.workers import HostFacts
from xce.worker.core.agent_effects import (
    AgentEffect,
    Answer,
    Dial,
    GiveUp,
    HangUp,
    Log,
    Remember,
    RetainOutput,
    Send,
    SetLevel,
    ToKeeper,
)
from xce.worker.core.bulletins import Bulletins, report_load, report_usage
from xce.worker.core.disposals import Disposals
from xce.worker.core.finder import Finder
from xce.worker.core.holdings import Holdings
from xce.worker.core.keeper_messages import Contacted, Forget, Inventory, KeeperMessage
from xce.worker.core.link import Link
from xce.worker.core.orders import Order
from xce.worker.core.supervision import NEVER
from xce.worker.core.variables import Devices

ATTEMPTS_IN_A_FIRST_FRAME = 1000  # Which has a small limit, and holds the host's facts too.
PROBE_INTERVAL_MS = 60_000
QUIET_OUTAGE_MS = 1000  # An ordinary failover is over before it is worth a warning.
ELSEWHERE = frozenset({Status.NOT_PRIMARY, Status.FENCED, Status.OUTCOME_UNKNOWN})
WRONG_SETTINGS = frozenset(
    {Status.UNAUTHENTICATED, Status.FORBIDDEN, Status.WRONG_CLUSTER, Status.INVALID}
)


class AgentCore:
    def __init__(
        self,
        credentials: Credentials,
        facts: HostFacts,
        controllers: tuple[str, ...],
        learned: tuple[str, ...],
        random: Random,
        devices: Devices = None,
    ) -> None:
        """Without `devices`, each GPU of `facts` is called by its position."""
        if devices is None and facts.gpus:
            devices = tuple(map(str, range(facts.gpus)))
        self.has_joined = False
        self._credentials = credentials
        self.facts = facts
        self._finder = Finder(controllers, learned, random)
        self._term = 0
        self._founding = 0
        self._bulletins, self._disposals = Bulletins(), Disposals()
        self._held = Holdings(credentials.name, devices, self._bulletins)
        self._health = self._held.health
        self._link: Link | None = None
        self._links = 0
        self._retain_ms = 0
        self._warn_of_outage_ms = 0
        self._warned: set[str] = set()  # The kinds of trouble logged since the last join.

    def holds(self, attempt: AttemptId) -> bool:
        """Whether the attempt is here and its result is not yet acknowledged."""
        return attempt in self._held.attempts

    def runs(self, attempt: AttemptId) -> bool:
        """Whether the attempt may still write output."""
        return self._held.runs(attempt)

    def next_deadline(self) -> int | None:
        link, check_ms = self._link, self._health.next_deadline()
        if link is None:
            return min(self._finder.due_ms, check_ms) if self._held.journal else None
        if not link.joined:
            return min(link.give_up_ms, check_ms)
        send_ms = min(self._held.outbox.next_deadline(), self._health.verdicts.next_deadline())
        return min(link.give_up_ms, self._heartbeat_due_ms(link), send_ms, check_ms)

    def on_timer(self, now_ms: int) -> list[AgentEffect]:
        if self._link is not None and self._link.give_up_ms <= now_ms:
            return self._leave(self._link, "it does not answer", now_ms, silent=True)
        return self._advance(now_ms)

    def on_keeper_message(self, message: KeeperMessage, now_ms: int) -> list[AgentEffect]:
        if isinstance(message, Inventory):
            self._founding = self._founding or message.founding
            if message.founding == self._founding:
                self._term = max(self._term, message.term)
        return self._held.on_keeper_message(message, self._link, now_ms) + self._advance(now_ms)

    def on_load(
        self, readings: tuple[Reading, ...], problems: tuple[Label, ...] = ()
    ) -> list[AgentEffect]:
        """All that the host has measured, in answer to `Measure` or at any other time."""
        return report_load(self._link, readings, problems)

    def on_usage(self, usages: tuple[LiveUsage, ...]) -> list[AgentEffect]:
        return report_usage(self._link, usages)

    def on_checked(self, attempt: AttemptId, problem: str, now_ms: int) -> list[AgentEffect]:
        """The answer to `RunCheck`. Without a `problem`, it has passed."""
        self._health.on_checked(attempt, problem, now_ms)
        return self._advance(now_ms)

    def on_volume_deleted(self, volume: int, problem: str, now_ms: int) -> list[AgentEffect]:
        """The answer to `DeleteVolume`. Without a `problem`, nothing is left of it."""
        return self._disposals.on_deleted(self._link, volume, problem, now_ms)

    def on_keeper_lost(self) -> list[AgentEffect]:
        link, self._link = self._link, None
        return self._held.on_keeper_lost() + ([HangUp(link.id)] if link else [])

    def on_connected(self, link_id: int, now_ms: int) -> list[AgentEffect]:
        if (link := self._current(link_id)) is None:
            return []
        attempts = tuple(sorted(self._held.attempts))
        ended = len(attempts) - sum(map(self._held.runs, attempts))
        join = Join(self.facts, self._held.journal, attempts, self._founding, ended)
        patience_ms = self._finder.patience_with(link.address)
        if len(join.attempts) <= ATTEMPTS_IN_A_FIRST_FRAME:
            return [link.ask_for_contact(join, now_ms, patience_ms, self._credentials)]
        return [
            link.send(Ping(), self._credentials),
            link.ask_for_contact(join, now_ms, patience_ms),
        ]

    def on_closed(
        self, link_id: int, reason: str, now_ms: int, untrusted: bool = False
    ) -> list[AgentEffect]:
        """The dial failed, or the connection ended. `untrusted`: its certificate was refused."""
        if (link := self._current(link_id)) is None:
            return []
        if untrusted:
            problem = f"{link.address} is not a controller of this cluster: {reason}"
            return self._misconfigured(link, problem, now_ms)
        return self._leave(link, reason, now_ms)

    def on_frame(self, link_id: int, frame: Frame, now_ms: int) -> list[AgentEffect]:
        if (link := self._current(link_id)) is None:
            return []
        link.heard(now_ms, self._finder.patience_ms)
        body = frame.body
        if isinstance(frame, Reply):
            return self._on_reply(link, frame, now_ms) + self._advance(now_ms)
        if isinstance(body, ControllerList):
            return self._learn(body.addresses)
        if isinstance(body, Ping):
            return [Send(link.id, Reply(frame.seq, Done(), frame.opcode))]
        if isinstance(body, SetLogLevel):
            text = f"an admin set the log level to {body.level.name.lower()}"
            return [Log(text, warning=True), SetLevel(body.level)]
        if isinstance(body, ReadOutput | BrowseFiles):
            return [Answer(link.id, frame.seq, body)]
        if isinstance(body, WriteInput):
            return [self._held.feed(link.id, frame.seq, body)]
        # An order that overtakes the answer to the join is repeated after that answer.
        if isinstance(body, Order | CheckHealth) and link.joined and body.term >= self._term:
            return self._held.pass_on(body, now_ms)
        return []

    def _on_reply(self, link: Link, reply: Reply, now_ms: int) -> list[AgentEffect]:
        match reply.body:
            case Done() if self._held.outbox.awaits(reply.seq):
                attempts = self._held.on_acknowledged(reply.seq)
                return [RetainOutput(attempts, self._retain_ms), ToKeeper(Forget(attempts))]
            case Done():
                self._bulletins.on_done(reply.seq)
                self._health.verdicts.on_done(reply.seq)
            case Contact() as contact if reply.seq == link.contact_seq:
                return self._on_contact(link, contact, now_ms)
            case ControllerStatus(members=members):
                return self._learn(tuple(member.address for member in members))
            case Refusal() as refusal:
                return self._on_refusal(link, reply.seq, refusal, now_ms)
        return []

    def _learn(self, addresses: tuple[str, ...]) -> list[AgentEffect]:
        return [Remember(self._finder.learned)] if self._finder.learn(addresses) else []

    def _on_contact(self, link: Link, contact: Contact, now_ms: int) -> list[AgentEffect]:
        # A primary of another founding takes us only if it has replaced the one that we knew.
        if contact.term < self._term and contact.history == self._founding:
            return self._leave(link, f"its term, {contact.term}, is past", now_ms)
        self._founding = contact.history
        self._term, self._retain_ms = contact.term, contact.output_retain_ms
        self._finder.interval_ms, self._finder.spread_ms = (
            contact.heartbeat_interval_ms,
            contact.spread_ms,
        )
        effects: list[AgentEffect] = [
            ToKeeper(
                Contacted(contact.term, link.contact_sent_ms, contact.lease_ms, contact.history)
            )
        ]
        effects += self._bulletins.use_sensors(contact.sensors)
        if not link.joined:
            self.has_joined = True
            self._warned.clear()
            self._finder.found(link.address, now_ms)
            effects.append(Log(f"joined the primary at {link.address} in term {contact.term}"))
            link.joined = True
            effects += self._report(link, now_ms)
        doomed, in_use = contact.doomed_volumes, self._held.volumes_in_use()
        effects += self._disposals.on_contact(link, doomed, in_use, self._held.journal, now_ms)
        link.contacted(min(contact.heartbeat_interval_ms, contact.lease_ms // 3))
        if link.probe_ms <= now_ms:
            link.probe_ms = now_ms + PROBE_INTERVAL_MS
            effects.append(link.send(Probe()))
        return effects

    def _on_refusal(self, link: Link, seq: int, refusal: Refusal, now_ms: int) -> list[AgentEffect]:
        if refusal.status in ELSEWHERE:
            return self._leave(link, refusal.message, now_ms, refusal)
        problem = f"the controller at {link.address} refused this worker: {refusal.message}"
        if link.joined:
            if seq == link.contact_seq:
                return self._leave(link, refusal.message, now_ms, refusal)
            self._health.verdicts.on_refused(seq, now_ms)
            if not self._held.outbox.awaits(seq):
                return []
            self._held.outbox.refused(seq, now_ms)
            return self._warn_once("report", f"results will be sent again, since {problem}")
        if refusal.status in WRONG_SETTINGS:
            return self._misconfigured(link, problem, now_ms)
        self._link = None
        self._finder.pause(self._finder.patience_ms, now_ms)
        return [HangUp(link.id), *self._warn_once(refusal.status.name, f"{problem} (still trying)")]

    def _misconfigured(self, link: Link, problem: str, now_ms: int) -> list[AgentEffect]:
        # An address that was only learned may since have gone to another cluster.
        if not self.has_joined and link.address in self._finder.configured:
            return [*self.on_keeper_lost(), GiveUp(problem)]
        warning = self._warn_once(link.address, f"{problem} (still trying)")
        return warning + self._leave(link, problem, now_ms)

    def _leave(
        self,
        link: Link,
        reason: str,
        now_ms: int,
        refusal: Refusal | None = None,
        silent: bool = False,
    ) -> list[AgentEffect]:
        self._link = None
        self._held.outbox.disconnected()
        effects: list[AgentEffect] = [HangUp(link.id)]
        if link.joined:
            self._warn_of_outage_ms = now_ms + QUIET_OUTAGE_MS
            effects.append(Log(f"left the primary at {link.address}: {reason}"))
        redirect = refusal.redirect if refusal else ""
        round_ended = self._finder.missed(link.address, now_ms, redirect, silent, bool(refusal))
        if round_ended and self._warn_of_outage_ms <= now_ms:
            effects += self._warn_once(
                "outage",
                f"no primary among {', '.join(self._finder.addresses)} ({link.address}: {reason}). "
                "Jobs keep running, and this worker keeps trying",
            )
        return effects + self._advance(now_ms)

    def _advance(self, now_ms: int) -> list[AgentEffect]:
        """Do whatever is due, short of giving up on a controller."""
        link, effects = self._link, self._health.begin_due(now_ms)
        if link is None and self._held.journal and self._finder.due_ms <= now_ms:
            effects += self._dial(now_ms)
        elif link and link.joined:
            effects += self._health.verdicts.send(link, now_ms)
            while results := self._held.outbox.take(link.next_seq, now_ms):
                effects.append(link.send(Report(results)))
            if self._heartbeat_due_ms(link) <= now_ms:
                effects.append(link.ask_for_contact(Heartbeat(), now_ms, self._finder.patience_ms))
                effects += self._report(link, now_ms) if link.report_ms <= now_ms else ()
        return effects

    def _report(self, link: Link, now_ms: int) -> list[AgentEffect]:
        link.report_ms = now_ms + self._finder.spread_ms
        return self._bulletins.regular(link, self._held.running())

    def _dial(self, now_ms: int) -> list[AgentEffect]:
        if not self._links:
            self._warn_of_outage_ms = now_ms + QUIET_OUTAGE_MS
        self._links += 1
        self._bulletins.on_new_link()
        self._health.verdicts.on_new_link()
        address = self._finder.choose(now_ms)
        self._link = Link(self._links, address, now_ms + self._finder.patience_with(address))
        return [Dial(self._links, address)]

    def _heartbeat_due_ms(self, link: Link) -> int:
        if link.contact_seq:
            return NEVER
        # A report that stays unanswered is the first sign of a frozen primary, so ask early.
        suspicious_ms = max(self._held.outbox.oldest_sent_ms, link.contact_sent_ms)
        return min(link.heartbeat_ms, suspicious_ms + self._finder.patience_ms // 2)

    def _warn_once(self, kind: str, text: str) -> list[AgentEffect]:
        if kind in self._warned:
            return []
        self._warned.add(kind)
        return [Log(text, warning=True)]

    def _current(self, link_id: int) -> Link | None:
        return self._link if self._link is not None and self._link.id == link_id else None

"""Raft joined to the state machine and to the disk."""

import logging
from random import Random

from xce.controller.core.admission import Admission
from xce.controller.core.archive import Archive
from xce.controller.core.backlog import Backlog
from xce.controller.core.chores import Chores
from xce.controller.core.departures import Departures
from xce.controller.core.effects import (
    ChoreDone,
    ChunkRead,
    DiskResult,
    Effect,
    LogFull,
    LogSynced,
    Note,
    SnapshotReceived,
    SnapshotSaved,
    SnapshotsPruned,
    StoreChunk,
)
from xce.controller.core.links import Links
from xce.controller.core.observatory import Observatory
from xce.controller.core.persistence import LogWriter, Snapshotter
from xce.controller.core.primary import Primary
from xce.controller.core.setup import Setup
from xce.history.tasks import HistoryRead, HistoryWritten
from xce.model.commands import AwaitRestore, Marked, Outcome, RaiseVersion, SetConfig, stamp
from xce.model.config import Settings
from xce.model.config_text import DEFAULT_TEXT
from xce.model.errors import Refusal, Status, XceError
from xce.model.messages import Done
from xce.raft.effects import Stored
from xce.raft.founding import Founding
from xce.raft.membership import Membership, Peer
from xce.raft.messages import CHUNK_BYTES, EntryKind
from xce.raft.node import Raft
from xce.raft.timing import ELECTION_MAX_MS, NEVER
from xce.state.apply import apply, skip
from xce.state.image import NewerState
from xce.state.tables import State

# Entries applied and jobs changed in one turn of the loop, so that heartbeats get through.
WORK_PER_TURN = 500
_APPLY_BYTES = 1024 * 1024
# Nobody waits for a standby to apply, and a run of entries costs far less than each by itself.
STANDBY_APPLY_MS = 20
STANDBY_APPLY_BYTES = 16 * 1024


def _cannot_apply(lsn: int, error: Exception) -> XceError:
    return XceError(
        f"the entry at LSN {lsn} can't be applied ({type(error).__name__}: {error}), and the "
        "controller has stopped rather than skip it. If a newer release wrote it, upgrade XCE "
        f"here. Otherwise report it as a bug, with `xce wal dump DATA_DIR --from {lsn}`."
    )


class Replica:
    def __init__(
        self,
        setup: Setup,
        incarnation: int,
        stored: Stored,
        state: State,
        history: HistoryWritten,
        observatory: Observatory,
        links: Links,
        effects: list[Effect],
        random: Random,
        now: int,
    ) -> None:
        self.raft = Raft(Peer(setup.name, incarnation), stored, random, now)
        self.state = state
        self.admission = Admission(effects)
        self.primary: Primary | None = None
        self.observatory = observatory
        self.writer = LogWriter(self.raft, observatory.meters, effects)
        self.archive = Archive(state, history, self.raft, links, effects, now)
        self.departures = Departures(self.archive, self.raft)
        self.snapshotter = Snapshotter(self.raft, self.archive.feed, effects, now)
        self._setup, self._links, self._effects, self._random = setup, links, effects, random
        self.backlog = Backlog()
        self.chores = Chores(setup, self.snapshotter, effects)
        self._replay_lsn = self.raft.log.last_lsn  # An earlier process has acted on these marks.
        self._raised = (0, 0)  # The term and version of our latest proposal to upgrade.
        self._foreigners_noted = 0
        self._apply_ms = 0
        self._membership: Membership | None = None
        self._leader: tuple[int, str | None] = (0, None)
        self._elected_term = self.raft.term  # One from before our start is no election of ours.
        self._led_ms = now  # When we last knew of a leader.

    def found_cluster_if_first(self, now: int) -> None:
        raft, founders = self.raft, self._setup.founders
        if raft.log.last_lsn == 0 and raft.me.name == next(iter(founders)):
            raft.founding = Founding(raft.me, founders, self._first_commands, self._random, now)

    def _first_commands(self) -> list[bytes]:
        # In the log, so that no later release's defaults can change what a replay does.
        commands = [stamp(SetConfig(DEFAULT_TEXT, Settings()), at_ms=0)]
        hellos = filter(None, map(self._links.hello_of, self._setup.founders))
        if self._setup.awaits_restore or any(hello.awaits_restore for hello in hellos):
            commands.append(stamp(AwaitRestore(), at_ms=0))
        return commands

    @property
    def addresses(self) -> dict[str, str]:
        members = self.raft.log.membership.members
        return {member.name: member.address for member in members} or self._setup.founders

    @property
    def deadline(self) -> int:
        """For all but what `replication_deadline` covers."""
        if self.backlog:
            return 0
        own = min(self.writer.deadline, self.snapshotter.deadline(self.state))
        own = min(own, self.archive.deadline, self.departures.deadline)
        own = min(own, self.observatory.trends.deadline)
        return min(own, self.primary.deadline) if self.primary else own

    @property
    def replication_deadline(self) -> int:
        return min(self._apply_ms, self.raft.deadline)

    def fenced_reason(self, now: int) -> str:
        raft = self.raft
        if self.writer.problem:
            return self.writer.problem
        if raft.leader or now - self._led_ms < ELECTION_MAX_MS:
            return ""
        if raft.log.last_lsn == 0:
            return "it has no data, and waits for a primary or for all founders to start"
        return "it can't reach a majority of the controllers, or they no longer count it in"

    def not_primary(self, now: int) -> Refusal:
        name, leader = self._setup.name, self.raft.leader
        if leader and leader != name:
            text = f"{name} is not the primary: ask {leader}"
            return Refusal(Status.NOT_PRIMARY, text, self._links.address_of(leader))
        if reason := self.fenced_reason(now):
            return Refusal(Status.FENCED, f"{name} is fenced: {reason}")
        return Refusal(Status.NOT_PRIMARY, f"{name} knows of no primary: an election is under way")

    def on_disk(self, result: DiskResult, now: int) -> None:
        match result:
            case LogSynced():
                self.writer.on_synced(self.state, now)
            case LogFull():
                self.writer.on_full(result, now)
            case SnapshotSaved():
                self.snapshotter.on_saved(result, self.state, now)
            case SnapshotsPruned():
                self.writer.trim_through = result.trim_through
            case ChunkRead():
                self._on_chunk_read(result)
            case SnapshotReceived():
                self._on_snapshot_received(result)
            case ChoreDone():
                self.chores.on_done(result)
            case HistoryWritten():
                self.archive.feed.on_written(result, now)
            case HistoryRead():
                self.archive.on_read(result)

    def follow_role(self, now: int, wall_ms: int) -> Primary | None:
        """Keep `primary` in step with Raft. Nothing may be asked of it without this call."""
        raft, primary = self.raft, self.primary
        if primary and primary.consensus.leadership is not raft.leadership:
            self._apply_committed()  # So that what did commit is not reported as unknown.
            primary.abandon(self.not_primary(now))
            primary = self.primary = None
        if primary is None and raft.leadership:
            primary = self.primary = Primary(
                raft.leadership,
                raft.log,
                self.state,
                self._setup,
                self.chores,
                self.backlog,
                self._effects,
                self.archive,
                self.admission.callers,
                self.observatory,
            )
        if primary:
            primary.set_time(now, wall_ms)
        return primary

    def flush(self, now: int, wall_ms: int) -> None:
        primary = self.follow_role(now, wall_ms)
        if now >= self._schedule_apply(now):
            self._apply_committed()
        self.archive.deliver()
        for departure in self.departures.take_cleared(now):
            if primary:
                primary.on_request(departure.call, departure.request)
            else:
                departure.call.answer(self.not_primary(now))
        if primary:
            primary.advance(now)
            if self._setup.state_version > self.state.version and primary.is_ready:
                self._raise_version(primary)
        self.backlog.advance()
        raft, state = self.raft, self.state
        raft.durability.lazy_ms = state.config.settings.persist.wal_sync_ms
        self._flush_raft(now)
        if now >= self.snapshotter.deadline(state):
            self.snapshotter.save(state, now)
        self.archive.flush(now)
        self.observatory.trends.flush(state, now, wall_ms)
        self._note_leader(now)
        if len(raft.of_another_history) != self._foreigners_noted:
            self._note_foreigners()
        if (primary and primary.consensus.leadership) is not raft.leadership:
            self.follow_role(now, wall_ms)
        self._schedule_apply(now)

    def replicate(self, now: int, wall_ms: int) -> bool:
        """Do only what replication calls for. Return whether that was all there is to do."""
        raft, primary, membership = self.raft, self.primary, self._membership
        if not self._has_same_leader():
            return False
        if now >= self._schedule_apply(now):
            if primary is None:
                return False
            primary.set_time(now, wall_ms)
            self._apply_committed()
        if primary and primary.has_work:
            return False
        self._flush_raft(now)
        self._schedule_apply(now)
        return self._has_same_leader() and membership is raft.log.membership

    def _has_same_leader(self) -> bool:
        raft, primary = self.raft, self.primary
        leadership = primary and primary.consensus.leadership
        return leadership is raft.leadership and (raft.term, raft.leader) == self._leader

    def _flush_raft(self, now: int) -> None:
        output = self.raft.flush(now)
        if self._membership is not self.raft.log.membership:
            self._on_membership(now)
        if output.batch or now >= self.writer.deadline:
            self.writer.write(output.batch, self.state, now)
        for peer, message in output.messages:
            self._links.send(peer, message)
        if output.chunks_to_send or output.chunks_to_store:
            self._effects += output.chunks_to_send
            self._effects += map(StoreChunk, output.chunks_to_store)

    def _schedule_apply(self, now: int) -> int:
        log, lsn = self.raft.log, self.state.lsn
        if lsn >= log.commit_lsn:
            self._apply_ms = NEVER
        elif (
            self.primary
            or self.backlog
            or log.bytes_between(lsn, log.commit_lsn) > STANDBY_APPLY_BYTES
        ):
            self._apply_ms = 0
        else:
            self._apply_ms = min(self._apply_ms, now + STANDBY_APPLY_MS)
        return self._apply_ms

    def _apply_committed(self) -> None:
        log, state, primary = self.raft.log, self.state, self.primary
        if state.lsn >= log.commit_lsn:
            return
        own_term = primary.consensus.leadership.term if primary else None
        work = 0
        for entry in log.entries_after(state.lsn, log.commit_lsn, _APPLY_BYTES):
            outcome: Outcome = Done()
            if entry.kind is EntryKind.COMMAND:
                try:
                    outcome = apply(state, entry.lsn, entry.payload)
                except Exception as error:
                    raise _cannot_apply(entry.lsn, error) from error
            else:
                skip(state, entry.lsn)
            self.archive.feed.on_applied()  # First, since whoever hears of the entry may ask.
            if self.observatory.on_applied(state) and primary:
                primary.on_news()
            if primary and entry.term == own_term:
                primary.on_applied(outcome)
            elif isinstance(outcome, Marked) and entry.lsn > self._replay_lsn:
                self.chores.on_mark(outcome.purpose, state, log.membership.history, None)
            if state.version > self._setup.state_version:
                raise NewerState(state.version, self._setup.state_version)
            work += 1 + len(state.changed_jobs)
            if work >= WORK_PER_TURN:
                break
        self.admission.close_revoked(state.tokens)

    def _raise_version(self, primary: Primary) -> None:
        """A member that is out of reach may run any release, so it holds the cluster back."""
        hellos = [self._links.hello_of(name) for name in self.addresses if name != self._setup.name]
        known = [hello.state_version if hello else 0 for hello in hellos]
        version = min([self._setup.state_version, *known])
        if version > self.state.version and self._raised != (self.raft.term, version):
            self._raised = (self.raft.term, version)
            self._effects.append(Note(f"every controller knows version {version}: moving to it"))
            primary.consensus.write(RaiseVersion(version))

    def _on_chunk_read(self, result: ChunkRead) -> None:
        if result.chunk:
            self._links.send(result.peer, result.chunk)
        else:
            text = f"can't send a snapshot to {result.peer}, so taking a new one: {result.problem}"
            self._effects.append(Note(text, logging.WARNING))
            self.snapshotter.want()

    def _on_snapshot_received(self, result: SnapshotReceived) -> None:
        if result.loaded is None:
            self.raft.on_snapshot_loaded(None)
            text = f"a received snapshot was dropped, and will be sent again: {result.problem}"
            self._effects.append(Note(text, logging.WARNING))
            return
        snapshot, state = result.loaded
        if self.raft.on_snapshot_loaded(snapshot):
            self.state = state
            self.admission.close_revoked(state.tokens)
            self.archive.feed.on_installed(state)
            self.observatory.news.start_from(state)
            chunks = -(-snapshot.size // CHUNK_BYTES)
            text = (
                f"installed a snapshot at LSN {state.lsn} ({snapshot.size} bytes, {chunks} chunks)"
            )
            self._effects.append(Note(text))
        self.snapshotter.prune(self.state)

    def _on_membership(self, now: int) -> None:
        previous, self._membership = self._membership, self.raft.log.membership
        self._links.set_members(self.addresses, now)
        if self._membership.members and previous != self._membership:
            members = self._membership.members
            names = (each.name if each.voter else f"{each.name} (learner)" for each in members)
            self._effects.append(Note(f"the members are {', '.join(names)}"))

    def _note_foreigners(self) -> None:
        names = sorted(self.raft.of_another_history)
        self._foreigners_noted = len(names)
        text = (
            f"ignoring {', '.join(names)}, whose data is from another founding of this cluster. "
            "Stop the side that is out of date, and start it with an empty data directory."
        )
        self._effects.append(Note(text, logging.ERROR))

    def _note_leader(self, now: int) -> None:
        term, leader = self.raft.term, self.raft.leader
        if leader or self._leader[1]:
            self._led_ms = now
        if (term, leader) != self._leader and (leader or self._leader[1]):
            text = f"the primary is {leader}, in term {term}" if leader else "there is no primary"
            self._effects.append(Note(text))
        if leader and term > self._elected_term:
            self._elected_term = term
            self.observatory.meters.elections += 1
        self._leader = (term, leader)

"""Everything that a leader holds for its term. It is dropped whole when the role ends."""

from xce.raft.effects import Output
from xce.raft.log import RaftLog
from xce.raft.membership import Member, Membership, Peer, majority_value
from xce.raft.messages import AppendReply, Entry, EntryKind, SnapshotChunkReply, TakeOver
from xce.raft.replication import Replication
from xce.raft.timing import COMMIT_NOTICE_MS, ELECTION_MAX_MS, HANDOVER_MS, HEARTBEAT_MS

# A learner is promoted once it is this close, so that commits never wait long for a new voter.
CAUGHT_UP_BYTES = 256 * 1024


class Leadership:
    def __init__(self, me: Peer, term: int, log: RaftLog, now: int) -> None:
        self.term = term
        self.followers: dict[str, Replication] = {}
        self.successor: str | None = None  # While it hands over, it takes no proposals.
        self.deadline = now + HEARTBEAT_MS
        self._me, self._log, self._since_ms = me, log, now
        self._heartbeat_ms = now
        self._handover_deadline = 0
        self._has_asked_successor = False
        self._round = 1
        self._is_round_wanted = False
        self._strangers: dict[str, int] = {}  # Members that answer under another incarnation.
        self._track_members()
        # Entries of earlier terms commit only behind one of ours, and until then we can't know
        # how far the last leader got.
        self.first_lsn = self._append(EntryKind.NO_OP, b"")

    @property
    def is_established(self) -> bool:
        return self._log.commit_lsn >= self.first_lsn

    def propose(self, payload: bytes) -> int:
        """Append a command and return its LSN. It is ours if the entry there has our term."""
        return self._append(EntryKind.COMMAND, payload)

    def _append(self, kind: EntryKind, payload: bytes) -> int:
        lsn = self._log.last_lsn + 1
        self._log.append((Entry(self.term, lsn, kind, payload),))
        return lsn

    # Reads

    def next_round(self, *, urgent: bool) -> int:
        """Return the round whose confirmation proves that we led after this call.

        One that is not urgent waits for the next heartbeat.
        """
        self._is_round_wanted |= urgent or self._voters == [self._me]
        return self._round + 1

    @property
    def confirmed_round(self) -> int:
        rounds = [follower.round for follower in self._voting_followers]
        return majority_value([*rounds, self._round] if self._is_voter else rounds)

    # Replication

    def on_reply(
        self, sender: Peer, reply: AppendReply | SnapshotChunkReply, now: int, output: Output
    ) -> None:
        follower = self.followers.get(sender.name)
        if follower is None:
            return
        if follower.peer != sender:
            self._strangers[sender.name] = sender.incarnation
            return
        self._strangers.pop(sender.name, None)
        if isinstance(reply, SnapshotChunkReply):
            follower.on_chunk_reply(reply, now, output)
        else:
            follower.on_reply(reply, self._round, now, output)
            self.count_commits(now)

    def count_commits(self, now: int) -> None:
        log = self._log
        synced = [follower.matched_lsn for follower in self._voting_followers]
        if self._is_voter:
            synced.append(log.synced_lsn)
        lsn = majority_value(synced)
        if lsn > log.commit_lsn and lsn >= self.first_lsn:
            log.commit_through(lsn)
            self.deadline = min(self._heartbeat_ms + HEARTBEAT_MS, now + COMMIT_NOTICE_MS)

    def send(self, now: int, output: Output) -> None:
        """Send all that has gathered since the last call."""
        is_due = now >= self.deadline
        if is_due or self._strangers:
            self._admit_members(now)
        for follower in self.followers.values():
            follower.send_entries(self._round, output)
        if is_due or self._is_round_wanted:
            self._round, self._is_round_wanted = self._round + 1, False
            self._heartbeat_ms, self.deadline = now, now + HEARTBEAT_MS
            for follower in self.followers.values():
                follower.send_heartbeat(self._round, output)
                follower.check_transfer(now, output)
        if self.successor is not None:
            self._continue_handover(self.successor, now, output, repeat=is_due)

    def able(self, now: int) -> list[Peer]:
        return [self._me, *(each.peer for each in self.followers.values() if each.is_able(now))]

    def has_lost_quorum(self, now: int) -> bool:
        if now - self._since_ms < ELECTION_MAX_MS:
            return False
        heard = (each.peer for each in self.followers.values() if each.is_responsive(now))
        return not self._log.membership.is_majority([self._me, *heard])

    def oldest_lsn_needed(self, now: int) -> int:
        """Compacting past this would send a follower that is catching up back to a snapshot."""
        needs = [
            each.transfer.snapshot.point.lsn if each.transfer else each.matched_lsn
            for each in self.followers.values()
            if each.is_responsive(now)
        ]
        return min(needs, default=self._log.last_lsn)

    # Membership

    @property
    def may_change_membership(self) -> bool:
        """One change at a time, and none while an earlier leader's could still surface."""
        log = self._log
        return self.is_established and not log.is_changing_membership and self.successor is None

    def keeps_quorum(self, membership: Membership, now: int) -> bool:
        return membership.is_majority(self.able(now))

    def change_membership(self, membership: Membership) -> int:
        """Append a membership that differs by at most one voter, and return its LSN."""
        if not self.may_change_membership:
            raise AssertionError("another change of membership may be under way")
        if len(set(membership.voters) ^ set(self._voters)) > 1 or not membership.voters:
            raise AssertionError("majorities of the two memberships might not overlap")
        lsn = self._append(EntryKind.MEMBERSHIP, membership.encode())
        self._track_members()
        return lsn

    @property
    def is_removed(self) -> bool:
        return not self._is_voter and not self._log.is_changing_membership

    def _track_members(self) -> None:
        log, known = self._log, self.followers
        self.followers = {}
        for member in log.membership.members:
            if member.name != self._me.name:
                follower = known.get(member.name)
                if follower is None or follower.peer != member.peer:
                    follower = Replication(member.peer, self.term, log, log.last_lsn + 1)
                self.followers[member.name] = follower
        self._voters = log.membership.voters
        self._is_voter = self._me in self._voters
        self._voting_followers = [
            follower for follower in self.followers.values() if follower.peer in self._voters
        ]

    def _admit_members(self, now: int) -> None:
        """Take a new incarnation in as a learner, and make a learner that has caught up a voter."""
        if not self.may_change_membership:
            return
        log = self._log
        for member in log.membership.members:
            follower = self.followers.get(member.name)
            if follower is None:
                continue
            if member.name in self._strangers:
                incarnation = self._strangers.pop(member.name)
                changed = Member(member.name, incarnation, member.address, voter=False)
            elif not member.voter and self._is_caught_up(follower, now):
                changed = Member(member.name, member.incarnation, member.address, voter=True)
            else:
                continue
            membership = log.membership.including(changed)
            if self.keeps_quorum(membership, now):
                self.change_membership(membership)
                return

    def _is_caught_up(self, follower: Replication, now: int) -> bool:
        log, matched = self._log, follower.matched_lsn
        return (
            follower.is_able(now)
            and matched >= max(log.base_lsn, self.first_lsn)
            and log.bytes_between(matched, log.commit_lsn) <= CAUGHT_UP_BYTES
        )

    # Handover

    def best_successor(self, now: int) -> str | None:
        able = [each for each in self._voting_followers if each.is_able(now)]
        return max(able, key=lambda each: each.matched_lsn).peer.name if able else None

    def hand_over(self, successor: str, now: int) -> None:
        self.successor, self._handover_deadline = successor, now + HANDOVER_MS
        self._has_asked_successor = False

    def _continue_handover(self, successor: str, now: int, output: Output, *, repeat: bool) -> None:
        log = self._log
        if now >= self._handover_deadline:
            self.successor = None
        elif self.followers[successor].matched_lsn == log.commit_lsn == log.last_lsn and (
            repeat or not self._has_asked_successor
        ):
            self._has_asked_successor = True
            output.messages.append((successor, TakeOver(self.term, log.membership.history)))

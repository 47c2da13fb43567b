"""One Raft node: terms, votes and changes of role.

The host calls the `on_` methods as things happen, and then `flush`, which acts on timers and
returns what to do. Each call runs to its end, so nothing can change between a check and its use.
"""

from random import Random

from xce.raft.durability import Durability
from xce.raft.effects import Output, Snapshot, Stored
from xce.raft.election_timer import ElectionTimer
from xce.raft.following import Following, SnapshotReceiver
from xce.raft.founding import Founding
from xce.raft.leadership import Leadership
from xce.raft.log import RaftLog
from xce.raft.membership import Peer
from xce.raft.messages import (
    Append,
    AppendReply,
    Message,
    PreVote,
    PreVoteReply,
    SnapshotChunk,
    SnapshotChunkReply,
    Survey,
    SurveyReply,
    TakeOver,
    Vote,
    VoteReply,
)

# The most log that a leader keeps, beyond its snapshot, for a follower that is catching up.
CATCH_UP_BYTES = 256 * 1024 * 1024


class Raft:
    def __init__(self, me: Peer, stored: Stored, random: Random, now: int) -> None:
        self.me = me
        self.log = RaftLog(stored)
        self.durability = Durability(self.log, stored.hard_state, now)
        self.term, self.voted_for = stored.hard_state.term, stored.hard_state.voted_for
        if self.log.last_term > self.term:  # A snapshot got to the disk before its term did.
            self.term, self.voted_for = self.log.last_term, None
        self.leader: str | None = None  # Whom we believe to be leading now.
        self.leadership: Leadership | None = None
        self.founding: Founding | None = None
        self.of_another_history: set[str] = set()  # Peers that we have had to ignore.
        self._following: Following | None = None
        self._receiver = SnapshotReceiver()
        self._timer = ElectionTimer(random, now)
        self._pre_votes: set[Peer] | None = None
        self._votes: set[Peer] | None = None
        self._is_vote_syncing = False
        self._dropped_tail = stored.dropped_tail
        self._output = Output()
        if self.log.membership.voters == [me]:
            self._timer.deadline = now

    @property
    def is_voter(self) -> bool:
        return self.me in self.log.membership.voters

    @property
    def is_campaigning(self) -> bool:
        return self._pre_votes is not None or self._votes is not None

    @property
    def deadline(self) -> int:
        """When `flush` must be called, if nothing happens before."""
        role = self.leadership or self.founding or self._timer
        return min(role.deadline, self.durability.deadline)

    def flush(self, now: int) -> Output:
        if self.founding:
            self._found(self.founding, now)
        if not self.leadership and now >= self._timer.deadline:
            self._on_timeout(now)
        if self.leadership:
            self._lead(self.leadership, now)
        output, self._output = self._output, Output()
        output.batch = self.durability.next_batch(self.term, self.voted_for, now)
        return output

    # Events

    def on_message(self, sender: Peer, message: Message, now: int) -> None:
        """Raises `RolledBack` if the message shows that we have lost synced entries."""
        if isinstance(message, Append | SnapshotChunk | PreVote | Vote | TakeOver):
            if self.log.membership.history not in (0, message.history):
                self.of_another_history.add(sender.name)
                return
            self.founding = None  # Only a founded cluster sends these.
        match message:
            case Survey():
                self._send(sender, SurveyReply(self.term, message.round, self.log.last_lsn == 0))
            case SurveyReply():
                if self.founding:
                    self.founding.on_reply(sender, message)
            case PreVote():
                self._on_pre_vote(sender, message, now)
            case PreVoteReply(granted=True):
                if self._pre_votes is not None and message.term == self.term + 1:
                    self._pre_votes.add(sender)
                    self._count_pre_votes(self._pre_votes, now)
            case _ if message.term >= self.term:
                if message.term > self.term:
                    self._enter_term(message.term, now)
                self._on_current_message(sender, message, now)
            case Append() | SnapshotChunk():
                # Only our term matters here. The sender's round is of another term.
                self._send(sender, AppendReply(self.term, False, lsn=0, round=0))

    def on_synced(self, now: int) -> None:
        """The last batch is durable."""
        self.durability.on_synced(now)
        if self._is_vote_syncing and self.durability.has_synced(self.term, self.voted_for):
            self._is_vote_syncing = False
            self._on_vote_synced(now)
        if self.leadership:
            self.leadership.count_commits(now)
        elif self._following:
            self._following.acknowledge(self._output, only_news=True)

    def on_peer_down(self, name: str, now: int) -> None:
        """A dial was refused or reset, so there is no need to wait out its silence."""
        if self.leadership and (follower := self.leadership.followers.get(name)):
            follower.heard_ms = None
        self.on_peer_not_leading(name, now)

    def on_peer_not_leading(self, name: str, now: int) -> None:
        """This ends only our own loyalty, so one broken link deposes nobody."""
        if name == self.leader and not self.leadership:
            self.leader = None
            others = (voter.name for voter in self.log.membership.voters if voter.name != name)
            self._timer.on_leader_crashed(sum(other > self.me.name for other in others), now)

    def on_snapshot_saved(self, snapshot: Snapshot, keep_bytes: int, now: int) -> None:
        """Compact the log behind a snapshot of our own, but for its last `keep_bytes`."""
        log, lsn = self.log, snapshot.point.lsn
        if lsn <= log.snapshot.point.lsn:
            return
        through = log.reach_back(lsn, keep_bytes)
        if self.leadership:
            needed = self.leadership.oldest_lsn_needed(now)
            if needed >= log.reach_back(lsn, CATCH_UP_BYTES):
                through = min(through, needed)
        log.compact(snapshot, through)

    def on_snapshot_loaded(self, snapshot: Snapshot | None) -> bool:
        """A received file is durable, or was unusable. Return whether to adopt its state."""
        self._receiver.finish()
        # A leader's log holds every committed entry, so it has no use for one.
        if snapshot is None or snapshot.point.lsn <= self.log.commit_lsn or self.leadership:
            return False
        self.log.install(snapshot)
        if self._following:
            self._following.acknowledge(self._output, only_news=True)
        return True

    def _on_current_message(self, sender: Peer, message: Message, now: int) -> None:
        match message:
            case Append():
                self._follow(sender, now).on_append(message, self._output)
            case AppendReply() | SnapshotChunkReply() if self.leadership:
                self.leadership.on_reply(sender, message, now, self._output)
            case SnapshotChunk():
                following = self._follow(sender, now)
                if message.lsn <= self.log.commit_lsn:
                    following.acknowledge(self._output)
                else:
                    self._receiver.on_chunk(sender.name, message, self._output)
            case Vote():
                self._on_vote(sender, message)
            case VoteReply(granted=True) if self._votes is not None:
                self._votes.add(sender)
                self._count_votes(self._votes, now)
            case TakeOver() if self._may_stand(now):
                self._stand(now)

    # Elections

    def _may_stand(self, now: int) -> bool:
        log = self.log
        # A leader whose own removal is not committed may hold the only copy of that entry, and
        # then nobody else can win its vote.
        is_leaving = self.me in log.membership_at(log.commit_lsn).voters
        return (self.is_voter or is_leaving) and not self.durability.is_stuck(now)

    def _on_timeout(self, now: int) -> None:
        self.leader = None
        self._timer.restart(now)
        if self._may_stand(now) and not self._is_vote_syncing:
            log = self.log
            self._pre_votes = {self.me}
            self._ask(PreVote(self.term + 1, log.membership.history, log.last_lsn, log.last_term))
            self._count_pre_votes(self._pre_votes, now)

    def _on_pre_vote(self, sender: Peer, ask: PreVote, now: int) -> None:
        """Say whether we would vote for the sender. Our term and our vote stay as they are."""
        is_loyal = self.leadership or self._is_vote_syncing or self._timer.is_loyal(now)
        granted = ask.term > self.term and self._is_up_to_date(ask) and not is_loyal
        if granted and self._timer.is_ranked(now) and self._may_stand(now):
            ours = (self.log.last_term, self.log.last_lsn, self.me.name)
            granted = (ask.last_term, ask.last_lsn, sender.name) > ours
            if granted:
                self._pre_votes = None
                self._timer.yield_to_peer(now)
        granted = granted and self._timer.endorse(sender.name, now)
        self._send(sender, PreVoteReply(ask.term if granted else self.term, granted))

    def _is_up_to_date(self, ask: PreVote | Vote) -> bool:
        return (ask.last_term, ask.last_lsn) >= (self.log.last_term, self.log.last_lsn)

    def _count_pre_votes(self, pre_votes: set[Peer], now: int) -> None:
        if self.log.membership.is_majority(pre_votes):
            self._stand(now)

    def _stand(self, now: int) -> None:
        self._enter_term(self.term + 1, now)
        self._timer.on_standing()
        self.voted_for, self._is_vote_syncing = self.me, True

    def _on_vote(self, sender: Peer, ask: Vote) -> None:
        # Membership is not consulted: we may have been made a voter without hearing of it.
        if self.voted_for is None and self._is_up_to_date(ask):
            self.voted_for, self._is_vote_syncing, self._pre_votes = sender, True, None
        elif not (self.voted_for == sender and self._is_vote_syncing):
            self._send(sender, VoteReply(self.term, self.voted_for == sender))

    def _on_vote_synced(self, now: int) -> None:
        log = self.log
        if self.voted_for is not None and self.voted_for != self.me:
            self._timer.on_vote_given(now)
            self._send(self.voted_for, VoteReply(self.term, True))
        elif not self._following:
            self._timer.restart(now)
            self._votes = {self.me}
            self._ask(Vote(self.term, log.membership.history, log.last_lsn, log.last_term))
            self._count_votes(self._votes, now)

    def _count_votes(self, votes: set[Peer], now: int) -> None:
        if self.log.membership.is_majority(votes):
            self._votes = self._pre_votes = None
            self._timer.on_leader_heard(now)
            self.leader = self.me.name
            self.leadership = Leadership(self.me, self.term, self.log, now)

    # Changes of role

    def _enter_term(self, term: int, now: int) -> None:
        if self.leadership:
            self._timer.restart(now)
        self._timer.on_new_term(now)
        self.term, self.voted_for, self._is_vote_syncing = term, None, False
        self.leader = self.leadership = self._following = self._pre_votes = self._votes = None

    def _follow(self, leader: Peer, now: int) -> Following:
        if self.leadership:
            raise AssertionError(f"{leader.name} also leads term {self.term}")
        if self._following is None:
            self._following = Following(
                self.me, leader.name, self.term, self.log, self._dropped_tail
            )
        self.leader, self._pre_votes, self._votes = leader.name, None, None
        self._timer.on_leader_heard(now)
        self._following.is_stuck = self.durability.is_stuck(now)
        return self._following

    def _lead(self, leadership: Leadership, now: int) -> None:
        durability = self.durability
        # Alone with a slow disk, there is nobody better to lead.
        is_stuck = durability.is_stuck(now) and (durability.is_full or bool(leadership.followers))
        if is_stuck or leadership.is_removed:
            if successor := leadership.best_successor(now):
                take_over = TakeOver(self.term, self.log.membership.history)
                self._output.messages.append((successor, take_over))
        elif now < leadership.deadline or not leadership.has_lost_quorum(now):
            leadership.send(now, self._output)
            return
        self.leader = self.leadership = None
        self._timer.restart(now)

    def _found(self, founding: Founding, now: int) -> None:
        founding.ask(now, self._output)
        if entries := founding.genesis(self.term):
            self.founding = None
            self._enter_term(entries[0].term, now)
            self.log.append(entries)
            self._stand(now)

    def _ask(self, message: PreVote | Vote) -> None:
        for voter in self.log.membership.voters:
            if voter.name != self.me.name:
                self._send(voter, message)

    def _send(self, peer: Peer, message: Message) -> None:
        self._output.messages.append((peer.name, message))

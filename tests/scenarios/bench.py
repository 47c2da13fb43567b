"""Bare Raft nodes whose every delivery, sync and tick is made by hand."""

from random import Random

from xce.raft.effects import AppendEntries, HardState, Snapshot, Stored, TruncateAfter
from xce.raft.membership import Member, Membership, Peer
from xce.raft.messages import Append, Entry, EntryKind, TakeOver
from xce.raft.node import Raft

HISTORY = 7


class Node:
    """It has a clock of its own, which stands still until `wait`."""

    def __init__(self, peer, entries):
        self.peer, self.name, self.now = peer, peer.name, 0
        self.hard_state, self.entries = HardState(1, None, len(entries)), entries
        self.snapshot = Snapshot()
        self.restart()

    @property
    def log(self):
        return self.raft.log

    @property
    def leadership(self):
        return self.raft.leadership

    @property
    def payloads(self):
        entries = self.log.entries_after(self.log.base_lsn, self.log.last_lsn, 2**60)
        return [entry.payload for entry in entries if entry.kind is EntryKind.COMMAND]

    def restart(self):
        """Whatever was not synced is lost."""
        last_lsn = self.entries[-1].lsn if self.entries else self.snapshot.point.lsn
        stored = Stored(self.hard_state, self.snapshot, list(self.entries), last_lsn)
        self.raft = Raft(self.peer, stored, Random(0), self.now)
        self.batch, self.outbox, self.stored_chunks = None, [], []

    def flush(self):
        output = self.raft.flush(self.now)
        self.outbox += output.messages
        self.stored_chunks += output.chunks_to_store
        self.batch = self.batch or output.batch

    def wait(self, duration_ms):
        self.now += duration_ms
        self.flush()

    def sync(self):
        batch, self.batch = self.batch, None
        for change in batch.changes:
            if isinstance(change, AppendEntries):
                self.entries += change.entries
            else:
                kept = change.lsn if isinstance(change, TruncateAfter) else 0
                self.entries = [entry for entry in self.entries if entry.lsn <= kept]
        self.hard_state = batch.hard_state or self.hard_state
        self.raft.on_synced(self.now)
        self.flush()

    def receive(self, sender, *messages):
        for message in messages:
            self.raft.on_message(sender.peer, message, self.now)
        self.flush()

    def take(self, receiver):
        """Return what it has sent to `receiver`, which is thereby lost unless passed on."""
        taken = [message for name, message in self.outbox if name == receiver.name]
        self.outbox = [each for each in self.outbox if each[0] != receiver.name]
        return taken

    def deliver(self, receiver):
        messages = self.take(receiver)
        receiver.receive(self, *messages)
        return messages

    def stand(self):
        """Begin an election without a pre-vote, as in a handover."""
        self.receive(self, TakeOver(self.raft.term, HISTORY))

    def propose(self, payload):
        lsn = self.leadership.propose(payload)
        self.flush()
        return lsn

    def change_membership(self, membership):
        lsn = self.leadership.change_membership(membership)
        self.flush()
        return lsn


def new_nodes(voters, learners=0):
    """Return nodes that hold one committed entry, their membership. The first leads term 2."""
    peers = [Peer(f"c{number}", number) for number in range(1, voters + learners + 1)]
    members = (
        Member(peer.name, peer.incarnation, peer.name, position < voters)
        for position, peer in enumerate(peers)
    )
    genesis = Entry(1, 1, EntryKind.MEMBERSHIP, Membership(HISTORY, tuple(members)).encode())
    nodes = [Node(peer, [genesis]) for peer in peers]
    elect(*nodes)
    assert nodes[0].log.commit_lsn == 2
    return nodes


def exchange(*nodes, edit=lambda message: message):
    """Sync and deliver among these nodes until nothing is left. What they send to others is lost.

    `edit` may change a message, or return None to drop it.
    """
    by_name = {node.name: node for node in nodes}
    while any(node.batch or node.outbox for node in nodes):
        for node in nodes:
            if node.batch:
                node.sync()
            outbox, node.outbox = node.outbox, []
            for name, message in outbox:
                if name in by_name and (edited := edit(message)) is not None:
                    by_name[name].receive(node, edited)


def elect(candidate, *voters, **options):
    candidate.stand()
    exchange(candidate, *voters, **options)
    assert candidate.leadership


def without_entries(message):
    return None if isinstance(message, Append) and message.entries else message

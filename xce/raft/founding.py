"""How a cluster's first entries come to be written, once."""

from collections.abc import Callable
from random import Random

from xce.raft.effects import Output
from xce.raft.membership import Member, Membership, Peer
from xce.raft.messages import Entry, EntryKind, Survey, SurveyReply

# A cluster that began with one controller may have grown. If that founder returns empty, the
# later members dial it within this time, and it must hear them before it founds anything.
LONE_FOUNDER_WAIT_MS = 500
SURVEY_MS = 200


class Founding:
    """Held by the first-listed founder for as long as its log is empty."""

    def __init__(
        self,
        me: Peer,
        founders: dict[str, str],
        first_commands: Callable[[], list[bytes]],
        random: Random,
        now: int,
    ) -> None:
        self.deadline = now + (LONE_FOUNDER_WAIT_MS if len(founders) == 1 else 0)
        self._me, self._founders, self._first_commands = me, founders, first_commands
        self._history = random.getrandbits(63) + 1
        # Random, so that an answer to an earlier process of ours is not taken for a fresh one.
        self._round = random.getrandbits(62)
        self._empty: dict[str, tuple[Peer, int]] = {}

    def ask(self, now: int, output: Output) -> None:
        if now >= self.deadline:
            self.deadline, self._round = now + SURVEY_MS, self._round + 1
            self._empty = {self._me.name: (self._me, 0)}
            others = (name for name in self._founders if name != self._me.name)
            output.messages += [(name, Survey(self._round)) for name in others]

    def on_reply(self, sender: Peer, reply: SurveyReply) -> None:
        if reply.round == self._round and reply.empty and sender.name in self._founders:
            self._empty[sender.name] = (sender, reply.term)

    def genesis(self, own_term: int) -> list[Entry]:
        """Return the first entries once every founder has said, in one round, that it is empty."""
        if len(self._empty) < len(self._founders):
            return []
        term = 1 + max(own_term, *(term for _, term in self._empty.values()))
        members = tuple(
            Member(name, self._empty[name][0].incarnation, address, voter=True)
            for name, address in self._founders.items()
        )
        return [
            Entry(term, 1, EntryKind.MEMBERSHIP, Membership(self._history, members).encode()),
            *(
                Entry(term, lsn, EntryKind.COMMAND, command)
                for lsn, command in enumerate(self._first_commands(), 2)
            ),
        ]

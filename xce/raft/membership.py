"""Who belongs to the cluster, and what counts as a majority."""

from collections.abc import Collection

import msgspec

from xce.raft.messages import Value

MAX_MEMBERS = 9
UNKNOWN_INCARNATION = 0


class Peer(Value):
    """One life of a controller. A new data directory draws a new incarnation.

    A controller that lost its disk has forgotten its votes and what it acknowledged, so it must
    not count as the member that it was.
    """

    name: str
    incarnation: int


class Member(Value):
    name: str
    incarnation: int
    address: str
    voter: bool

    @property
    def peer(self) -> Peer:
        return Peer(self.name, self.incarnation)


class Membership(Value):
    """In force from the moment that its entry is in the log, committed or not."""

    # Drawn at the founding. Logs of two foundings may agree in terms and LSNs and yet differ,
    # so their holders ignore each other.
    history: int = 0
    members: tuple[Member, ...] = ()

    def find(self, name: str) -> Member | None:
        return next((member for member in self.members if member.name == name), None)

    @property
    def voters(self) -> list[Peer]:
        return [member.peer for member in self.members if member.voter]

    def is_majority(self, peers: Collection[Peer]) -> bool:
        voters = self.voters
        return 2 * sum(voter in peers for voter in voters) > len(voters)

    def including(self, member: Member) -> "Membership":
        """Add a member, or replace the one of the same name."""
        if self.find(member.name) is None:
            return Membership(self.history, (*self.members, member))
        members = (member if each.name == member.name else each for each in self.members)
        return Membership(self.history, tuple(members))

    def without(self, name: str) -> "Membership":
        return Membership(self.history, tuple(each for each in self.members if each.name != name))

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decode(payload: bytes) -> "Membership":
        return msgspec.msgpack.decode(payload, type=Membership)


def majority_value(values: list[int]) -> int:
    """Return the highest value that more than half of the voters have reached."""
    return sorted(values)[(len(values) - 1) // 2]

"""Which controller to try next, when, and for how long."""

from random import Random

SHORTEST_PAUSE_MS = 20
# The pause between rounds is this part of the outage so far: tens of milliseconds while an
# election runs, and the heartbeat interval once the cluster has been away for long.
OUTAGE_PER_PAUSE = 16
LONGEST_PATIENCE_MS = 16_000
UNVOUCHED_PATIENCE_MS = 2000
LEARNED_ADDRESSES = 64


class Finder:
    """Tries every controller once in a round, a redirect first, and pauses between rounds."""

    def __init__(
        self, configured: tuple[str, ...], learned: tuple[str, ...], random: Random
    ) -> None:
        self.configured = configured
        self.learned = learned
        self.interval_ms = 2000  # The heartbeat interval, once a primary has told it.
        self.spread_ms = 0  # Likewise.
        self.due_ms = 0
        self._is_spread_due = False
        self._random = random
        self._outage_began_ms: int | None = None
        self._tried: set[str] = set()
        self._lead = ""  # Where the primary is said to be.
        self._silences: dict[str, int] = {}
        self._shunned_until_ms: dict[str, int] = {}

    @property
    def addresses(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.learned, *self.configured)))

    @property
    def patience_ms(self) -> int:
        """How long a healthy controller may take to answer."""
        return max(500, min(self.interval_ms // 2, 1000)) + self.spread_ms // 8

    def patience_with(self, address: str) -> int:
        """Grows with each silence, so that an overloaded primary is reached in the end. It grows
        little for an address that nobody vouches for, which is more likely frozen."""
        vouched = address == self._lead or len(self.addresses) == 1
        longest_ms = max(
            self.patience_ms, LONGEST_PATIENCE_MS if vouched else UNVOUCHED_PATIENCE_MS
        )
        return min(self.patience_ms << min(self._silences.get(address, 0), 5), longest_ms)

    def choose(self, now_ms: int) -> str:
        if self._outage_began_ms is None:
            self._outage_began_ms = now_ms
        address = (self._untried(now_ms) or self.addresses)[0]
        self._tried.add(address)
        return address

    def found(self, address: str, now_ms: int) -> None:
        self._lead, self._outage_began_ms, self._is_spread_due = address, None, True
        self._tried.clear()
        self._silences.clear()
        self._shunned_until_ms.clear()
        # A primary that accepts each join and then hangs up must not be dialled in a tight loop.
        self.due_ms = now_ms + SHORTEST_PAUSE_MS

    def missed(
        self,
        address: str,
        now_ms: int,
        redirect: str = "",
        silent: bool = False,
        refused: bool = False,
    ) -> bool:
        """Note that `address` is not the primary, or no longer. Return whether a round ended."""
        if silent:
            self._silences[address] = self._silences.get(address, 0) + 1
            # Long enough for the others to elect, without another wait on the frozen one.
            self._shunned_until_ms[address] = now_ms + 2 * self.patience_ms
        # A connection that merely broke is tried again at once: only this worker may have lost it.
        if self._is_spread_due and self.spread_ms and (silent or refused or self._tried):
            self._is_spread_due = False
            self.due_ms = now_ms + self._random.randint(0, self.spread_ms)
        elif silent and self.spread_ms:  # It may be overloaded, and so may the next.
            self.due_ms = now_ms + self._random.randint(0, self.spread_ms // 2)
        if redirect:
            self._lead = redirect
        elif address == self._lead and address in self._tried:
            self._lead = ""
        if self._untried(now_ms):
            return False
        began_ms = now_ms if self._outage_began_ms is None else self._outage_began_ms
        self.pause(max(SHORTEST_PAUSE_MS, (now_ms - began_ms) // OUTAGE_PER_PAUSE), now_ms)
        return True

    def pause(self, longest_ms: int, now_ms: int) -> None:
        """End the round."""
        longest_ms = max(1, min(longest_ms, self.interval_ms), self.spread_ms)
        self._tried.clear()
        self.due_ms = now_ms + self._random.randint((longest_ms + 1) // 2, longest_ms)

    def learn(self, members: tuple[str, ...]) -> bool:
        """Take the primary's list of controllers. Return whether it is news."""
        members = tuple(sorted(filter(None, members)))[:LEARNED_ADDRESSES]
        if not members or members == self.learned:
            return False
        self.learned = members
        return True

    def _untried(self, now_ms: int) -> list[str]:
        return [
            address
            for address in (self._lead, *self.addresses)
            if address
            and address not in self._tried
            and self._shunned_until_ms.get(address, 0) <= now_ms
        ]

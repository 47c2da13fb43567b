"""When to ask for pre-votes, and whom to grant them to."""

from random import Random

from xce.raft.timing import (
    CRASH_RETRY_MS,
    CRASH_STAGGER_MS,
    CRASH_WINDOW_MS,
    CRASH_YIELD_MS,
    ELECTION_MAX_MS,
    ELECTION_MIN_MS,
    ENDORSEMENT_MS,
    MAX_ELECTION_DOUBLINGS,
)


class ElectionTimer:
    """There are two paths to an election.

    After silence, a random timeout picks who goes first. After a crash, every survivor learns of
    it at the same moment, so for a short window rank takes the place of randomness.
    """

    def __init__(self, random: Random, now: int) -> None:
        self._random = random
        self._elections = 0  # Stood in since a leader was last heard.
        self._loyal_until = 0
        self._crash_window_until = 0
        self._stagger_ms = 0
        self._endorsed = ("", 0)  # Who had our latest pre-vote, and until when.
        self.deadline = 0
        self.restart(now)

    def is_loyal(self, now: int) -> bool:
        """While true, pre-votes are refused: that keeps a returning node from deposing anyone."""
        return now < self._loyal_until

    def is_ranked(self, now: int) -> bool:
        """While true, pre-votes go only to a peer that ranks higher."""
        return now < self._crash_window_until

    def restart(self, now: int) -> None:
        if self.is_ranked(now):
            self.deadline = now + CRASH_RETRY_MS + self._stagger_ms
        else:
            scale = 2 ** min(max(self._elections - 1, 0), MAX_ELECTION_DOUBLINGS)
            self.deadline = now + scale * self._random.randint(ELECTION_MIN_MS, ELECTION_MAX_MS)

    def on_leader_heard(self, now: int) -> None:
        self._elections = self._crash_window_until = 0
        self.on_vote_given(now)

    def on_vote_given(self, now: int) -> None:
        self._loyal_until = now + ELECTION_MIN_MS
        self.restart(now)

    def on_new_term(self, now: int) -> None:
        self._loyal_until = 0
        if self.is_ranked(now):
            self._crash_window_until = 0
            self.restart(now)

    def on_standing(self) -> None:
        self._elections += 1

    def on_leader_crashed(self, rank: int, now: int) -> None:
        self._loyal_until, self._crash_window_until = 0, now + CRASH_WINDOW_MS
        self._stagger_ms = rank * CRASH_STAGGER_MS
        self.deadline = now + self._stagger_ms

    def endorse(self, name: str, now: int) -> bool:
        """Give our pre-vote to one peer at a time, so that two can't both gather a majority."""
        if now >= self._endorsed[1]:
            self._endorsed = (name, now + ENDORSEMENT_MS)
        return self._endorsed[0] == name

    def yield_to_peer(self, now: int) -> None:
        self.deadline = max(self.deadline, now + CRASH_YIELD_MS)

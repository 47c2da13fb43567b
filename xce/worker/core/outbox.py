"""Results on their way to the cluster. Each stays until a report that holds it is acknowledged."""

from itertools import islice

from xce.model import limits
from xce.model.attempts import AttemptId, AttemptResult
from xce.worker.core.supervision import NEVER

# A result need not wait for the commit of the one before; past this many, results pile up into
# larger reports instead.
REPORTS_IN_FLIGHT = 4
RESEND_MS = 5000
PAUSE_AFTER_REFUSAL_MS = 200


class Outbox:
    def __init__(self) -> None:
        self._results: dict[AttemptId, AttemptResult] = {}
        self._unsent: dict[AttemptId, None] = {}  # An ordered set.
        self._in_flight: dict[int, tuple[int, tuple[AttemptId, ...]]] = {}  # By seq: when, what.
        self._paused_until_ms = 0

    def __contains__(self, attempt: AttemptId) -> bool:
        return attempt in self._results

    def add(self, results: tuple[AttemptResult, ...]) -> None:
        for result in results:
            attempt = result.attempt
            if attempt not in self._results:
                self._results[attempt] = result
                self._unsent[attempt] = None

    def take(self, seq: int, now_ms: int) -> tuple[AttemptResult, ...]:
        """The results to send now as report `seq`, if any."""
        while now_ms >= self.oldest_sent_ms + RESEND_MS:
            self._take_back(next(iter(self._in_flight)))
        if now_ms < self.next_deadline() or not self._unsent:
            return ()
        attempts = tuple(islice(self._unsent, limits.RESULTS_PER_REPORT))
        for attempt in attempts:
            del self._unsent[attempt]
        self._in_flight[seq] = (now_ms, attempts)
        return tuple(self._results[attempt] for attempt in attempts)

    def awaits(self, seq: int) -> bool:
        return seq in self._in_flight

    def acknowledged(self, seq: int) -> tuple[AttemptId, ...]:
        _, attempts = self._in_flight.pop(seq)
        for attempt in attempts:
            del self._results[attempt]
        return attempts

    def refused(self, seq: int, now_ms: int) -> None:
        self._take_back(seq)
        self._paused_until_ms = now_ms + PAUSE_AFTER_REFUSAL_MS

    def disconnected(self) -> None:
        self._in_flight.clear()
        self._unsent = dict.fromkeys(self._results)
        self._paused_until_ms = 0

    @property
    def oldest_sent_ms(self) -> int:
        return next(iter(self._in_flight.values()))[0] if self._in_flight else NEVER

    def next_deadline(self) -> int:
        can_send = self._unsent and len(self._in_flight) < REPORTS_IN_FLIGHT
        return min(self._paused_until_ms if can_send else NEVER, self.oldest_sent_ms + RESEND_MS)

    def _take_back(self, seq: int) -> None:
        self._unsent.update(dict.fromkeys(self._in_flight.pop(seq)[1]))

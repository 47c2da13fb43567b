"""The results of recent writes, which make it harmless to send one again."""

from collections import OrderedDict

from xce.model.commands import Outcome
from xce.model.errors import Refusal, Status
from xce.model.identity import RequestId
from xce.model.limits import WRITE_WINDOW
from xce.model.record import Record


class KnownClient(Record):
    id: int
    user: str
    oldest_open: int
    highest: int
    last_lsn: int


class Remembered(Record):
    client: int
    sequence: int
    checksum: int
    outcome: Outcome


class Clients:
    def __init__(self) -> None:
        self.known: OrderedDict[int, KnownClient] = OrderedDict()  # Longest idle first.
        self.results: dict[tuple[int, int], Remembered] = {}
        # No forgotten client wrote after this LSN, so one that began here or later is new.
        self.horizon_lsn = 0

    def recall(self, request: RequestId, user: str, checksum: int, lsn: int) -> Outcome | None:
        """Return the answer to a write that must not be carried out now."""
        if not request.oldest_open <= request.sequence < request.oldest_open + WRITE_WINDOW:
            return Refusal(
                Status.INVALID,
                f"a write's sequence must be from its oldest open one to {WRITE_WINDOW - 1} beyond",
            )
        client = self.known.get(request.client)
        if client is None:
            if request.began_lsn < self.horizon_lsn or request.began_lsn >= lsn:
                return Refusal(
                    Status.CLIENT_FORGOTTEN,
                    "the cluster no longer knows this client, and can't tell whether this write "
                    "is a repeat: check its effect, and go on under a new client id",
                )
            return None
        if client.user != user:
            return Refusal(Status.FORBIDDEN, "another user has this client id: draw a new one")
        if request.sequence < client.oldest_open:
            return Refusal(Status.CONFLICT, "the client has already closed this request id")
        earlier = self.results.get((request.client, request.sequence))
        if earlier is None:
            return None
        if earlier.checksum != checksum:
            return Refusal(Status.CONFLICT, "this request id names another write: use a new one")
        return earlier.outcome

    def remember(
        self, request: RequestId, user: str, checksum: int, outcome: Outcome, lsn: int
    ) -> None:
        oldest_open, highest = request.oldest_open, request.sequence
        if client := self.known.pop(request.client, None):
            self._drop_results(client, below=oldest_open)
            oldest_open, highest = (
                max(oldest_open, client.oldest_open),
                max(highest, client.highest),
            )
        self.known[request.client] = KnownClient(request.client, user, oldest_open, highest, lsn)
        result = Remembered(request.client, request.sequence, checksum, outcome)
        self.results[request.client, request.sequence] = result

    def forget(self, client_id: int) -> None:
        if client := self.known.pop(client_id, None):
            self._drop_results(client, below=client.highest + 1)
            self.horizon_lsn = max(self.horizon_lsn, client.last_lsn)

    def _drop_results(self, client: KnownClient, below: int) -> None:
        for sequence in range(client.oldest_open, min(below, client.highest + 1)):
            self.results.pop((client.id, sequence), None)

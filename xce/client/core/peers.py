"""The addresses at which controllers may be, and what each last did."""

from collections.abc import Iterable, Iterator

from xce.client.core.links import Link
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput, Refusal, Refused, Status
from xce.model.messages import ControllerStatus
from xce.model.views import ControllerRole

LEARNED_ADDRESSES = 32

# How long a connection may say nothing before it is replaced. A firewall can drop one silently.
FIRST_PATIENCE_MS = 2000
NO_ANSWER = "no answer"


class Peer:
    def __init__(self, address: str, configured: bool) -> None:
        self.address = address
        self.configured = configured
        self.link: Link | None = None
        self.outcome = NO_ANSWER
        self.foreign = False  # It belongs to another cluster.
        self.redial_ms = 0
        self.patience_ms = FIRST_PATIENCE_MS


class Peers:
    def __init__(self, addresses: Iterable[str]) -> None:
        self._peers = {address: Peer(address, configured=True) for address in addresses}
        self._most = len(self._peers) + LEARNED_ADDRESSES

    def __iter__(self) -> Iterator[Peer]:
        return iter(list(self._peers.values()))

    def __getitem__(self, address: str) -> Peer:
        return self._peers[address]

    def learn(self, address: str) -> bool:
        """Add an address, and say whether it is new."""
        if address in self._peers or len(self._peers) >= self._most:
            return False
        try:
            split_address(address)
        except InvalidInput:
            return False
        self._peers[address] = Peer(address, configured=False)
        return True

    def keep_only(self, members: set[str]) -> None:
        """Forget learned addresses that have left the cluster and are not in use."""
        for peer in self:
            if not peer.configured and peer.link is None and peer.address not in members:
                del self._peers[peer.address]


def check_answer(answer: object, cluster_id: str) -> ControllerStatus | Refusal:
    """Read the answer to a probe."""
    if isinstance(answer, Refusal):
        return answer
    if not isinstance(answer, ControllerStatus):
        return Refusal(Status.UNSUPPORTED, "it did not answer as a controller does")
    if cluster_id and answer.cluster_id and answer.cluster_id != cluster_id:
        return Refusal(
            Status.WRONG_CLUSTER, f"it belongs to another cluster, named {answer.cluster_name!r}"
        )
    return answer


def describe_status(status: ControllerStatus) -> str:
    if status.fenced:
        return f"{status.name} is fenced: {status.fenced_reason or 'it gave no reason'}"
    if status.role == ControllerRole.PRIMARY:
        return f"{status.name} is the primary, but did not answer the request"
    primary = f"follows {status.primary}" if status.primary else "knows of no primary"
    return f"{status.name} is a {status.role.name.lower()} and {primary}"


def list_outcomes(outcomes: Iterable[tuple[str, str]]) -> str:
    return "".join(f"\n  {address}: {outcome}" for address, outcome in outcomes)


def wrong_cluster(outcomes: Iterable[tuple[str, str]]) -> Refused:
    return Refused(
        Status.WRONG_CLUSTER,
        "These settings are for another cluster than the one that answers:"
        f"{list_outcomes(outcomes)}\n"
        "Use the client.toml that `xce init` or `xce up` wrote for the running cluster. "
        "If its certificate has been replaced, ask an admin for the new `ca`.",
    )

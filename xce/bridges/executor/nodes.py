"""The site's workers, as the nodes that the executor reports."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from xce.bridges.executor.translation import Charter
from xce.model import limits
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.jobs import JobSpec
from xce.model.leases import DescribeSite, Lease, Node, node_name
from xce.model.sessions import QueueHolding, SessionId
from xce.model.values import Amount, Label
from xce.model.views import WorkerView
from xce.model.workers import WorkerState


def site_label(charter: Charter) -> Label:
    return Label("executor", charter.name)


def node_label(charter: Charter, node: str) -> Label:
    return Label("executor_node", node_name(charter.name, node))


def is_lent(charter: Charter, worker: WorkerView) -> bool:
    """Never another executor's node, so that two clusters can't pass a job round and round."""
    is_chosen = not charter.site_pools or not set(charter.site_pools).isdisjoint(worker.pools)
    is_there = worker.state is not WorkerState.UNAVAILABLE
    return is_chosen and is_there and not (worker.executor or worker.dedicated)


def node_of(charter: Charter, worker: WorkerView) -> Node:
    facts = worker.facts
    stocks = {
        CPU: (facts.cpus * 1000, worker.used_millicpus),
        MEMORY: (facts.memory_bytes, worker.used_memory_bytes),
        GPU: (facts.gpus, worker.used_gpus),
    }
    stocks |= {e.name: (e.capacity, e.used) for e in worker.resources if not e.instance}
    has_slot = worker.slots < 0 or worker.used_slots < worker.slots
    is_open = worker.takes_jobs and worker.state is WorkerState.OK and not worker.reason
    own = (site_label(charter), node_label(charter, worker.name))
    return Node(
        worker.name,
        tuple(Amount(name, whole) for name, (whole, _) in stocks.items()),
        tuple(
            Amount(name, max(0, whole - used) if is_open and has_slot else 0)
            for name, (whole, used) in stocks.items()
        ),
        tuple(sorted({each.name: each for each in (*facts.labels, *own)}.values())),
        facts.taints,
    )


def report_of(
    charter: Charter,
    session: SessionId,
    nodes: Sequence[Node],
    held: Iterable[Lease],
    uncounted: Iterable[Lease],
    *,
    takes_more: bool,
) -> DescribeSite:
    """The home takes what a node lacks to include all renewed leases. `uncounted` are those of
    them that the site has yet to show as used."""
    by_queue, by_node = defaultdict[str, Counter[str]](Counter), Counter[tuple[str, str]]()
    for lease in held:
        by_queue[lease.spec.queue].update(_amounts(lease.spec))
    for lease in uncounted:
        by_node.update({(lease.node, name): n for name, n in _amounts(lease.spec).items()})

    def left(node: Node) -> Node:
        available = tuple(
            Amount(e.name, max(0, e.amount - by_node[node.name, e.name]) if takes_more else 0)
            for e in node.available
        )
        return Node(node.name, node.allocatable, available, node.labels, node.taints)

    smallest = {CPU: charter.smallest_millicpus, MEMORY: charter.smallest_memory_bytes}
    return DescribeSite(
        session,
        charter.pool,
        tuple(map(left, nodes[: limits.NODES])),
        _listed(smallest),
        tuple(QueueHolding(queue, _listed(by_queue[queue])) for queue in sorted(by_queue)),
    )


def _amounts(spec: JobSpec) -> dict[str, int]:
    return {CPU: spec.millicpus, MEMORY: spec.memory_bytes, GPU: spec.gpus}


def _listed(amounts: dict[str, int]) -> tuple[Amount, ...]:
    return tuple(Amount(name, amount) for name, amount in amounts.items() if amount)

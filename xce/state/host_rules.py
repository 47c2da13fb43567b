"""Which hosts a job may have by its constraints and their maintenance. Placement asks, and
`apply` asks again."""

from collections.abc import Mapping

from xce.model.jobs import HOST_LABEL, Constraint
from xce.model.workers import Maintenance
from xce.state.shapes import Shape
from xce.state.site import Host, Site


def label_of(host: Host, name: str) -> str | None:
    return host.name if name == HOST_LABEL else host.labels.get(name)


def is_dedicated_right(shape: Shape, host: Host) -> bool:
    return host.dedicated == (shape.account.user if shape.account.dedicated else "")


def suits(constraint: Constraint, host: Host) -> bool:
    """A host that lacks the label has none of the values, and can't be counted under a limit."""
    value = label_of(host, constraint.label)
    if constraint.limit:
        return value is not None
    return (value in constraint.values) != constraint.negated


def count_beside(site: Site, placed: Mapping[str, int], host: Host, label: str) -> int:
    """Of a service's instances, which are counted by host: those with this host's value."""
    if label == HOST_LABEL:
        return placed.get(host.name, 0)
    value = host.labels.get(label)
    return sum(n for name, n in placed.items() if site.hosts[name].labels.get(label) == value)


def runs_into(maintenance: Maintenance | None, shape: Shape, end_ms: int | None) -> bool:
    """`end_ms` is `None` if nobody knows. An instance may start, since a drain can move it."""
    if maintenance is None or shape.service:
        return False
    return end_ms is None or end_ms > maintenance.start_ms

"""Which hosts a job may have by its constraints and their maintenance. Placement asks, and
`apply` asks again."""

from collections.abc import Mapping

from xce.model.jobs import HOST_LABEL, Constraint
from xce.model.reasons import Cause
from xce.model.tiers import Tier
from xce.model.workers import Maintenance
from xce.state.shapes import Reach, Shape
from xce.state.site import Host, Site

OUTSIDE_THE_POOLS = "not in a pool of queue"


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


def barrier(site: Site, shape: Shape, host: Host) -> tuple[Cause, str] | None:
    """What no waiting can change, apart from the job's `select`."""
    queue, user = site.queues[shape.account.queue], shape.account.user
    if queue.pools != host.pools and set(queue.pools).isdisjoint(host.pools):
        return Cause.HOST_NOT_ALLOWED, f"{OUTSIDE_THE_POOLS} {queue.name}"
    if queue.hosts and not site.host_groups.admits(queue.hosts, host.name):
        return Cause.HOST_NOT_ALLOWED, f"not a host of queue {queue.name}"
    if host.only_user not in ("", user):
        text = f"its worker is not root, and runs only {host.only_user}'s jobs (see `any_user`)"
        return Cause.HOST_NOT_ALLOWED, text
    if (host.lender or shape.reach is Reach.REMOTE) and (text := _not_for_lease(shape, host)):
        return Cause.HOST_NOT_ALLOWED, text
    if not is_dedicated_right(shape, host):
        return Cause.DEDICATED, _dedication(user, host)
    if shape.avoids and (text := _avoided(shape.avoids, host)):
        return Cause.HOST_NOT_ALLOWED, text
    # A reservation has tolerated them for the jobs inside it.
    for taint in () if shape.account.inside else host.facts.taints:
        if not any(
            e.name == taint.name and e.value in ("", taint.value) for e in shape.tolerations
        ):
            shown = f"{taint.name}={taint.value}" if taint.value else taint.name
            return Cause.TAINT, f"the taint {shown} is not tolerated"
    for constraint in shape.constraints:
        if not suits(constraint, host):
            return Cause.CONSTRAINT, _unmet(constraint)
    return None


def _not_for_lease(shape: Shape, host: Host) -> str:
    if host.lender is None:
        return "it has no command, only a spec for an executor"
    is_batch = not (shape.reach is Reach.LOCAL or shape.service or shape.ports)
    if not is_batch or shape.maximum_tasks > 1 or shape.account.tier is Tier.REVOCABLE:
        return "an executor's node, which takes only plain batch jobs of one task"
    demands = shape.demands()
    if any(demands.get(each.name, 0) < each.amount for each in host.lender.smallest):
        return "smaller than the smallest job that its executor takes"
    return ""


def _avoided(avoids: tuple[str, ...], host: Host) -> str:
    if host.name in avoids:
        return "it exited there with a code that excludes the host"
    for name, is_label, value in (each.partition("=") for each in avoids):
        if is_label and host.labels.get(name) == value:
            return f"an executor returned it, to be kept from hosts with {name}={value}"
    return ""


def _dedication(user: str, host: Host) -> str:
    if host.dedicated == user:
        return f"dedicated to {user}, and only for jobs with --dedicated"
    return f"dedicated to {host.dedicated}" if host.dedicated else f"not dedicated to {user}"


def _unmet(constraint: Constraint) -> str:
    label, values = constraint.label, " or ".join(constraint.values)
    if constraint.limit:
        return f"its constraint counts instances for each {label}, and there is no such label"
    return f"its constraint {'rules out' if constraint.negated else 'asks for'} {label} {values}"


def count_beside(site: Site, placed: Mapping[str, int], host: Host, label: str) -> int:
    """Of a service's instances, which are counted by host: those with this host's value."""
    if label == HOST_LABEL:
        return placed.get(host.name, 0)
    value = host.labels.get(label)
    return sum(n for name, n in placed.items() if site.hosts[name].labels.get(label) == value)


def runs_into(maintenance: Maintenance | None, shape: Shape, end_ms: int | None) -> bool:
    """`end_ms` is `None` if nobody knows. An instance may start, since a drain can move it, and
    a task, since its framework gets an inverse offer. A job inside a reservation ends with that."""
    if maintenance is None or shape.service or shape.is_task or shape.account.inside:
        return False
    return end_ms is None or end_ms > maintenance.start_ms

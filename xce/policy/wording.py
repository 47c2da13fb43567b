"""Obstacles in words, with hosts grouped by what keeps a job from them."""

from xce.model.claims import CPU, GPU, IDLE_CPU, JOBS, MEMORY, PORTS, SLOTS, is_shared
from xce.model.job_ids import format_job_id
from xce.model.limits import MIB
from xce.model.reasons import Cause, HostReason
from xce.model.text import counted
from xce.model.units import format_size
from xce.policy.obstacles import Obstacle
from xce.state.host_rules import OUTSIDE_THE_POOLS
from xce.state.quotas import QUOTA, Bucket

HOSTS_NAMED = 10
GROUPS = 50
# The nearest to taking the job first.
NEARNESS = (
    Cause.ABOUT_TO_START,
    Cause.SPAN,
    Cause.ACCEPT_INTERVAL,
    Cause.RESERVED,
    Cause.LIMIT,
    Cause.RESOURCES,
    Cause.LOAD,
    Cause.WINDOW,
    Cause.MAINTENANCE,
    Cause.HOST_CLOSED,
    Cause.HOST_UNAVAILABLE,
    Cause.TOO_LARGE,
    Cause.CONSTRAINT,
    Cause.SELECT,
    Cause.TAINT,
    Cause.DEDICATED,
    Cause.HOST_NOT_ALLOWED,
)
_NOUNS = {GPU: "GPU", SLOTS: "slot", JOBS: "job", PORTS: "port"}


def amount_of(resource: str, amount: int, *, bare: bool = False) -> str:
    amount = max(0, amount)
    if resource in (CPU, IDLE_CPU):
        noun = ("CPU" if resource == CPU else "idle CPU") + ("" if amount == 1000 else "s")
        return f"{amount / 1000:.10g}" + ("" if bare else f" {noun}")
    if resource in (MEMORY, "tmp", "swp"):
        size = format_size(amount if resource == MEMORY else amount * MIB)
        return size if bare else f"{size} of {'memory' if resource == MEMORY else resource}"
    if bare:
        return str(amount)
    return counted(amount, _NOUNS[resource]) if resource in _NOUNS else f"{amount} {resource}"


def name_of(bucket: Bucket) -> str:
    if bucket.limit == QUOTA.name:
        return f"{bucket.user}'s quota for preferred jobs"
    return f"limit {bucket.limit}"


def describe(obstacle: Obstacle) -> str:
    if obstacle.text:
        return obstacle.text
    wanted = amount_of(obstacle.resource, obstacle.wanted)
    most = amount_of(obstacle.resource, obstacle.available, bare=True)
    if (bucket := obstacle.bucket) and bucket.limit == QUOTA.name:
        return f"{wanted} wanted, and {name_of(bucket)} leaves {most} (see `xce quota show`)"
    if bucket:
        scope = bucket._replace(host=None).scope
        whose = (f" for {scope}" if scope else "") + (
            "" if bucket.host is None else " on each host"
        )
        return f"{wanted} wanted, and limit {bucket.limit}{whose} leaves {most}"
    if obstacle.cause is Cause.RESERVED:
        return f"{wanted} wanted, and what is free is kept for job {format_job_id(obstacle.job_id)}"
    if obstacle.cause is Cause.TOO_LARGE:
        return (
            f"{wanted} wanted, at most {most} {'in all' if is_shared(obstacle.pool) else 'on one'}"
        )
    return f"{wanted} wanted, at most {most} free"


def grouped(obstacles: dict[str, Obstacle]) -> list[tuple[HostReason, Obstacle]]:
    """Each group comes with the obstacle of its host that is nearest to having enough."""
    groups: dict[tuple[object, ...], list[str]] = {}
    for name, each in obstacles.items():
        limit = each.bucket.limit if each.bucket else ""
        key = (each.cause, each.text, each.resource, each.wanted, limit, each.job_id)
        groups.setdefault(key, []).append(name)
    reasons = []
    for names in groups.values():
        best = max((obstacles[name] for name in names), key=lambda each: each.available)
        hosts = tuple(sorted(names)[:HOSTS_NAMED])
        reasons.append(
            (HostReason(best.cause, describe(best), len(names), hosts, best.resource), best)
        )
    reasons.sort(key=lambda each: (_distance(each[1]), -each[0].count, each[0].text))
    return reasons[:GROUPS]


def _distance(obstacle: Obstacle) -> float:
    if obstacle.is_crowded:  # It may pass, unlike other constraints and all that comes after this.
        return NEARNESS.index(Cause.TOO_LARGE) - 0.5
    return NEARNESS.index(obstacle.cause) + 0.5 * obstacle.text.startswith(OUTSIDE_THE_POOLS)


def on_hosts(reason: HostReason) -> str:
    hosts = reason.hosts[0] if reason.count == 1 else counted(reason.count, "host")
    return f"{hosts}: {reason.text}"

"""Setting owners' quotas, and refusing at once what a quota could never hold."""

from collections.abc import Iterable

from xce.model import limits
from xce.model.bounds import check_range
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.commands import SetQuota
from xce.model.errors import Refused, Status
from xce.model.identity import Identity
from xce.model.jobs import JobSpec
from xce.model.messages import Done
from xce.model.text import quoted
from xce.model.tiers import UNLIMITED, Quota, Tier
from xce.model.tokens import check_user
from xce.model.units import format_size
from xce.state.quotas import quota_of
from xce.state.tables import State


def check_quota(quota: Quota) -> None:
    check_user(quota.owner)
    check_range("a quota of thousandths of CPUs", quota.millicpus, UNLIMITED, limits.AMOUNT)
    check_range("a quota of bytes", quota.memory_bytes, UNLIMITED, limits.MEMORY_BYTES)
    check_range("a quota of GPUs", quota.gpus, UNLIMITED, limits.AMOUNT)


def set_quota(state: State, command: SetQuota, author: Identity) -> Done:
    """Jobs that hold more than a new quota run on."""
    granted, quota = state.ledger.granted, command.quota
    check_quota(quota)
    if command.remove:
        if granted.pop(quota.owner, None) is None:
            problem = f"{quoted(quota.owner)} has no quota: see `xce quota show`"
            raise Refused(Status.NOT_FOUND, problem)
    elif quota.owner in granted or len(granted) < limits.QUOTAS:
        granted[quota.owner] = quota
    else:
        problem = f"the cluster has {limits.QUOTAS} quotas, which is the limit: remove one first"
        raise Refused(Status.CONFLICT, problem)
    return Done()


def check_within_quota(state: State, owner: str, jobs: Iterable[JobSpec], what: str) -> None:
    counted = [job for job in jobs if job.tier is Tier.PREFERRED and not job.dedicated]
    if not counted:
        return
    advice = "ask an operator for `xce quota set`, or choose another tier"
    if (quota := state.ledger.granted.get(owner)) is None:
        problem = f"the tier preferred needs a quota, and {owner} has none: {advice}"
        raise Refused(Status.FORBIDDEN, problem)
    for resource, wanted in (
        (CPU, sum(job.millicpus * job.minimum_tasks for job in counted)),
        (MEMORY, sum(job.memory_bytes * job.minimum_tasks for job in counted)),
        (GPU, sum(job.gpus * job.minimum_tasks for job in counted)),
    ):
        if wanted > (allowed := quota_of(quota, resource)):
            raise Refused(
                Status.FORBIDDEN,
                f"{owner}'s quota is {_shown(resource, allowed)}, and {what} would need "
                f"{_shown(resource, wanted)}: {advice}",
            )


def _shown(resource: str, amount: int) -> str:
    if resource == MEMORY:
        return f"{format_size(amount)} of memory"
    return f"{amount / 1000:.12g} CPUs" if resource == CPU else f"{amount} GPUs"

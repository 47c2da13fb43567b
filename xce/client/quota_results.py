"""What the clients return about owners: their quotas, and their use by tier."""

from xce.client.result_base import Result, to_cpus
from xce.model import tiers
from xce.model.tiers import UNLIMITED


class Quota(Result):
    """What an owner's preferred jobs may hold together on shared hosts. None is no limit."""

    cpus: float | None
    mem: int | None
    gpus: int | None


class TierUse(Result):
    tier: str
    dedicated: bool
    jobs: int
    cpus: float
    mem: int
    gpus: int


class Owner(Result):
    name: str
    quota: Quota | None
    use: tuple[TierUse, ...]  # Of the jobs that hold resources.
    services: int
    instances: int
    cron_entries: int


def _quota_result(quota: tiers.Quota) -> Quota:
    return Quota(
        cpus=None if quota.millicpus == UNLIMITED else to_cpus(quota.millicpus),
        mem=None if quota.memory_bytes == UNLIMITED else quota.memory_bytes,
        gpus=None if quota.gpus == UNLIMITED else quota.gpus,
    )


def _use_result(use: tiers.TierUse) -> TierUse:
    tier, cpus = use.tier.name.lower(), to_cpus(use.millicpus)
    return TierUse(tier, use.dedicated, use.jobs, cpus, use.memory_bytes, use.gpus)


def owner_result(view: tiers.OwnerView) -> Owner:
    return Owner(
        name=view.owner,
        quota=_quota_result(view.quota) if view.quota else None,
        use=tuple(map(_use_result, view.use)),
        services=view.services,
        instances=view.instances,
        cron_entries=view.cron_entries,
    )

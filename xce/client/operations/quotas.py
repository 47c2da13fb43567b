"""Operations on owners' quotas."""

from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask, read_all
from xce.client.quota_results import Owner, owner_result
from xce.client.service_values import parse_owner
from xce.client.session_values import parse_any_cpus
from xce.client.values import parse_whole
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.messages import Done
from xce.model.site_messages import ChangeQuota, ListOwners, OwnerPage
from xce.model.tiers import UNLIMITED
from xce.model.units import parse_size


def set_quota(
    client: BaseClient,
    owner: str,
    *,
    cpus: float | str | None = None,
    mem: str | float | None = None,
    gpus: int | str | None = None,
) -> Operation[None]:
    """Say what an owner's preferred jobs may hold together on shared hosts.

    It replaces the whole quota, and what is left out has no limit.
    """
    request = ChangeQuota(
        _named(owner),
        UNLIMITED if cpus is None else parse_any_cpus(cpus),
        UNLIMITED if mem is None else parse_size(mem),
        UNLIMITED if gpus is None else parse_whole(gpus, "GPUs", 0, limits.GPUS * limits.WORKERS),
    )
    yield from ask(request, Done)


def remove_quota(client: BaseClient, owner: str) -> Operation[None]:
    """Take an owner's quota away, and with it the use of the preferred tier on shared hosts."""
    yield from ask(ChangeQuota(_named(owner), remove=True), Done)


def quotas(client: BaseClient, owner: str | None = None) -> Operation[list[Owner]]:
    """One owner, or all with a quota, a placed job, a service or a cron entry, by name."""
    request = ListOwners(parse_owner(owner))
    return (yield from read_all(request, OwnerPage, lambda page: map(owner_result, page.owners)))


def _named(owner: str) -> str:
    if name := parse_owner(owner):
        return name
    raise InvalidInput("The owner's name is empty. Give a user's name.")

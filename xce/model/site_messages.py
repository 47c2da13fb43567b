"""Requests about hosts, queues and how the cluster is shared."""

from enum import IntEnum

from xce.model.identity import RequestId
from xce.model.record import Record
from xce.model.tiers import UNLIMITED, OwnerView
from xce.model.values import Reading
from xce.model.views import LimitView, ResourceView, ShareView
from xce.model.workers import Gate


class ControlHosts(Record):
    """Answered by `HostsControlled`."""

    gate: Gate
    hosts: str  # A name, a glob, a host group's name or `all`.
    reason: str = ""
    requeue: bool = False  # With DRAINING: stop its jobs, and run them again elsewhere.
    request: RequestId | None = None


class HostsControlled(Record, tag="hosts_controlled"):
    count: int


class ScheduleMaintenance(Record):
    """Answered by `HostsControlled`. It replaces any maintenance that the hosts have."""

    hosts: str
    start_ms: int = 0  # Zero means now.
    end_ms: int = 0  # With neither this
    duration_ms: int = 0  # nor this, it lasts until it is ended.
    reason: str = ""
    requeue: bool = False
    request: RequestId | None = None


class EndMaintenance(Record):
    """Answered by `HostsControlled`. It also calls off one that has not begun."""

    hosts: str
    request: RequestId | None = None


class ChangeQuota(Record):
    """Answered by `Done`. It replaces the owner's whole quota."""

    owner: str
    millicpus: int = UNLIMITED
    memory_bytes: int = UNLIMITED
    gpus: int = UNLIMITED
    remove: bool = False
    request: RequestId | None = None


class ListOwners(Record):
    """Answered by an `OwnerPage` of those with a quota, a placed job, a service or a cron entry."""

    owner: str = ""  # If given, only that one, even if it has nothing.
    after: str = ""  # The previous page's `next`.


class OwnerPage(Record):
    owners: tuple[OwnerView, ...]
    next: str = ""


class QueueAction(IntEnum):
    OPEN = 0
    CLOSE = 1
    ACTIVATE = 2
    INACTIVATE = 3


class ControlQueue(Record):
    """Answered by `Done`."""

    action: QueueAction
    queue: str
    reason: str = ""
    request: RequestId | None = None


class ShowSharing(Record):
    """Answered by `Sharing`."""


class Sharing(Record):
    resources: tuple[ResourceView, ...]  # The shared ones that jobs can claim.
    values: tuple[Reading, ...]  # The other shared ones, named `NAME` or `NAME/INSTANCE`.
    limits: tuple[LimitView, ...]  # The fullest first,
    shares: tuple[ShareView, ...]  # and by rank, up to `limits.SHARING_ROWS` of each.

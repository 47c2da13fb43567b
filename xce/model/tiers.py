"""How firm a job's hold on its resources is, and how much of the firmest an owner may have."""

from enum import IntEnum

from xce.model.record import Record

UNLIMITED = -1


class Tier(IntEnum):
    PREEMPTIBLE = 0
    PREFERRED = 1  # Within its owner's quota. It may preempt, and is never preempted.
    REVOCABLE = 2  # On CPUs that others have claimed and leave idle. It is evicted first.


class Quota(Record):
    """What an owner's preferred jobs may hold together on shared hosts."""

    owner: str
    millicpus: int = UNLIMITED
    memory_bytes: int = UNLIMITED
    gpus: int = UNLIMITED


class TierUse(Record):
    tier: Tier
    dedicated: bool
    jobs: int
    millicpus: int
    memory_bytes: int
    gpus: int


class OwnerView(Record):
    owner: str
    quota: Quota | None
    use: tuple[TierUse, ...]  # Of the jobs that hold resources.
    services: int
    instances: int
    cron_entries: int

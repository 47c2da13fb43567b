"""Claims on resources, as the ledger holds them."""

from xce.model.record import Record
from xce.model.tiers import Tier

CPU = "cpu"  # In thousandths of a CPU.
MEMORY = "mem"  # In bytes.
GPU = "gpu"
SLOTS = "slots"  # Each task takes one.
PORTS = "ports"
PORT_PREFIX = "port:"
VOLUME_PREFIX = "volume:"
# What a revocable job claims in place of CPUs. Only readings tell how much of it there is.
IDLE_CPU = "idle_cpu"
JOBS = "jobs"  # Only limits count these.

# The kind of holder and its id, such as ("job", 12).
Owner = tuple[str, int]


class Share(Record):
    pool: str  # A worker's name, or what `shared_pool` gives.
    resource: str
    amount: int
    until_ms: int = 0  # When it lapses. Zero means with its claim.


class Account(Record):
    """Whom limits, quotas and fair share charge."""

    user: str
    queue: str
    project: str
    tier: Tier = Tier.PREEMPTIBLE
    dedicated: bool = False
    inside: str = ""  # The reservation, or the role's, that its CPUs, memory and GPUs come from.


class Claim(Record):
    """Resources that are granted together or not at all."""

    owner: Owner
    account: Account
    shares: tuple[Share, ...]
    host: str = ""  # Where limits count its shared resources.
    session: int = 0
    lends_to: str = ""  # Its shares on `host` are the capacity of that `inner_pool`.


class PastUse(Record):
    """A user's or a project's use, in CPU-milliseconds that decay."""

    name: str
    amount: float
    at_ms: int


def job_owner(job_id: int) -> Owner:
    return ("job", job_id)


def loan_owner(loan_id: int) -> Owner:
    return ("loan", loan_id)


def is_job(owner: Owner) -> bool:
    return owner[0] == "job"


def inside_role(role: str) -> str:
    return f"role {role}"


def inner_pool(inside: str, host: str) -> str:
    return f"/{inside}/{host}"  # No worker's name has a slash.


def is_inner(pool: str) -> bool:
    return pool.startswith("/")


def is_lent(resource: str) -> bool:
    """Whether a job inside a reservation gets it from there, and not from its host."""
    return resource in (CPU, MEMORY, GPU, SLOTS) or resource.startswith("gpu:")


def pool_for(inside: str, pool: str, resource: str) -> str:
    return inner_pool(inside, pool) if inside and is_lent(resource) else pool


def shared_pool(resource: str, instance: str) -> str:
    return f":{resource}:{instance}"  # No worker's name has a colon.


def is_shared(pool: str) -> bool:
    return pool.startswith(":")


def gpu_device(position: int) -> str:
    """Each GPU is also a resource of its own, so that the ledger gives none out twice."""
    return f"gpu:{position}"


def port_number(number: int) -> str:
    """Likewise each port."""
    return f"{PORT_PREFIX}{number}"


def volume_use(loan_id: int) -> str:
    """And the use of each persistent volume."""
    return f"{VOLUME_PREFIX}{loan_id}"

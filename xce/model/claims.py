"""Claims on resources, as the ledger holds them."""

from xce.model.record import Record

CPU = "cpu"  # In thousandths of a CPU.
MEMORY = "mem"  # In bytes.

# The kind of holder and its id, such as ("job", 12).
Owner = tuple[str, int]


class Share(Record):
    pool: str  # A worker's name.
    resource: str
    amount: int


class Claim(Record):
    """Resources that are granted together or not at all."""

    owner: Owner
    shares: tuple[Share, ...]


def job_owner(job_id: int) -> Owner:
    return ("job", job_id)

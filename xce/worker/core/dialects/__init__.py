"""What a job that was written for LSF or Slurm expects of its worker."""

from xce.model.attempts import HostSlice
from xce.model.jobs import Dialect
from xce.model.worker_messages import StartAttempt
from xce.worker.core.dialects import lsf, slurm
from xce.worker.core.variables import HOSTS_CHARACTERS

_VARIABLES = {Dialect.LSF: lsf.variables, Dialect.SLURM: slurm.variables}


def dialect_variables(
    order: StartAttempt, hosts: tuple[HostSlice, ...], here: HostSlice
) -> dict[bytes, bytes]:
    """Those that are empty, or longer than the kernel takes, are left out."""
    if order.spec.dialect is Dialect.NONE:
        return {}
    found = _VARIABLES[order.spec.dialect](order, hosts, here)
    encoded = (
        (name.encode(), value.replace("\0", "").encode(errors="surrogateescape"))
        for name, value in found.items()
    )
    return {name: value for name, value in encoded if 0 < len(value) <= HOSTS_CHARACTERS}


def output_paths(order: StartAttempt, worker: str) -> tuple[bytes, bytes]:
    """With no codes left but those that the keeper knows."""
    spec = order.spec
    if spec.dialect is not Dialect.SLURM:
        return spec.output, spec.error
    return slurm.path(spec.output, order, worker), slurm.path(spec.error, order, worker)

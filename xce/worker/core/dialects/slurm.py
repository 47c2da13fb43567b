"""The `SLURM_*` variables, and the codes in Slurm's file names."""

from xce.model.attempts import HostSlice
from xce.model.worker_messages import StartAttempt


def variables(order: StartAttempt, hosts: tuple[HostSlice, ...], here: HostSlice) -> dict[str, str]:
    return {"SLURM_JOB_ID": str(order.job_id), "SLURM_JOBID": str(order.job_id)}


def path(pattern: bytes, order: StartAttempt, worker: str) -> bytes:
    return pattern

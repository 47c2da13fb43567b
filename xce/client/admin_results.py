"""What the clients return to admins. Attributes are named as in the output of `--json`."""

from datetime import datetime

from xce.client.result_base import Result, to_time
from xce.model.admin_messages import RestoreState
from xce.model.backups import BackupInfo


class Snapshot(Result):
    lsn: int
    size: int


class ControllerDigest(Result):
    name: str
    digest: str | None
    error: str | None  # Why it has no digest, or that its digest differs from the primary's.


class Verification(Result):
    ok: bool  # Every controller gave the same digest.
    lsn: int
    controllers: tuple[ControllerDigest, ...]


class Backup(Result):
    id: str
    cluster: str
    created_at: datetime
    lsn: int
    jobs: int
    size: int | None  # None if it is only staged, and not among the primary's files.
    staged: bool


class Restore(Result):
    """What is staged, or what has just been committed or aborted."""

    backup: str
    cluster: str
    created_at: datetime
    jobs: int
    held: int
    dropped: int
    next_job_id: str


def backup_result(info: BackupInfo, size: int | None, *, staged: bool = False) -> Backup:
    created_at = to_time(info.created_ms)
    return Backup(info.id, info.cluster_name, created_at, info.lsn, info.jobs, size, staged)


def restore_result(state: RestoreState) -> Restore:
    info = state.backup
    return Restore(
        info.id,
        info.cluster_name,
        to_time(info.created_ms),
        state.jobs,
        state.held,
        state.dropped,
        str(state.next_job_id),
    )

"""What admins ask of the cluster itself."""

from xce.model.backups import BackupInfo, RestoreStep, Staging
from xce.model.identity import RequestId
from xce.model.record import Record


class Repeatable(Record):
    """A change that needs no request id, since doing it twice does no harm."""


class AddMember(Repeatable):
    """Answered by `Done` once it is a learner. It becomes a voter when it has caught up."""

    name: str
    address: str


class RemoveMember(Repeatable):
    """Answered by `Done`, or by `NOT_FOUND` if it is not a member, or no longer."""

    name: str


class TransferPrimary(Repeatable):
    """Answered by `Done`, and only by the controller that it names."""

    name: str


class TakeSnapshot(Repeatable):
    """Every controller takes one. Answered by `SnapshotTaken` once the primary's is stored."""


class SnapshotTaken(Record):
    lsn: int
    size: int


class TakeDigest(Record):
    """Every controller digests its state at one LSN, and then shows that in its status."""


class Digest(Record):
    lsn: int = 0
    digest: str = ""


class ReconcileWorkers(Repeatable):
    """Make one worker, or all, join again. Answered by `Counted`."""

    name: str = ""


class PruneJobs(Repeatable):
    """Forget a batch of finished jobs. Answered by `Counted`, with zero once none is left."""

    older_than_ms: int


class Counted(Record):
    count: int


class CreateBackup(Repeatable):
    """Every controller writes the same file. Answered by `BackupList`, with only that one."""


class ListBackups(Record):
    pass


class BackupFile(Record):
    info: BackupInfo
    size: int


class BackupList(Record):
    backups: tuple[BackupFile, ...]  # Oldest first.
    staging: Staging | None = None


class ReadBackup(Record):
    """Answered by `BackupBytes`, which is empty at the end of the file."""

    id: str
    offset: int


class BackupBytes(Record):
    data: bytes


class Restore(Record):
    """One step of a restore, answered by `RestoreState`."""

    step: RestoreStep
    backup: BackupInfo | None = None
    position: int = 0
    block: bytes = b""
    job_ids: tuple[int, ...] = ()
    new_cluster: bool = False  # Confirms a commit of another cluster's backup.
    request: RequestId | None = None


class RestoreState(Record, tag="restore_state"):
    """What is staged after the step, or what the step committed or aborted."""

    backup: BackupInfo
    jobs: int
    held: int
    dropped: int
    next_job_id: int

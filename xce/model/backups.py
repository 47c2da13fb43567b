"""Backups, and a restore that is being prepared."""

from enum import IntEnum

from xce.model.record import Record


class BackupInfo(Record):
    """The first block of a backup file."""

    id: str
    cluster_name: str
    cluster_id: str
    history: int  # Tells one founding of a cluster from another.
    lsn: int
    created_ms: int
    jobs: int


class RestoreStep(IntEnum):
    BEGIN = 0  # With `backup`.
    ADD_BLOCK = 1  # With `backup`, `position` and `block`. An empty block ends the backup.
    DROP_JOBS = 2
    COMMIT = 3  # With `backup`, only if the staged one has its id.
    ABORT = 4


class Staging(Record):
    backup: BackupInfo
    blocks: int = 0
    is_complete: bool = False
    dropped: int = 0


class Lineage(Record):
    """Which earlier states this one replaces."""

    restores: int = 0
    histories: tuple[int, ...] = ()  # Of the lost clusters that it was seeded from.
    awaits_restore: bool = False  # It was founded to be seeded, and takes no jobs until then.

"""Bugs in the log and in snapshots."""

from tests.mutants.mutant import Mutant

MUTANTS = [
    Mutant(
        "log-checksum-skipped",
        "wal/segment.py",
        " or computed != stored:",
        ":",
        "scenarios/test_damage.py",
    ),
    Mutant(
        "snapshot-checksum-skipped",
        "wal/blocks.py",
        "if chain != stored:",
        "if False:",
        "scenarios/test_damage.py",
    ),
    Mutant(
        "damage-trimmed-as-torn-tail",
        "wal/recovery.py",
        "if was_synced or not is_last:",
        "if not is_last:",
        "scenarios/test_damage.py",
    ),
    Mutant(
        "log-not-synced",
        "wal/log.py",
        "self._file.sync()\n        layout.end += len(data)",
        "layout.end += len(data)",
        "scenarios/test_replication.py",
    ),
    Mutant(
        "no-directory-sync",
        "wal/directories.py",
        "try:\n        files.sync_directory(path.parent)",
        "try:\n        pass",
        "scenarios/test_power_loss.py",
    ),
    Mutant(
        "renamed-before-sync",
        "wal/directories.py",
        "file.sync()\n    publish(",
        "pass\n    publish(",
        "scenarios/test_power_loss.py",
    ),
    Mutant(
        "cache-trusted-after-failed-sync",
        "wal/log.py",
        "file.drop_cache()",
        "pass",
        "scenarios/test_failing_disks.py",
    ),
    Mutant(
        "full-disk-acknowledged",
        "xce/controller/disk.py",
        "return LogFull(str(error))",
        "return LogSynced()",
        "scenarios/test_failing_disks.py",
    ),
    Mutant(
        "chunks-of-two-transfers-mixed",
        "xce/raft/following.py",
        "if transfer != self._transfer:",
        "if self._transfer is None:",
        "scenarios/test_snapshot_arrival.py",
    ),
]

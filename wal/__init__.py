"""A write-ahead log and snapshot files that survive power loss.

    with lock_directory(directory):
        log, recovered = Log.open(directory / "wal", create=True)
        log.append([b"first", b"second"])
        log.set_state(b"a small value, of which the latest is kept")
        log.sync()  # One write and one sync for all of the above.

Every call blocks, and an object belongs to one thread at a time. All input and output goes
through a `FileSystem`, so that tests can supply a disk that loses what was not synced.
"""

from wal.blocks import read_blocks, write_blocks
from wal.directories import lock_directory, make_directory
from wal.errors import Damaged, DiskFailed, DiskFull, Locked, NewerFormat, WalError
from wal.filesystem import OS_FILES, File, FileSystem
from wal.log import Log
from wal.recovery import Recovered, TornTail, read_log
from wal.snapshots import Snapshots

__all__ = [
    "OS_FILES",
    "Damaged",
    "DiskFailed",
    "DiskFull",
    "File",
    "FileSystem",
    "Locked",
    "Log",
    "NewerFormat",
    "Recovered",
    "Snapshots",
    "TornTail",
    "WalError",
    "lock_directory",
    "make_directory",
    "read_blocks",
    "read_log",
    "write_blocks",
]

"""The names in a worker's data directory. A keeper and a newer agent must agree on them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from xce.model.attempts import AttemptId
from xce.model.job_ids import element_id, format_job_id
from xce.model.record import Record
from xce.model.workers import fingerprint

JOURNAL = "journal"
SOCKET = "keeper.sock"
KEEPER_LOG = "keeper.log"
CONTROLLERS = "controllers"
SPOOL = "spool"  # The output of attempts whose result is not yet acknowledged.
KEPT = "kept"  # The output of the others, in one directory for each time of removal.
CACHE = "cache"  # Of fetched files.
TEMPORARY = "tmp"
TRASH = "trash"
HOST_FILES = "hosts"
# Has those three for users who can't reach the data directory.
OUTSIDE_SCRATCH = "/var/lib/xce-scratch"
VOLUMES = "volumes"
OUTSIDE_VOLUMES = "/var/lib/xce-volumes"  # Likewise. Not there, since scratch invites clearing.

STREAM_SUFFIXES = (".out", ".err")  # By `Stream`. Every attempt has a `.out`, if only as a mark.
DIVERSIONS_SUFFIX = ".where"
SCRIPT_SUFFIX = ".script"
HOST_FILE_SUFFIX = ".hosts"
SLOT_FILE_SUFFIX = ".slots"
FETCH_SUFFIX = ".fetch"
PARTIAL_SUFFIX = ".partial"  # Of a volume that is being made,
REMAINS_SUFFIX = ".remains"  # and of the trash in which one is being deleted.

STILL_GROWING = -1


class Diversion(Record):
    """The part of a user's file that one stream of one attempt wrote."""

    path: bytes  # Empty if there is nothing to read back, as with a device or a merged stream.
    start: int = 0
    end: int = STILL_GROWING
    user: str = ""  # Whose rights it is read with. Empty for a file of the spool.


Diversions = tuple[Diversion | None, Diversion | None]  # By `Stream`. None is the spool.


@lru_cache(maxsize=256)  # Each start and each end asks several times.
def name_of(attempt: AttemptId) -> str:
    task = f"-{attempt.task}" if attempt.task else ""
    return f"{format_job_id(attempt.job_id)}-{attempt.number}{task}"


def attempt_named(file_name: str) -> AttemptId | None:
    """The reverse of `name_of`, for a name with a suffix."""
    match = re.match(r"([0-9]+)(?:\.([0-9]+))?-([0-9]+)(?:-([0-9]+))?\.", file_name)
    if match is None:
        return None
    job_id = element_id(int(match[1]), int(match[2])) if match[2] else int(match[1])
    return AttemptId(job_id, int(match[3]), int(match[4] or 0))


def volume_homes(data_dir: Path, journal: str) -> tuple[Path, Path]:
    """Where volumes are, each under its id: in the data directory, and outside it.

    Both belong to one journal. No cluster lets that join but the one that it first joined, or one
    restored from a backup of that, so a cluster of another history never meets these ids.
    """
    return data_dir / VOLUMES, Path(OUTSIDE_VOLUMES, fingerprint(journal))


@contextmanager
def socket_address(data_dir: Path) -> Iterator[str]:
    """A socket's address holds 107 bytes at most, so reach the directory by a descriptor."""
    descriptor = os.open(data_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)

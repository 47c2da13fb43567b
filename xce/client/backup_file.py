"""Backup files on the admin's own host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import wal
from xce.client.operations.steps import Operation, ask
from xce.model.admin_messages import BackupBytes, ReadBackup
from xce.model.backups import BackupInfo
from xce.model.errors import InvalidInput
from xce.storage.backup_files import read_backup

_PREFIX = ".xce-backup-"


def check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise InvalidInput(f"{path} already exists, and was left alone. Choose a new name.")
    if not path.absolute().parent.is_dir():
        raise InvalidInput(f"There is no directory {path.parent}. Make it first.")
    try:
        NamedTemporaryFile(dir=path.absolute().parent, prefix=_PREFIX).close()
    except OSError as error:
        raise InvalidInput(
            f"{path} can't be written: {error.strerror}. Choose another place."
        ) from None


def download(backup_id: str, path: Path) -> Operation[None]:
    """The file appears only once it is whole and synced, and only its owner can read it."""
    directory = path.absolute().parent
    with NamedTemporaryFile(dir=directory, prefix=_PREFIX) as file:
        while data := (yield from ask(ReadBackup(backup_id, file.tell()), BackupBytes)).data:
            file.write(data)
        file.flush()
        os.fsync(file.fileno())
        _check_whole(Path(file.name), f"The controller's copy of {backup_id}")
        check_new(path)
        os.rename(file.name, path)
        Path(file.name).touch()  # For the `with` to remove.
    wal.OS_FILES.sync_directory(directory)


def open_whole(path: Path) -> tuple[BackupInfo, Iterator[bytes]]:
    """Check every byte first, so that a damaged file is never partly staged."""
    _check_whole(path, str(path))
    return read_backup(path, wal.OS_FILES)


def _check_whole(path: Path, what: str) -> None:
    with _explaining(what):
        for _ in read_backup(path, wal.OS_FILES)[1]:
            pass


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except wal.Damaged as error:
        raise InvalidInput(
            f"{what} is not a backup, or is damaged at byte {error.offset}: {error.problem}. "
            "Use another backup."
        ) from None
    except wal.NewerFormat as error:
        raise InvalidInput(f"A newer release wrote this backup: {error}. Upgrade XCE.") from None
    except OSError as error:
        raise InvalidInput(f"{what} can't be read: {error.strerror}. Check the path.") from None

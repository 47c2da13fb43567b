"""Backup files: what the backup is, and then the state's own blocks."""

import re
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import msgspec

import wal
from xce.model.admin_messages import BackupFile
from xce.model.backups import BackupInfo
from xce.model.limits import BACKUP_CHUNK_BYTES, BACKUPS_KEPT
from xce.state.image import Image
from xce.storage.identity import BACKUPS

_MAGIC, _FORMAT = b"XCE-BAK\n", 1
_SUFFIX = ".backup"
_ID = re.compile(r"\d{8}T\d{6}Z-\d{1,20}")


def write_backup(path: Path, info: BackupInfo, image: Image, files: wal.FileSystem) -> int:
    blocks = chain([msgspec.msgpack.encode(info)], image.blocks())
    return wal.write_blocks(path, _MAGIC, _FORMAT, blocks, files)


def read_backup(
    path: Path, files: wal.FileSystem
) -> tuple[BackupInfo, Generator[bytes, None, None]]:
    """The file is whole only if the iteration of its blocks ends."""
    blocks = wal.read_blocks(path, _MAGIC, _FORMAT, files)
    return msgspec.msgpack.decode(next(blocks), type=BackupInfo), blocks


class BackupFiles:
    """The latest backups, in a controller's data directory."""

    def __init__(self, directory: Path, files: wal.FileSystem) -> None:
        self._directory, self._files = directory / BACKUPS, files

    def save(self, info: BackupInfo, image: Image) -> BackupFile:
        wal.make_directory(self._directory, self._files)
        size = write_backup(self._path(info.id), info, image, self._files)
        for backup_id in self._ids()[:-BACKUPS_KEPT]:
            if backup_id != info.id:
                self._files.remove(self._path(backup_id))
        return BackupFile(info, size)

    def listed(self) -> tuple[BackupFile, ...]:
        found = []
        for path in map(self._path, self._ids()):
            # One that can't be read is of no use, and must not hide the others.
            with suppress(wal.WalError, OSError), closing(self._files.open(path)) as file:
                info, blocks = read_backup(path, self._files)
                blocks.close()
                found.append(BackupFile(info, file.size()))
        return tuple(found)

    def read_chunk(self, backup_id: str, offset: int) -> bytes | None:
        if backup_id not in self._ids():
            return None
        with closing(self._files.open(self._path(backup_id))) as file:
            return file.read(min(offset, file.size()), BACKUP_CHUNK_BYTES)

    def _path(self, backup_id: str) -> Path:
        return self._directory / f"{backup_id}{_SUFFIX}"

    def _ids(self) -> list[str]:
        """Oldest first."""
        names = self._files.names(self._directory) if self._files.exists(self._directory) else []
        ids = (name.removesuffix(_SUFFIX) for name in names if name.endswith(_SUFFIX))
        return sorted(filter(_ID.fullmatch, ids), key=lambda each: (each[:16], int(each[17:])))

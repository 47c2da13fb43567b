"""Where a history's database lives."""

import os
import sqlite3
from pathlib import Path
from typing import Protocol

import wal

FILE_NAME = "history.sqlite"
BUSY_SECONDS = 2.0  # Only another program, such as an admin's sqlite3, can hold a lock.


class Place(Protocol):
    def connect(self) -> sqlite3.Connection:
        """In autocommit mode, for any one thread at a time."""

    def release(self, connection: sqlite3.Connection) -> None: ...

    def set_aside(self) -> str:
        """Keep the database elsewhere, and say where. The next to connect finds an empty one."""


class HistoryDirectory:
    """SQLite keeps several files, which must move together, so they have a directory."""

    def __init__(self, directory: Path, aside_prefix: str) -> None:
        self._directory, self._aside_prefix = directory, aside_prefix

    def connect(self) -> sqlite3.Connection:
        path = self._directory / FILE_NAME
        if not path.exists():
            wal.make_directory(self._directory)
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
            wal.OS_FILES.sync_directory(self._directory)
        return sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    def release(self, connection: sqlite3.Connection) -> None:
        connection.close()

    def set_aside(self) -> str:
        number = 1
        while (target := self._directory.with_name(f"{self._aside_prefix}{number}")).exists():
            number += 1
        self._directory.rename(target)
        wal.OS_FILES.sync_directory(target.parent)
        return str(target)

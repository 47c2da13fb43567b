"""What can go wrong, sorted by what the caller may do next."""

from pathlib import Path


class WalError(Exception):
    """The base of this library's errors."""


class Locked(WalError):
    def __init__(self, directory: Path) -> None:
        super().__init__(f"{directory} is in use by another process")
        self.directory = directory


class Damaged(WalError):
    """Damage inside synced history. Nothing was changed. A torn tail is trimmed instead."""

    def __init__(self, path: Path, offset: int, problem: str) -> None:
        super().__init__(f"{path}, byte {offset}: {problem}")
        self.path, self.offset, self.problem = path, offset, problem


class NewerFormat(WalError):
    """A later release wrote the file. Nothing was changed."""

    def __init__(self, path: Path, found: int, known: int) -> None:
        super().__init__(f"{path} has format {found}, and this release reads formats up to {known}")
        self.path, self.found, self.known = path, found, known


class DiskFull(WalError):
    """Nothing was stored, and nothing was harmed. The same call may be tried again."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"no space is left to write {path}")
        self.path = path


class DiskFailed(WalError):
    """What reached the disk is unknown, so stop and recover from the files.

    A retry would prove nothing: after a failed sync, Linux marks the lost pages as clean.
    """

    def __init__(self, path: Path, cause: OSError) -> None:
        super().__init__(f"writing or syncing {path} failed: {cause.strerror or cause}")
        self.path = path

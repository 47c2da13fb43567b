"""Where attempts have their TMPDIR, script and host file."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from xce.worker import layout
from xce.worker.accounts import Account
from xce.worker.keeper.trash import Trash

PASSABLE = 0o711


class Scratch:
    """Others can pass through its directories, and can neither list nor change them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        for path in (root / layout.TEMPORARY, root / layout.HOST_FILES):
            path.mkdir(exist_ok=True)
            path.chmod(PASSABLE)
        (root / layout.TRASH).mkdir(0o700, exist_ok=True)
        self.trash = Trash(str(root / layout.TRASH))
        self._temporary = str(root / layout.TEMPORARY)
        self._shared_host_files: dict[bytes, tuple[str, tuple[int, int]]] = {}  # By content.

    def path_for(self, name: str) -> str:
        return f"{self._temporary}/{name}"

    def provide(self, name: str, owner: Account) -> None:
        self.trash.provide(path := self.path_for(name))
        if not owner.is_own:
            os.chown(path, owner.uid, owner.gid)

    def clear(self) -> None:
        for name in os.listdir(self._temporary):
            self.trash.discard(self.path_for(name))

    def shared_host_file(self, content: bytes) -> str:
        """Jobs on this host alone share theirs: a new file costs a good part of a whole spawn."""
        with suppress(KeyError, OSError):
            path, version = self._shared_host_files[content]
            if _version_of(path) == version:
                return path
        path = f"{self.root}/{layout.HOST_FILES}/{int(content.rpartition(b'=')[2] or 0)}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self.trash.discard(path)
        write_file(path, content, 0o444)
        self._shared_host_files[content] = path, _version_of(path)
        return path


class Scratches:
    """The data directory serves every user who can reach it. Under /root, say, none can."""

    def __init__(self, data_dir: Path, name: str) -> None:
        self.own = Scratch(data_dir)
        self._outside_path = Path(layout.OUTSIDE_SCRATCH, name)
        self._outside = Scratch(self._outside_path) if os.path.isdir(self._outside_path) else None
        self._is_reachable = all(
            each.stat().st_mode & stat.S_IXOTH
            for each in (*data_dir.parents, *data_dir.resolve().parents)
        )

    @property
    def all(self) -> tuple[Scratch, ...]:
        return (self.own, self._outside) if self._outside else (self.own,)

    def for_account(self, account: Account) -> Scratch:
        if account.is_own:
            return self.own
        if self._is_reachable:
            self.own.root.chmod(PASSABLE)
            return self.own
        if self._outside is None:
            for path in (self._outside_path.parent, self._outside_path):
                path.mkdir(exist_ok=True)
                path.chmod(PASSABLE)
            self._outside = Scratch(self._outside_path)
        return self._outside

    def remove_outside(self) -> None:
        """With no job running."""
        if outside := self._outside:
            for name in (layout.TEMPORARY, layout.HOST_FILES):
                outside.trash.discard(f"{outside.root}/{name}")
            outside.trash.empty_all()
            with suppress(OSError):
                (outside.root / layout.TRASH).rmdir()
                outside.root.rmdir()


def write_file(path: str, content: bytes, mode: int, owner: Account | None = None) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(content)
        os.fchmod(file.fileno(), mode)
        if owner and not owner.is_own:
            os.fchown(file.fileno(), owner.uid, owner.gid)


def _version_of(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_ctime_ns

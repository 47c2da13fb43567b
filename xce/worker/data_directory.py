"""Claiming a data directory for one agent, and the agent's own small file in it."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import wal
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput, XceError
from xce.model.text import quoted
from xce.worker import journal, layout

logger = logging.getLogger("xce.worker")

_LOST_AND_FOUND = "lost+found"  # Every ext4 mount point has one.


class DataDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.is_new = False  # It held no journal when it was claimed.
        self._made: list[Path] = []
        self._mode = 0

    def has_journal(self) -> bool:
        try:
            return journal.exists(self.path / layout.JOURNAL)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise self._unusable(error) from error

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the directory if need be, and keep other agents out of it."""
        with ExitStack() as stack:
            try:
                self._made = [each for each in (self.path, *self.path.parents) if not each.exists()]
                wal.make_directory(self.path)
                stack.enter_context(wal.lock_directory(self.path))
                self._mode = self.path.stat().st_mode
                self.is_new = not self.has_journal()
                if self.is_new:
                    self._check_empty()
            except wal.Locked as error:
                raise XceError(
                    f"{self.path} is in use by another XCE process. Nothing was changed. "
                    "Stop that one first, or use another --data-dir."
                ) from error
            except OSError as error:
                raise self._unusable(error) from error
            yield

    def restore(self) -> None:
        """Leave a new directory as it was found, so that it is not bound to wrong settings."""
        assert self.is_new
        with suppress(OSError):
            for name in (
                layout.SPOOL,
                layout.KEPT,
                layout.TEMPORARY,
                layout.TRASH,
                layout.HOST_FILES,
            ):
                shutil.rmtree(self.path / name, ignore_errors=True)
            (self.path / layout.KEEPER_LOG).unlink(missing_ok=True)
            shutil.rmtree(self.path / layout.JOURNAL, ignore_errors=True)
            self.path.chmod(self._mode)
            for directory in self._made:
                directory.rmdir()

    def learned_controllers(self) -> tuple[str, ...]:
        """They are only a hint, so an unreadable file or line is no error."""
        addresses = []
        with suppress(OSError, UnicodeError):
            for address in (self.path / layout.CONTROLLERS).read_text("utf-8-sig").split():
                with suppress(InvalidInput):
                    split_address(address)
                    addresses.append(address)
        return tuple(addresses)

    def remember_controllers(self, addresses: tuple[str, ...]) -> None:
        partial = self.path / f"{layout.CONTROLLERS}.partial"
        try:
            partial.write_text("".join(f"{address}\n" for address in addresses), "utf-8")
            partial.replace(self.path / layout.CONTROLLERS)
        except OSError as error:
            logger.warning("can't store the controllers' addresses: %s", error)

    def _check_empty(self) -> None:
        for entry in sorted(self.path.iterdir()):
            # A crash while the journal was being created leaves only this.
            is_unfinished = entry.name == layout.JOURNAL and all(
                each.name.endswith(".wal.partial") for each in entry.iterdir()
            )
            if not is_unfinished and entry.name != _LOST_AND_FOUND:
                raise XceError(
                    f"{self.path} is not a worker's data directory: it holds {quoted(entry.name)} "
                    "and no journal. Nothing was changed. Give --data-dir a new or empty directory."
                )

    def _unusable(self, error: OSError) -> XceError:
        return XceError(
            f"{self.path} can't be a worker's data directory: {error.strerror}. "
            "Give --data-dir a directory that this user may write."
        )

"""Deleting persistent volumes, in a thread of the agent's: freeing a large file can take long."""

import asyncio
import os
import threading
from pathlib import Path

from wal import OS_FILES
from xce.worker import layout
from xce.worker.keeper.trash import Trash


class VolumeDeletion:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._turn = asyncio.Lock()  # The other threads are for reading output.
        self._is_closed = threading.Event()

    async def delete(self, journal: str, volume: int) -> str:
        """Return why it is not gone, or nothing."""
        async with self._turn:
            return await asyncio.to_thread(self._delete, journal, volume)

    def close(self) -> None:
        """The agent can't exit before its threads do. The next one goes on from here."""
        self._is_closed.set()

    def _delete(self, journal: str, volume: int) -> str:
        try:
            for home in layout.volume_homes(self._data_dir, journal):
                if problem := self._delete_from(home, volume):
                    return problem
        except OSError as error:
            return str(error)
        return ""

    def _delete_from(self, home: Path, volume: int) -> str:
        try:
            names = os.listdir(home)
        except FileNotFoundError:
            return ""
        remains = home / f"{volume}{layout.REMAINS_SUFFIX}"
        paths = [home / name for name in names if name.partition(".")[0] == str(volume)]
        if paths:
            problems: list[str] = []
            remains.mkdir(0o700, exist_ok=True)
            trash = Trash(str(remains), problems.append)
            for path in set(paths) - {remains}:
                trash.discard(str(path))
            while not trash.is_empty:
                if self._is_closed.is_set():
                    return "the worker is stopping"
                trash.work()
            if problems:
                return problems[0]
            remains.rmdir()
        # Once it is reported nothing would delete it again, so a power loss must not undo this.
        OS_FILES.sync_directory(home)
        return ""

"""Giving attempts their persistent volumes. Only the agent deletes one."""

import os
from contextlib import suppress
from pathlib import Path

from wal import OS_FILES
from xce.model.worker_messages import VolumeUse
from xce.worker import layout
from xce.worker.accounts import Account, acting_as
from xce.worker.keeper.failure import NOT_PREPARED, CannotStart, host_fault
from xce.worker.keeper.scratch import PASSABLE


class Volumes:
    def __init__(self, data_dir: Path, journal: str) -> None:
        self._inside, self._outside = layout.volume_homes(data_dir, journal)

    def provide(self, volume: VolumeUse, owner: Account, *, reaches_data_dir: bool) -> bytes:
        """Return its path. One that exists stays where it is, whoever can reach what by now."""
        try:
            path = self._find(volume) or self._make(volume, owner, reaches_data_dir)
            with acting_as(owner):
                is_reachable = os.access(path.parent, os.X_OK, effective_ids=True)
        except OSError as error:
            raise host_fault(f"make the volume {volume.name}", error) from error
        if not is_reachable:
            raise CannotStart(
                NOT_PREPARED,
                f"{owner.name} can't reach the volume {volume.name}, which is {path} on the "
                "worker: ask an admin to let them pass through the directories above it",
            )
        return os.fsencode(path)

    def _find(self, volume: VolumeUse) -> Path | None:
        """Any error but its absence is raised, or an empty one could take its place."""
        for home in (self._inside, self._outside):
            with suppress(FileNotFoundError):
                (path := home / str(volume.id)).lstat()
                return path
        return None

    def _make(self, volume: VolumeUse, owner: Account, reaches_data_dir: bool) -> Path:
        homes = (self._inside,) if reaches_data_dir else (self._outside.parent, self._outside)
        for home in homes:
            home.mkdir(exist_ok=True)
            home.chmod(PASSABLE)
            OS_FILES.sync_directory(home.parent)
        # Under another name until it has its owner, so that a crash can't leave it root's.
        partial = homes[-1] / f"{volume.id}{layout.PARTIAL_SUFFIX}"
        partial.mkdir(0o700, exist_ok=True)
        if not owner.is_own:
            os.chown(partial, owner.uid, owner.gid)
        path = partial.rename(partial.with_suffix(""))
        OS_FILES.sync_directory(path.parent)
        return path

"""Operations that make and restore backups. All need an admin's token."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from xce.client.admin_results import Backup, Restore, backup_result, restore_result
from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask
from xce.client.values import JobId, check_text, parse_job_id
from xce.model import admin_messages as admin
from xce.model import limits
from xce.model.backups import BackupInfo, RestoreStep
from xce.model.errors import InvalidInput
from xce.net.text_files import FilePath

# `xce.client.backup_file` is imported where it is used, since it would slow every command's start.


def create_backup(client: BaseClient, output: FilePath | None = None) -> Operation[Backup]:
    """Have every controller write a backup. With `output`, also copy it to that new file."""
    from xce.client import backup_file

    if output is not None:
        backup_file.check_new(Path(output))
    (made,) = (yield from ask(admin.CreateBackup(), admin.BackupList)).backups
    if output is not None:
        yield from backup_file.download(made.info.id, Path(output))
    return backup_result(made.info, made.size)


def backups(client: BaseClient) -> Operation[list[Backup]]:
    """The backups that the primary holds, oldest first, and the one that is staged."""
    answer = yield from ask(admin.ListBackups(), admin.BackupList)
    staged = answer.staging.backup if answer.staging and answer.staging.is_complete else None
    sizes = {each.info: each.size for each in answer.backups}
    infos = dict.fromkeys([*sizes, staged] if staged else sizes)
    return [backup_result(info, sizes.get(info), staged=info == staged) for info in infos]


def stage_backup(client: BaseClient, backup: FilePath) -> Operation[Restore]:
    """Load a backup, given as a file or by id, beside the live jobs. Those do not change yet."""
    from xce.client import backup_file

    if (path := Path(backup)).exists():
        return (yield from stage_blocks(*backup_file.open_whole(path)))
    if not isinstance(backup, str) or "/" in backup or "." in backup:
        raise InvalidInput(f"There is no file {path}. Check the path.")
    return (yield from stage_kept(backup))


def stage_kept(backup_id: str) -> Operation[Restore]:
    """Stage one of the backups that the primary holds. The id is never taken for a path."""
    from tempfile import TemporaryDirectory

    from xce.client import backup_file

    with TemporaryDirectory(prefix="xce-backup-") as scratch:
        path = Path(scratch, "download")
        yield from backup_file.download(check_text(backup_id, "The id", 256), path)
        return (yield from stage_blocks(*backup_file.open_whole(path)))


def stage_blocks(info: BackupInfo, blocks: Iterable[bytes]) -> Operation[Restore]:
    state = yield from _step(admin.Restore(RestoreStep.BEGIN, info))
    for position, block in enumerate(chain(blocks, [b""])):
        state = yield from _step(admin.Restore(RestoreStep.ADD_BLOCK, info, position, block))
    return state


def drop_staged(client: BaseClient, *job_ids: JobId) -> Operation[Restore]:
    """Leave these jobs of the staged backup out of the restore."""
    ids, size = tuple(dict.fromkeys(map(parse_job_id, job_ids))), limits.IDS_PER_REQUEST
    for start in range(0, max(len(ids), 1), size):
        state = yield from _step(
            admin.Restore(RestoreStep.DROP_JOBS, job_ids=ids[start : start + size])
        )
    return state


def commit_backup(
    client: BaseClient, backup_id: str | None = None, *, new_cluster: bool = False
) -> Operation[Restore]:
    """Replace all jobs and the configuration with the staged backup's, and stop what runs.

    With `backup_id`, it is refused unless that one is staged.
    `new_cluster` confirms that the backup is of another cluster, which is gone for good.
    """
    if not isinstance(new_cluster, bool):
        raise InvalidInput("`new_cluster` must be True or False.")
    named = (
        BackupInfo(check_text(backup_id, "The id", 256), "", "", 0, 0, 0, 0) if backup_id else None
    )
    return _step(admin.Restore(RestoreStep.COMMIT, named, new_cluster=new_cluster))


def abort_backup(client: BaseClient) -> Operation[Restore]:
    """Discard what is staged."""
    return _step(admin.Restore(RestoreStep.ABORT))


def _step(request: admin.Restore) -> Operation[Restore]:
    return restore_result((yield from ask(request, admin.RestoreState)))

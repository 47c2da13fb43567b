"""Backups, whose files travel as bodies: no request can name a file on this host."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from tempfile import NamedTemporaryFile

from litestar import get, post, put
from litestar.params import FromPath, JSONBody
from litestar.response import Stream

from xce.api import limits
from xce.api.exchange import Body, Call
from xce.api.gate import LOAD, UNREPEATABLE, UPLOAD, Gate
from xce.api.paging import Page, Paged
from xce.api.problems import Rejected
from xce.api.routes.control import Ids
from xce.api.routes.streams import BYTES, attachment
from xce.api.schema import RAW_BODY
from xce.api.sessions import Load
from xce.client import backup_file
from xce.client.admin_results import Backup, Restore
from xce.client.operations.backups import stage_blocks, stage_kept
from xce.client.operations.steps import ask
from xce.client.values import check_text
from xce.model.admin_messages import BackupBytes, ReadBackup
from xce.model.errors import InvalidInput


class Dropped(Body):
    ids: Ids


class Commit(Body):
    backup_id: str | None = None
    new_cluster: bool | None = None


@get("/backups")
async def list_backups(request: Call, paging: Paged) -> Page[Backup]:
    """The backups that the primary holds, oldest first, and the one that is staged."""
    return paging.of(await request.cluster.backups())


@post("/backups", opt={UNREPEATABLE: True})
async def create_backup(request: Call) -> Backup:
    """Have every controller write a backup."""
    return await request.cluster.create_backup()


@get("/backups/{backup_id:str}", media_type=BYTES, opt={LOAD: Load.LARGE})
async def download_backup(request: Call, backup_id: FromPath[str]) -> Stream:
    """A backup's file."""

    async def chunks() -> AsyncIterator[bytes]:
        name, offset = check_text(backup_id, "The id", 256), 0
        while data := (await request.run(ask(ReadBackup(name, offset), BackupBytes))).data:
            offset += len(data)
            yield data

    rest = chunks()
    return attachment(request, await anext(rest, b""), rest)


@post("/backups/{backup_id:str}/stage", status_code=200, opt={LOAD: Load.LARGE})
async def stage_backup(request: Call, backup_id: FromPath[str]) -> Restore:
    """Load one of the primary's backups beside the live jobs."""
    with _needing_room():
        return await request.run(stage_kept(backup_id))


@put("/restore", opt={LOAD: Load.LARGE, UPLOAD: True, RAW_BODY: BYTES})
async def upload_backup(request: Call) -> Restore:
    """Load the backup in the body beside the live jobs."""
    await request.cluster.backups()  # Only an admin gets to fill this host's disk.
    gate: Gate = request.app.state.gate
    with _needing_room(), NamedTemporaryFile(prefix="xce-backup-") as file:
        await gate.read_chunks(request.scope, request.receive, file.write, limits.BACKUP_BYTES)
        file.flush()
        try:
            info, blocks = await asyncio.to_thread(backup_file.open_whole, Path(file.name))
        except InvalidInput as error:
            raise InvalidInput(str(error).replace(file.name, "The body")) from None
        return await request.run(stage_blocks(info, blocks))


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Rejected(
            HTTPStatus.INSUFFICIENT_STORAGE,
            "no_room",
            f"This server can't keep a copy meanwhile: {error.strerror}. "
            "Make room in its $TMPDIR, or use `xce backup stage`.",
        ) from None


@post("/restore/drop", status_code=200)
async def drop_staged(request: Call, data: JSONBody[Dropped]) -> Restore:
    """Leave these jobs of the staged backup out of the restore."""
    return await request.cluster.drop_staged(*data.ids)


@post("/restore/commit", status_code=200)
async def commit_backup(request: Call, data: JSONBody[Commit | None] = None) -> Restore:
    """Replace all jobs and the configuration with the staged backup's."""
    return await request.cluster.commit_backup(**(data or Commit()).given())


@post("/restore/abort", status_code=200)
async def abort_backup(request: Call) -> Restore:
    """Discard what is staged."""
    return await request.cluster.abort_backup()


ROUTES = (
    *(list_backups, create_backup, download_backup, stage_backup),
    *(upload_backup, drop_staged, commit_backup, abort_backup),
)

"""Reads the files in a job's directory, through its worker."""

import os

from msgspec.structs import replace

from xce.client.base import BaseClient, monotonic_ms
from xce.client.operations.steps import Operation, ask, growing_pauses
from xce.client.result_base import to_time
from xce.client.results import File
from xce.client.values import JobId, Word, parse_job_id, to_bytes
from xce.model.errors import Refused, Status
from xce.model.file_messages import BrowseFiles, FileEntry, Files
from xce.model.validation import check_inner_path


def browsing(job_id: JobId, path: Word) -> BrowseFiles:
    check_inner_path(inner := to_bytes(path, "The path"))
    return BrowseFiles(parse_job_id(job_id), inner)


def browse(client: BaseClient, request: BrowseFiles) -> Operation[Files]:
    """A worker is often out of reach for a moment, as after a failover."""
    give_up_ms, pauses = monotonic_ms() + client.timeout * 1000, growing_pauses()
    while True:
        try:
            return (yield from ask(request, Files))
        except Refused as error:
            if error.status is not Status.WORKER_UNREACHABLE or monotonic_ms() >= give_up_ms:
                raise
        yield next(pauses)


def file_result(entry: FileEntry) -> File:
    modified_at = to_time(entry.modified_ms) if entry.modified_ms else None
    return File(os.fsdecode(entry.name), entry.kind.name.lower(), entry.size, modified_at)


def files(client: BaseClient, job_id: JobId, path: Word = "") -> Operation[list[File]]:
    """What is in your job's directory, or in one within it, on the worker where it last ran."""
    request, found = browsing(job_id, path), list[File]()
    while True:
        page = yield from browse(client, request)
        found += map(file_result, page.entries)
        if not (page.has_more and page.entries):
            return found
        request = replace(request, after=page.entries[-1].name, attempt=page.attempt)


def read_file(client: BaseClient, job_id: JobId, path: Word) -> Operation[None]:
    """One of those files, in chunks of bytes."""
    request = replace(browsing(job_id, path), read=True)
    while True:
        piece = yield from browse(client, request)
        if piece.data:
            yield piece.data
        if not (piece.has_more and piece.data):
            return
        request = replace(request, offset=request.offset + len(piece.data), attempt=piece.attempt)

"""The files in a job's directory. They are on its worker, and never on this host."""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated
from urllib.parse import parse_qsl

from litestar import get
from litestar.params import FromPath, QueryParameter
from litestar.response import Stream
from msgspec.structs import replace

from xce.api import limits
from xce.api.exchange import Call
from xce.api.gate import LOAD
from xce.api.paging import Page, Paged, gather
from xce.api.routes.streams import BYTES, LARGEST_OFFSET, attachment
from xce.api.sessions import Load
from xce.client.operations.files import browse, browsing, file_result
from xce.client.operations.steps import Operation
from xce.client.results import File
from xce.model.file_messages import FileEntry

InnerPath = Annotated[str, QueryParameter(description="Within the job's directory.")]


@get("/jobs/{job_id:str}/files")
async def list_files(
    request: Call, job_id: FromPath[str], paging: Paged, path: InnerPath = ""
) -> Page[File]:
    """What is in the caller's own job's directory, by name."""
    wanted = browsing(job_id, _exact_path(request))

    def read(after: bytes, most: int) -> Operation[tuple[Sequence[FileEntry], bytes]]:
        page = yield from browse(request.cluster, replace(wanted, after=after))
        return page.entries, page.entries[-1].name if page.has_more and page.entries else b""

    limit = paging.limit or limits.PAGE_ITEMS
    reading = gather(read, paging.data(), limit, place_behind=lambda entry: entry.name)
    entries, after = await request.run(reading)
    return Page(tuple(map(file_result, entries)), after.hex() or None)


@get("/jobs/{job_id:str}/file", media_type=BYTES, opt={LOAD: Load.STREAM})
async def read_file(
    request: Call,
    job_id: FromPath[str],
    path: InnerPath,
    offset: Annotated[int, QueryParameter(ge=0, le=LARGEST_OFFSET)] = 0,
) -> Stream:
    """One of those files."""

    async def pieces() -> AsyncIterator[bytes]:
        wanted = replace(browsing(job_id, _exact_path(request)), read=True, offset=offset)
        while True:
            piece = await request.run(browse(request.cluster, wanted))
            yield piece.data
            if not (piece.has_more and piece.data):
                return
            wanted = replace(wanted, offset=wanted.offset + len(piece.data), attempt=piece.attempt)

    rest = pieces()
    return attachment(request, await anext(rest), rest)


def _exact_path(request: Call) -> bytes:
    """Litestar would replace the bytes of a name that are not UTF-8."""
    query = request.scope["query_string"].decode("latin-1")
    return dict(parse_qsl(query, encoding="latin-1")).get("path", "").encode("latin-1")


ROUTES = (list_files, read_file)

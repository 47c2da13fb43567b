"""The dashboard's files."""

import hashlib
from http import HTTPStatus
from pathlib import Path

from litestar import route
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from xce.api.exchange import Answer, Call
from xce.api.gate import PUBLIC

DIRECTORY = Path(__file__).parent.parent / "dashboard"

# Not the host's own table of types, which may call a module plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".ico": "image/x-icon",
    ".woff2": "font/woff2",
}


def read_files() -> dict[str, bytes]:
    """All at the start, so that no request's text ever becomes a path."""
    paths = (path for path in DIRECTORY.rglob("*") if path.suffix in _TYPES)
    return {str(path.relative_to(DIRECTORY)): path.read_bytes() for path in paths}


@route(
    ["/", "/static/{name:path}"],
    http_method=["GET", "HEAD"],
    opt={PUBLIC: True},
    include_in_schema=False,
)
async def send_file(request: Call, name: FromPath[str] = "index.html") -> Answer[bytes]:
    content: bytes | None = request.app.state.files.get(name.removeprefix("/"))
    if content is None:
        raise NotFoundException
    tag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    if tag in request.headers.get("If-None-Match", ""):
        return Answer(b"", status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    return Answer(content, media_type=_TYPES[Path(name).suffix], headers=headers)


ROUTES = (send_file,)

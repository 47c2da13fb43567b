"""Getting at the content that a URL names, within the limit on its size."""

import hashlib
import http.client
import os
import ssl
import stat
import string
import tempfile
import urllib.request
from typing import IO, Any, BinaryIO
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit

from xce.model.text import printable, quoted
from xce.model.units import format_size
from xce.worker.fetching.order import CannotFetch

SILENCE_SECONDS = 60
PIECE_BYTES = 256 * 1024


def too_large(most_bytes: int, what: str = "it is larger") -> CannotFetch:
    return CannotFetch(
        f"{what} than {format_size(most_bytes)}: ask an admin to raise `max_size` in [fetch]"
    )


def copy(source: IO[bytes], target: IO[bytes], most_bytes: int) -> None:
    copied_bytes = 0
    while piece := source.read(PIECE_BYTES):
        if (copied_bytes := copied_bytes + len(piece)) > most_bytes:
            raise too_large(most_bytes)
        target.write(piece)


def checksum_of(content: BinaryIO, algorithm: str) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)  # Or a FIPS host would refuse MD5.
    content.seek(0)
    while piece := content.read(PIECE_BYTES):
        digest.update(piece)
    return f"{algorithm}:{digest.hexdigest()}"


def open_local(url: str, most_bytes: int) -> BinaryIO:
    # Without waiting, since it may be a FIFO.
    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY
    descriptor = os.open(unquote_to_bytes(urlsplit(url).path), flags)
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise CannotFetch("it is not a regular file: pack a directory in an archive")
    if status.st_size > most_bytes:
        raise too_large(most_bytes)
    return open(descriptor, "rb")


def download(url: str, most_bytes: int, temporary: bytes, context: ssl.SSLContext) -> BinaryIO:
    """Into a file with no name, of which a kill leaves nothing."""
    content = tempfile.TemporaryFile(dir=temporary)  # noqa: SIM115
    try:
        address = quote(url, safe=string.punctuation)
        with _opener(context).open(address, timeout=SILENCE_SECONDS) as response:
            if (response.length or 0) > most_bytes:
                raise too_large(most_bytes)
            copy(response, content, most_bytes)
            if response.length:
                raise http.client.IncompleteRead(b"")
    except HTTPError as error:
        if str(error.reason).startswith(_Redirects.inf_msg):
            raise CannotFetch("the server redirects too often, perhaps in a loop") from error
        reason = printable(" ".join(str(error.reason).split())[:100])
        raise CannotFetch(f"the server answered {error.code} {reason}") from error
    except URLError as error:
        raise CannotFetch(_described(error.reason)) from error
    except (http.client.HTTPException, TimeoutError) as error:
        raise CannotFetch(_described(error)) from error
    return content


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(
        self, request: urllib.request.Request, *details: Any
    ) -> urllib.request.Request | None:
        target = details[-1]
        if urlsplit(target).scheme not in ("https", request.type):
            raise CannotFetch(f"the server redirects to {quoted(target)}, which is not https")
        return super().redirect_request(request, *details)


def _opener(context: ssl.SSLContext) -> urllib.request.OpenerDirector:
    """Not the usual one, which a server could lead to other schemes."""
    opener = urllib.request.OpenerDirector()
    opener.addheaders = [("User-Agent", "xce")]
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.UnknownHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(context=context),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.HTTPErrorProcessor(),
        _Redirects(),
    ):
        opener.add_handler(handler)
    return opener


def _described(error: object) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return (
                f"the server's certificate is not trusted ({error.verify_message}): for an "
                "authority of your own, set SSL_CERT_FILE in the job's environment"
            )
        case TimeoutError():
            return f"the server was silent for {SILENCE_SECONDS}s"
        case http.client.IncompleteRead() | http.client.RemoteDisconnected():
            return "the server closed the connection before the end"
        case http.client.BadStatusLine():
            return "the server's answer is not HTTP"
        case OSError(strerror=str(reason)):
            return reason
    return printable(str(error))

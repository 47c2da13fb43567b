"""Fetches one file: `python -m xce.worker.fetching`, with a `FetchOrder` as its standard input.

It starts as the worker, since the job's owner may be unable to read this Python. So everything
that it needs is loaded before it becomes that owner.
"""

import codecs
import ctypes
import importlib
import os
import resource
import signal
import ssl
import sys
from contextlib import suppress
from typing import BinaryIO

import msgspec

from xce.model import limits
from xce.model.launch_checks import destination_of
from xce.model.text import printable, quoted
from xce.worker.accounts import Account, acting_as
from xce.worker.fetching import archives, sources
from xce.worker.fetching.cache import Cache
from xce.worker.fetching.order import FAILED, CannotFetch, FetchOrder
from xce.worker.fetching.placing import Placer, parts_of

MEMORY_BYTES = 1024 * limits.MIB  # An archive's headers can ask for any amount.
PR_SET_DUMPABLE = 4


def main(order: FetchOrder) -> None:
    fetch, most_bytes = order.fetch, order.limits.max_bytes
    is_local = fetch.url.lower().startswith("file:")
    context = None if is_local else ssl.create_default_context()
    with acting_as(order.account):
        placer = Placer(os.open(order.directory, os.O_PATH | os.O_DIRECTORY), most_bytes)
    cache = None
    if fetch.cache and not is_local:
        with suppress(OSError):
            cache = Cache(order.cache, order.account, order.user, fetch)
    _load_what_loads_late()
    _become(order.account)
    os.umask(order.umask)
    os.environb.clear()
    os.environb.update(order.variables)

    if context is None:
        content = sources.open_local(fetch.url, most_bytes)
        _verify(content, fetch.checksum)
    else:
        content = _from_the_web(order, context, cache)
    content.seek(0)
    destination = parts_of(destination_of(fetch))
    if fetch.extract:
        archives.extract(content, placer, destination, most_bytes)
    else:
        placer.file(destination, content, 0o777 if fetch.executable else 0o666)


def _from_the_web(order: FetchOrder, context: ssl.SSLContext, cache: Cache | None) -> BinaryIO:
    fetch = order.fetch
    if cache and (content := cache.find()):
        with suppress(CannotFetch):  # Then it is damaged, and is replaced.
            _verify(content, fetch.checksum)
            return content
    file, directory = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if file or directory:
        with suppress(OSError):  # It may name a file that only the submitter's host has.
            context.load_verify_locations(file or None, directory or None)
    content = sources.download(fetch.url, order.limits.max_bytes, order.temporary, context)
    _verify(content, fetch.checksum)
    if cache and content.seek(0, os.SEEK_END) <= order.limits.cache_bytes:
        content.seek(0)
        cache.keep(content)
    return content


def _verify(content: BinaryIO, checksum: str) -> None:
    wanted = checksum.lower()
    if wanted and (found := sources.checksum_of(content, wanted.partition(":")[0])) != wanted:
        raise CannotFetch(f"its checksum is {found}, and the job expects {wanted}")


def _load_what_loads_late() -> None:
    for module in ("bz2", "gzip", "lzma"):
        importlib.import_module(module)
    for encoding in ("idna", "punycode", "cp437", "ascii", "latin-1"):
        codecs.lookup(encoding)


def _become(account: Account) -> None:
    _, most_bytes = resource.getrlimit(resource.RLIMIT_AS)
    if not 0 <= most_bytes <= MEMORY_BYTES:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    if not account.is_own:
        os.setgroups(account.groups)
        os.setresgid(account.gid, account.gid, account.gid)
        os.setresuid(account.uid, account.uid, account.uid)
        # Whatever the host's setting, the owner may not trace it, or borrow its descriptors.
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, *map(ctypes.c_ulong, (0, 0, 0, 0)))


def _cause_of(error: Exception) -> str:
    match error:
        case CannotFetch():
            return str(error)
        case MemoryError():
            return "unpacking it takes more than 1G of memory"
        case OSError(strerror=str(reason)):
            return reason
    return f"{printable(type(error).__name__)} {quoted(str(error), 200)}"


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # It then tidies up.
    given = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=FetchOrder)
    try:
        main(given)
    except Exception as error:  # Servers and archives can provoke nearly any.
        cause = _cause_of(error).encode(errors="replace")
        os.ftruncate(0, 0)
        os.pwrite(0, cause, 0)
        with suppress(OSError):
            os.write(2, b"xce: can't fetch %b: %b\n" % (given.fetch.url.encode(), cause))
        sys.exit(FAILED)

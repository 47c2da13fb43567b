"""Checking a job's health by a connection to its port, and perhaps an HTTP GET."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from xce.model import limits
from xce.model.addresses import join_address
from xce.model.health import CheckHealth
from xce.model.text import quoted
from xce.model.units import format_duration

ANSWER_BYTES = 64 * limits.KIB  # Before the status, and again after it.
DRAIN_SECONDS = 0.1
_STATUS_LINE = re.compile(rb"HTTP/1\.[0-9] +([1-9][0-9][0-9])(?![0-9])")


class _Unhealthy(Exception):
    pass


async def check_by_request(order: CheckHealth, hosts: Sequence[str]) -> str:
    """Return the problem, if there is one. It asks the first of `hosts` that accepts."""
    path, port = order.check.path, order.port
    what = f"GET {quoted(path)} on port {port}" if path else f"connecting to port {port}"
    try:
        async with asyncio.timeout(order.check.timeout_ms / 1000) as limit:
            host, reader, writer = await _connect(hosts, port)
            try:
                if path:
                    writer.write(_request(host, port, path))
                    status = await _read_status(reader)
                    limit.reschedule(None)
                    await _drain(reader)
                    if not 200 <= status < 400:
                        raise _Unhealthy(f"gave status {status}")
            finally:
                writer.close()
    except TimeoutError:
        return f"{what} got no answer within {format_duration(order.check.timeout_ms)}"
    except OSError as error:
        return f"{what} failed: {os.strerror(error.errno) if error.errno else error}"
    except _Unhealthy as problem:
        return f"{what} {problem}"
    return ""


async def _connect(
    hosts: Sequence[str], port: int
) -> tuple[str, asyncio.StreamReader, asyncio.StreamWriter]:
    errors = []
    for host in hosts:
        try:
            return host, *await asyncio.open_connection(host, port, limit=ANSWER_BYTES)
        except OSError as error:
            errors.append(error.errno or 0)
    raise OSError(errors[0], "no connection")


def _request(host: str, port: int, path: str) -> bytes:
    return (
        f"GET {path} HTTP/1.1\r\nHost: {join_address(host, port)}\r\n"
        "User-Agent: xce-health\r\nAccept: */*\r\nConnection: close\r\n\r\n"
    ).encode(errors="replace")


async def _read_status(reader: asyncio.StreamReader) -> int:
    """The final one, after any interim answers such as 103."""
    size, is_interim = 0, False
    with suppress(ValueError):  # A line that is too long.
        while size <= ANSWER_BYTES:
            if not (line := await reader.readline()):
                raise _Unhealthy("was closed without an answer")
            size += len(line)
            if is_interim:
                is_interim = bool(line.strip())
            elif not (found := _STATUS_LINE.match(line)):
                raise _Unhealthy(f"gave {quoted(line.strip(), 40)}, which is not HTTP")
            elif not (is_interim := int(found[1]) < 200):
                return int(found[1])
    raise _Unhealthy(f"gave more than {ANSWER_BYTES} bytes without a status")


async def _drain(reader: asyncio.StreamReader) -> None:
    """To close with an answer unread resets the connection, and many servers log each reset."""
    with suppress(OSError, asyncio.IncompleteReadError):
        async with asyncio.timeout(DRAIN_SECONDS):
            await reader.readexactly(ANSWER_BYTES)

"""Hosts that a site's script starts and returns."""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeVar

from xce.bridges.provider.contract import Kind, read_problem, read_templates, worker_options
from xce.model import limits
from xce.model.errors import InvalidInput, XceError
from xce.model.providers import Template
from xce.model.text import printable, with_last_line
from xce.model.units import format_duration, format_size

OUTPUT_BYTES = limits.MIB  # Of each stream.
POLL_SECONDS = 0.02

Answer = TypeVar("Answer")


class ScriptedHosts:
    def __init__(self, provider: str, script: Path, timeout_ms: int) -> None:
        self._provider, self._script, self._timeout_ms = provider, script, timeout_ms
        self._kinds: dict[str, Kind] = {}

    async def templates(self) -> tuple[Template, ...]:
        self._kinds = await self._call("templates", {}, read_templates)
        return tuple(each.template for each in self._kinds.values())

    async def start(self, host: str, template: Template) -> None:
        written, options = self._kinds[template.name].written, worker_options(host, template)
        await self._act("start", {"host": host, "template": written, "worker_options": options})

    async def give_back(self, host: str) -> None:
        await self._act("return", {"host": host})

    async def _act(self, verb: str, request: dict[str, object]) -> None:
        if problem := await self._call(verb, request, read_problem):
            raise XceError(problem)

    async def _call(
        self, verb: str, request: dict[str, object], read: Callable[[bytes], Answer]
    ) -> Answer:
        # Files and not pipes, which a daemon that the script starts would keep open.
        try:
            with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
                given.write(json.dumps({"provider": self._provider} | request).encode() + b"\n")
                given.seek(0)
                code = await self._wait(self._spawn(verb, given, output, errors), output, errors)
                if code:
                    how = f"exited with code {code}" if code > 0 else f"got signal {-code}"
                    said = _content(errors).strip() or _content(output)
                    raise XceError(with_last_line(f"it {how}", said, 500))
                return read(_content(output))
        except (XceError, OSError) as error:
            raise XceError(f"{printable(str(self._script))} {verb}: {error}") from None

    def _spawn(self, verb: str, *streams: IO[bytes]) -> "subprocess.Popen[bytes]":
        stdin, stdout, stderr = streams
        try:
            return subprocess.Popen(
                [self._script.absolute(), verb],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except PermissionError:
            raise InvalidInput("it may not be run. Make it executable, with chmod +x.") from None
        except OSError as error:
            if not self._script.exists():
                raise InvalidInput("there is no such file. Check the path.") from None
            raise InvalidInput(
                f"it can't be run ({error.strerror}). Check that it starts with a #! line that "
                "names a program, with no byte order mark and a Unix line end."
            ) from None

    async def _wait(self, child: "subprocess.Popen[bytes]", *streams: IO[bytes]) -> int:
        deadline = time.monotonic() + self._timeout_ms / 1000
        try:
            while True:
                code = child.poll()
                if any(os.fstat(each.fileno()).st_size > OUTPUT_BYTES for each in streams):
                    raise XceError(f"it printed over {format_size(OUTPUT_BYTES)}. Print less.")
                if code is not None:
                    return code
                if time.monotonic() >= deadline:
                    raise XceError(
                        f"it was killed after {format_duration(self._timeout_ms)}. Have it end "
                        "sooner, or raise --script-timeout."
                    )
                await asyncio.sleep(POLL_SECONDS)
        finally:
            if child.returncode is None:  # Not reaped, so the group's number is still its own.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(1)


def _content(stream: IO[bytes]) -> bytes:
    return os.pread(stream.fileno(), OUTPUT_BYTES, 0)

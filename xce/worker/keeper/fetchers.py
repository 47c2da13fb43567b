"""Starting the process that fetches a file, and learning why it failed."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from xce.model import limits
from xce.model.attempts import AttemptId
from xce.worker import layout
from xce.worker.accounts import own_account
from xce.worker.core.keeper_effects import SpawnFetch
from xce.worker.fetching import cache
from xce.worker.fetching.order import FAILED, FetchOrder
from xce.worker.keeper import procfs
from xce.worker.keeper.cgroups import Entry
from xce.worker.keeper.spawning import Setting, Spawner

_PROGRAM = [os.fsencode(sys.executable), b"-m", b"xce.worker.fetching"]
_PACKAGE_HOME = os.fsencode(Path(__file__).parents[3])  # So that `-m` finds this very copy.
_OF_THE_WORKER = (b"PYTHON", b"LD_LIBRARY_PATH", b"SSL_CERT_", b"HOME", b"TZ")
_OF_THE_JOB = (b"http_proxy", b"https_proxy", b"no_proxy", b"ssl_cert_file", b"ssl_cert_dir")


class Fetchers:
    def __init__(self, data_dir: Path, spawner: Spawner) -> None:
        self._cache, self._spawner = os.fsencode(data_dir / layout.CACHE), spawner
        self._running: dict[AttemptId, tuple[SpawnFetch, str]] = {}

    def start(self, spawn: SpawnFetch, job: Setting, order_path: str) -> int:
        """It stays out of the job's cgroup, whose limits were not chosen with it in mind."""
        variables = job.environment
        order = FetchOrder(
            spawn.fetch,
            spawn.limits,
            spawn.launch.user,
            job.account,
            job.directory,
            job.umask,
            variables[b"TMPDIR"],
            self._cache,
            {name: value for name, value in variables.items() if name.lower() in _OF_THE_JOB},
        )
        own = {
            name: value for name, value in os.environb.items() if name.startswith(_OF_THE_WORKER)
        }
        with open(order_path, "w+b") as file:
            file.write(msgspec.msgpack.encode(order))
            file.seek(0)
            setting = Setting(
                _PACKAGE_HOME,
                own | {procfs.MARKER: variables[procfs.MARKER]},
                0o077,
                (file.fileno(), *job.streams[1:]),
                own_account(),
                Entry(is_nice=spawn.launch.is_revocable),
            )
            pid = self._spawner.spawn(_PROGRAM, setting)
        self._running[spawn.attempt] = (spawn, order_path)
        return pid

    def finish(self, attempt: AttemptId, exit_code: int) -> str:
        """The cause that the attempt's fetcher gave for failing, if it had one and did."""
        if attempt not in self._running:
            return ""
        spawn, order_path = self._running.pop(attempt)
        if spawn.fetch.cache:
            cache.trim(self._cache, spawn.limits.cache_bytes)
        if exit_code == FAILED:
            with suppress(OSError), open(order_path, "rb") as file:
                return file.read(limits.REASON_CHARACTERS).decode(errors="replace")
        return ""

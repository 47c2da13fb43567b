"""Three controllers, some workers and an API server on loopback, all kept in one directory."""

import fcntl
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from xce.cli.init import current_user
from xce.cli.local_ports import free_ports, is_free, ports_for_jobs
from xce.cli.local_processes import POLL_SECONDS, Daemon, start_daemon, stop_daemons, uninterrupted
from xce.client.blocking import Client
from xce.client.health import HEALTHY
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput, NoPrimary, XceError
from xce.net.settings import load_controller_settings
from xce.net.text_files import replace_file

if TYPE_CHECKING:
    from subprocess import Popen

CONTROLLERS = ("c1", "c2", "c3")
API = "api"
READY_SECONDS = 60
LOGIN_TTL = "12h"

_MANIFEST = "local.json"
_JOINED = "joined the primary"
_SERVING = "serving on"
_WORKER_NAME = re.compile(r"w[0-9]+")


class _Manifest(msgspec.Struct):
    workers: int = 1
    cpus: int | None = None
    memory_bytes: int | None = None
    gpus: int | None = None
    api_port: int | None = None
    job_ports: dict[str, str] = {}  # By worker. They stay the same, since jobs outlive `xce down`.
    daemons: dict[str, Daemon] = {}


class LocalCluster:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.client_file = self.directory / "client.toml"
        self.logs = self.directory / "logs"
        self.members: list[str] = []  # The controllers, once `start` has returned.
        self._children: list[Popen[bytes]] = []
        self._log_offsets: dict[str, int] = {}

    def exists(self) -> bool:
        return (self.directory / _MANIFEST).exists()

    def running(self) -> dict[str, Daemon]:
        self._children = [child for child in self._children if child.poll() is None]
        daemons = self._read().daemons
        return {name: daemon for name, daemon in daemons.items() if daemon.is_running()}

    def worker_names(self) -> list[str]:
        return _worker_names(self._read())

    def removed(self) -> dict[str, str]:
        """The address of each of its controllers that `xce cluster remove` has taken out."""
        founders = load_controller_settings(self.directory / "controller.toml").controllers
        gone = set(CONTROLLERS) - set(self.members)
        return {name: address for name, address in founders.items() if name in gone}

    def login_link(self) -> str:
        """With a new token that soon expires, since a link ends up in scrollback and history."""
        with Client(self.client_file) as client:
            made = client.create_token(client.whoami().user, role="admin", ttl=LOGIN_TTL)
        return f"http://127.0.0.1:{self._read().api_port}/#token={made.token}"

    def start(
        self,
        workers: int | None = None,
        cpus: int | None = None,
        memory_bytes: int | None = None,
        gpus: int | None = None,
        *,
        with_api: bool = False,
    ) -> list[str]:
        """Start what is missing and return its names, once all is ready. A failure undoes that."""
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.locked():
            self._found()
            manifest = self._read()
            manifest.workers = manifest.workers if workers is None else workers
            manifest.cpus = cpus or manifest.cpus
            manifest.memory_bytes = memory_bytes or manifest.memory_bytes
            manifest.gpus = manifest.gpus if gpus is None else gpus
            running = self.running()
            if with_api and API not in running and not is_free(manifest.api_port):
                manifest.api_port = self._spare_port()
            self._provide_ports(manifest)
            wanted = self._commands(manifest)
            kept = [name for name in running if running[name].arguments == wanted.get(name)]
            self._stop(manifest, [name for name in manifest.daemons if name not in kept])
            started = [name for name in wanted if name not in kept]
            try:
                for name in started:
                    self._start(manifest, name, wanted[name])
                self._wait_until_ready(manifest, started)
            except BaseException:
                with uninterrupted(), suppress(XceError, OSError):  # Keep the first error.
                    self._stop(manifest, started)
                    self._release_keepers(started)
                raise
        return started

    def stop(self, *, kill_jobs: bool) -> int:
        """Stop every daemon, and return how many jobs were running."""
        with self.locked():
            manifest = self._read()
            self._stop(manifest, list(manifest.daemons))
            # Every directory, since a worker that a later `up` left out may still have jobs.
            return self._release_keepers(os.listdir(self.directory), kill_jobs=kill_jobs)

    @contextmanager
    def locked(self) -> Iterator[None]:
        descriptor = os.open(self.directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _read(self) -> _Manifest:
        path = self.directory / _MANIFEST
        try:
            return msgspec.json.decode(path.read_bytes(), type=_Manifest)
        except FileNotFoundError:
            return _Manifest()
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise XceError(
                f"{path} is damaged. It only lists processes: stop those in the .pid files "
                "beside it, replace its content with {} and run `xce up`."
            ) from None

    def _write(self, manifest: _Manifest) -> None:
        replace_file(self.directory / _MANIFEST, msgspec.json.encode(manifest) + b"\n")

    def _found(self) -> None:
        from xce.net.founding import FILES, found_cluster

        if not self.exists():
            ours = (*FILES, *CONTROLLERS)
            names = sorted(os.listdir(self.directory))
            if taken := [name for name in names if name in ours or _WORKER_NAME.fullmatch(name)]:
                raise InvalidInput(
                    f"{self.directory} holds a {taken[0]} that `xce up` did not make. "
                    "Nothing was changed. Choose another directory with --dir."
                )
            self._write(_Manifest())
        if not (self.directory / "controller.toml").exists():
            addresses = (f"127.0.0.1:{port}" for port in free_ports(len(CONTROLLERS)))
            founders = dict(zip(CONTROLLERS, addresses, strict=True))
            found_cluster(self.directory, "local", founders, current_user())
        self.logs.mkdir(mode=0o700, exist_ok=True)

    def _spare_port(self) -> int:
        """The controllers' ports are free too, until they have started."""
        founders = load_controller_settings(self.directory / "controller.toml").controllers
        taken = {split_address(address)[1] for address in founders.values()}
        return next(port for port in free_ports(len(taken) + 1) if port not in taken)

    def _provide_ports(self, manifest: _Manifest) -> None:
        if names := [name for name in _worker_names(manifest) if name not in manifest.job_ports]:
            ranges = ports_for_jobs(set(manifest.job_ports.values()))
            manifest.job_ports.update(zip(names, ranges, strict=False))

    def _commands(self, manifest: _Manifest) -> dict[str, tuple[str, ...]]:
        def command(role: str, name: str) -> tuple[str, ...]:
            config, data = self.directory / f"{role}.toml", self.directory / name
            return (role, "--name", name, "--config", str(config), "--data-dir", str(data))

        offers: tuple[str, ...] = ("--cpus", str(manifest.cpus)) if manifest.cpus else ()
        offers += ("--mem", f"{manifest.memory_bytes}B") if manifest.memory_bytes else ()
        offers += () if manifest.gpus is None else ("--gpus", str(manifest.gpus))
        commands = {name: command("controller", name) for name in CONTROLLERS}
        for name in _worker_names(manifest):
            ports = manifest.job_ports.get(name, "none")
            commands[name] = (*command("worker", name), *offers, "--ports", ports)
        if manifest.api_port:
            config, address = self.directory / "api.toml", f"127.0.0.1:{manifest.api_port}"
            commands[API] = ("api", "--config", str(config), "--listen", address)
        return commands

    def _start(self, manifest: _Manifest, name: str, arguments: Sequence[str]) -> None:
        log = self.logs / f"{name}.log"
        self._log_offsets[name] = log.stat().st_size if log.exists() else 0
        with uninterrupted():  # A process that is not on record would never be stopped.
            daemon, child = start_daemon(arguments, self.directory, log)
            self._children.append(child)
            manifest.daemons[name] = daemon
            self._write(manifest)
            (self.directory / f"{name}.pid").write_text(f"{daemon.pid}\n")

    def _stop(self, manifest: _Manifest, names: Sequence[str]) -> None:
        # Workers and the API go first, so that they spend no time looking for a primary.
        workers = [name for name in names if name not in CONTROLLERS]
        for group in (workers, [name for name in names if name in CONTROLLERS]):
            stop_daemons([manifest.daemons[name] for name in group if name in manifest.daemons])
        for name in names:
            manifest.daemons.pop(name, None)
            (self.directory / f"{name}.pid").unlink(missing_ok=True)
        self._write(manifest)

    def _release_keepers(self, names: Iterable[str], *, kill_jobs: bool = False) -> int:
        """End these stopped workers' keepers, but for those with jobs. Count the jobs."""
        from xce.worker.agent import end_jobs, running_jobs

        def release(data_dir: Path) -> int:
            jobs = running_jobs(data_dir)
            if kill_jobs or not jobs:
                end_jobs(data_dir)
            return jobs

        directories = (self.directory / name for name in names if _WORKER_NAME.fullmatch(name))
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(release, filter(Path.is_dir, directories)))

    def _wait_until_ready(self, manifest: _Manifest, started: Sequence[str]) -> None:
        deadline = time.monotonic() + READY_SECONDS
        with Client(self.client_file, timeout=1) as client:
            while lacking := self._lacking(client, manifest, started):
                for name, daemon in manifest.daemons.items():
                    if not daemon.is_running():
                        raise XceError(self._failure(name))
                if time.monotonic() > deadline:
                    raise XceError(
                        f"After {READY_SECONDS} s the cluster still lacks {lacking}. "
                        f"See the logs in {self.logs}."
                    )
                time.sleep(2 * POLL_SECONDS)

    def _lacking(self, client: Client, manifest: _Manifest, started: Sequence[str]) -> str:
        status = client.status()
        if status.health != HEALTHY:
            return "a controller" if status.primary else "a primary"
        self.members = [each.name or each.address for each in status.controllers]
        try:
            listed = {each.name for each in client.workers() if each.state != "unavailable"}
        except NoPrimary:
            return "a primary"
        if API in started and _SERVING not in self._new_log(API):
            return "its API server"
        # A worker is still listed as `ok` for a while after it stops, so ask its log too.
        return ", ".join(
            name
            for name in _worker_names(manifest)
            if name not in listed or (name in started and _JOINED not in self._new_log(name))
        )

    def _new_log(self, name: str) -> str:
        """What a daemon has logged since this process started it."""
        if name not in self._log_offsets:
            return ""
        with open(self.logs / f"{name}.log", "rb") as file:
            file.seek(self._log_offsets[name])
            return file.read().decode("utf-8", "surrogateescape")

    def _failure(self, name: str) -> str:
        _, found, error = f"\n{self._new_log(name)}".rpartition("\nError: ")
        cause = f"{name} did not start: {error.strip()}" if found else f"{name} has ended."
        return f"{cause}\nIts log is {self.logs / name}.log."


def _worker_names(manifest: _Manifest) -> list[str]:
    return [f"w{number}" for number in range(1, manifest.workers + 1)]

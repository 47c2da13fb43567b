"""A cluster of real processes on loopback, for tests."""

import contextlib
import itertools
import json
import os
import random
import signal
import socket
import time
import tomllib
from pathlib import Path

from tests.processes.forking import XCE, run_xce, start_daemon
from xce import Client
from xce.worker.agent import end_jobs

# Below the ephemeral range, so that no outgoing connection takes a stopped controller's port,
# and apart for each test process.
_FIRST_PORT = 11_000 + os.getpid() % 40 * 200
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 200))
_HOST = f"127.{1 + os.getpid() // 250 % 250}.{os.getpid() % 250}.1"
_JOB_PORTS = range(61_000, 65_500, 25)  # The first of each worker's, above the ephemeral range.


def free_address():
    """An address that no other test process can pick, since each has its own loopback host."""
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind((_HOST, port))
            except OSError:
                continue
        return f"{_HOST}:{port}"
    raise AssertionError


def claim_ports():
    """Return `FIRST-LAST` for a worker, and a socket that keeps other tests off until closed."""
    claim = socket.socket(socket.AF_UNIX)
    for first in random.SystemRandom().sample(_JOB_PORTS, len(_JOB_PORTS)):
        with contextlib.suppress(OSError):
            claim.bind(f"\0xce-test-ports-{first}")
            return f"{first}-{first + _JOB_PORTS.step - 1}", claim
    claim.close()
    raise AssertionError("every range of ports is another test's")


def wait_for(condition, what="", seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.thread_time()
        if value := condition():
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        # A costly condition would take the CPU from the processes that it waits for.
        time.sleep(min(0.02 + 8 * (time.thread_time() - began), 0.1))


class Cluster:
    def __init__(self, directory, controllers=3):
        self.directory = Path(directory)
        self.addresses = {f"c{number}": free_address() for number in range(1, controllers + 1)}
        self.config = self.directory / "config" / "client.toml"
        self.processes = {}
        self.workers = {}  # Each worker's extra arguments.
        self.apis = {}  # Each API server's address.
        self._clients = []
        self._port_claims = {}
        founders = [f"--controller={name}={address}" for name, address in self.addresses.items()]
        self.directory.mkdir(parents=True, exist_ok=True)
        self.xce("init", self.config.parent, "--name", "lab", *founders)

    def start(self, workers=1, cpus=4, settings=None):
        for name in self.addresses:
            self.start_controller(name)
        self.wait_until_healthy()
        if settings:
            self.client().apply_config(settings)
        for number in range(1, workers + 1):
            self.start_worker(f"w{number}", "--cpus", cpus, "--mem", "4G", wait=False)
        for name in self.workers:
            self.wait_for_worker(name)
        return self

    def data(self, name):
        return self.directory / name

    def log(self, name):
        return (self.directory / f"{name}.log").read_text()

    def spawn(self, name, *arguments, **options):
        assert name not in self.processes, f"{name} is already running"
        # Outside pytest too, no worker may vouch for the real host's users.
        options.setdefault("env", {"XCE_RUN_DIR": str(self.directory / "run")} | os.environ)
        with (self.directory / f"{name}.log").open("ab") as log:
            self.processes[name] = start_daemon(name, list(map(str, arguments)), log, **options)

    def start_controller(self, name, *extra, **options):
        config = self.config.with_name("controller.toml")
        arguments = ["--config", config, "--name", name, "--data-dir", self.data(name)]
        self.spawn(name, "controller", *arguments, *extra, **options)

    def start_worker(self, name, *extra, wait=True, **options):
        """Without `extra`, a worker that has run before gets the same arguments again."""
        extra = self.workers[name] = extra or self.workers.get(name, ())
        config = self.config.with_name("worker.toml")
        arguments = ["--config", config, "--name", name, "--data-dir", self.data(name)]
        if name not in self._port_claims:
            self._port_claims[name] = claim_ports()
        arguments += ["--ports", self._port_claims[name][0]]
        self.spawn(name, "worker", *arguments, *extra, **options)
        if wait:
            self.wait_for_worker(name)

    def start_api(self, name="api", *extra, wait=True, **options):
        """Return its base URL, which is the same when it is started again."""
        address = self.apis[name] = self.apis.get(name) or free_address()
        arguments = ["--config", self.config.with_name("api.toml"), "--listen", address]
        self.spawn(name, "api", *arguments, *extra, **options)
        if wait:
            self.wait_for_api(name)
        is_secure = {"--https", "--tls-certificate"} & set(extra)
        return f"{'https' if is_secure else 'http'}://{address}"

    def wait_for_api(self, name):
        def is_listening():
            assert self.processes[name].poll() is None, self.log(name)
            host, port = self.apis[name].split(":")
            with socket.socket() as probe:
                return probe.connect_ex((host, int(port))) == 0

        wait_for(is_listening, f"{name} to listen")

    @property
    def token(self):
        """The founding admin's."""
        return tomllib.loads(self.config.read_text())["token"]

    def kill(self, name, number=signal.SIGKILL):
        """End a process, and return its exit code."""
        process = self.processes.pop(name)
        process.send_signal(number)
        return process.wait(60)

    def signal(self, name, number):
        self.processes[name].send_signal(number)

    def client(self, timeout=60, config=None):
        self._clients.append(Client(config=config or self.config, timeout=timeout))
        return self._clients[-1]

    def environment(self):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("XCE_")}
        return inherited | {"XCE_CONFIG": str(self.config), "XCE_TIMEOUT": "60s"}

    def xce(self, *arguments, code=0, text=True, **options):
        """Run the CLI, and check its exit code unless `code` is None."""
        options = {"env": self.environment(), "cwd": self.directory, "timeout": 120} | options
        words = [each if isinstance(each, bytes) else str(each) for each in arguments]
        done = run_xce(XCE, words, text=text, **options)
        assert code in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        assert ("Traceback" if text else b"Traceback") not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.xce(*arguments, "--json", **options).stdout)

    def status(self):
        with Client(config=self.config) as client:
            return client.status()

    def status_of(self, name):
        return next((each for each in self.status().controllers if each.name == name), None)

    def primary(self):
        """Wait for a primary that is a running process, and return its name."""
        return wait_for(
            lambda: (name := self.status().primary) in self.processes and name, "a primary"
        )

    def standbys(self):
        primary = self.primary()
        return [name for name in self.addresses if name != primary and name in self.processes]

    def wait_until_healthy(self):
        wait_for(lambda: self.status().health == 0, "all controllers to follow one primary")

    def wait_for_worker(self, name, state="ok"):
        with Client(config=self.config, timeout=60) as client:
            wait_for(
                lambda: any((each.name, each.state) == (name, state) for each in client.workers()),
                f"worker {name} to be {state}",
            )

    def close(self):
        for client in self._clients:
            client.close()
        for name in list(self.processes):
            self.kill(name)
        for name in self.workers:
            if self.data(name).exists():
                end_jobs(self.data(name))
        for _, claim in self._port_claims.values():
            claim.close()
        logs = {path.name: path.read_text() for path in sorted(self.directory.glob("*.log"))}
        for name, text in logs.items():  # Pytest shows this for a test that failed.
            print(f"--- {name}\n{text[-4000:]}")
        assert not [name for name, text in logs.items() if "Traceback" in text]

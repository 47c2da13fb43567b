"""Runs an `xce` command or daemon without paying for its imports again.

The command still has a process, pipes, a directory, an environment and an exit code of its own.
Whatever depends on how an interpreter starts gets a new interpreter, as does all outside pytest.
"""

import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from tests.processes.forked_daemon import ForkedDaemon

HERE = Path(__file__).parent
XCE = [sys.executable, "-m", "xce"]
STARTS_DAEMONS = {"controller", "worker", "submit-host", "api", "up", "demo"}
OPTIONS_PASSED_ON = {"capture_output", "cwd", "env", "input", "text", "timeout", "umask"}
# Not the commands' own modules: each must still import what it needs by itself.
FOR_COMMANDS = ("wal", "xce.cli.main", "xce.client.blocking", "xce.net.certificates")
FOR_DAEMONS = {
    "controller": ("xce.cli.main", "xce.cli.daemons", "xce.controller.daemon"),
    "worker": ("xce.cli.main", "xce.cli.daemons", "xce.worker.agent"),
    "api": ("xce.cli.main", "xce.cli.api", "xce.api.server"),
}
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "SSL", "OPENSSL")
SETS_ONE_READ_AT_START = re.compile(rf"\b({'|'.join(READ_AT_START)})\w*=")
STAND_IN = """#!/bin/bash
for word; do
    case $word in {daemons}) exec xce "$@" {descriptor}>&- ;; esac
done
exec {proxy} "$@"
"""

_servers = None


def _read_at_start(environment):
    decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    return {name: value for name, value in decoded.items() if name.startswith(READ_AT_START)}


class _Servers:
    def __init__(self, stack):
        self.environment = dict(os.environ)
        self._stack, self._lock, self._started = stack, threading.Lock(), {}

    def suit(self, environment):
        return _read_at_start(environment) == _read_at_start(self.environment)

    def socket_of(self, modules, name=""):
        with self._lock:
            if (modules, name) not in self._started:
                self._started[modules, name] = self._start(modules)
        return self._started[modules, name]

    @cached_property
    def stand_in(self):
        """It outlasts a script, whose commands in the background may have yet to open it."""
        path = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "xce")
        descriptor, daemons = self.socket_of(FOR_COMMANDS).fileno(), "|".join(STARTS_DAEMONS)
        proxy = shlex.join(_proxy(descriptor))
        path.write_text(STAND_IN.format(daemons=daemons, descriptor=descriptor, proxy=proxy))
        path.chmod(0o700)
        return path

    def _start(self, modules):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", HERE / "fork_server.py", str(theirs.fileno()), *modules],
                env=self.environment,
                cwd="/",
                pass_fds=[theirs.fileno()],
                # Its children inherit stream objects, which must have been made for pipes.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        self._stack.enter_context(process)
        self._stack.enter_context(ours)
        assert process.stdout.readline() == b"ready\n", process.stderr.read().decode()
        return ours


@contextmanager
def allowed():
    """Each server starts when it is first needed, and ends with this block."""
    global _servers  # noqa: PLW0603
    with ExitStack() as stack:
        _servers = _Servers(stack)
        try:
            yield
        finally:
            _servers = None


def _proxy(descriptor):
    return (sys.executable, "-I", "-S", str(HERE / "fork_proxy.py"), str(descriptor))


def run_xce(program, arguments, **options):
    """As `subprocess.run` with captured output. `program` starts `xce` in a new interpreter."""
    options["capture_output"] = True
    if (
        _servers
        and STARTS_DAEMONS.isdisjoint(map(os.fsdecode, arguments))
        and options.keys() <= OPTIONS_PASSED_ON
        and _servers.suit(options["env"])
    ):
        descriptor = _servers.socket_of(FOR_COMMANDS).fileno()
        program = _proxy(descriptor)
        options["pass_fds"] = [descriptor]
    return subprocess.run([*program, *arguments], check=False, **options)


def run_bash(script, env, **options):
    """As `subprocess.run` with captured text. Only the script's own `xce` commands are forked.

    What it starts, such as a job, finds the real `xce` on the path.
    """
    env = env | {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}
    options |= {"env": env, "capture_output": True, "text": True}
    if _servers and _servers.suit(env) and not SETS_ONE_READ_AT_START.search(script):
        script = f"hash -p {shlex.quote(str(_servers.stand_in))} xce; {script}"
        options["pass_fds"] = [_servers.socket_of(FOR_COMMANDS).fileno()]
    return subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=False, **options)


def start_daemon(name, arguments, log, prefix=(), **options):
    """As `subprocess.Popen`, with no input and all output in `log`."""
    modules = FOR_DAEMONS.get(arguments[0])
    is_plain = not prefix and options.keys() == {"env"}
    if _servers and modules and is_plain and _servers.suit(options["env"]):
        # A cluster's controllers must agree although each hashes strings in its own way.
        server = _servers.socket_of(modules, name if arguments[0] == "controller" else "")
        return ForkedDaemon(server, arguments, options["env"], log)
    streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
    return subprocess.Popen([*map(str, prefix), *XCE, *arguments], **streams, **options)

"""Runs a short `xce` command without paying for its imports again.

The command still has a process, pipes, a directory, an environment and an exit code of its own.
Whatever depends on how an interpreter starts gets a new interpreter, as does all outside pytest.
"""

import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent
STARTS_DAEMONS = {"controller", "worker", "submit-host", "api", "up", "demo"}
OPTIONS_PASSED_ON = {"capture_output", "cwd", "env", "input", "text", "timeout", "umask"}
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "SSL", "OPENSSL")

_server = None


def _read_at_start(environment):
    decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    return {name: value for name, value in decoded.items() if name.startswith(READ_AT_START)}


class _Server:
    def __init__(self, stack):
        self.environment = dict(os.environ)
        self._stack, self._lock, self._requests = stack, threading.Lock(), None

    def descriptor(self):
        with self._lock:
            self._requests = self._requests or self._start()
        return self._requests.fileno()

    def _start(self):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", HERE / "fork_server.py", str(theirs.fileno())],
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
    """The server starts with the first command, and ends with this block."""
    global _server  # noqa: PLW0603
    with ExitStack() as stack:
        _server = _Server(stack)
        try:
            yield
        finally:
            _server = None


def run_xce(program, arguments, **options):
    """As `subprocess.run` with captured output. `program` starts `xce` in a new interpreter."""
    options["capture_output"] = True
    if (
        _server
        and STARTS_DAEMONS.isdisjoint(map(os.fsdecode, arguments))
        and options.keys() <= OPTIONS_PASSED_ON
        and _read_at_start(options["env"]) == _read_at_start(_server.environment)
    ):
        descriptor = _server.descriptor()
        program = (sys.executable, "-I", "-S", HERE / "fork_proxy.py", str(descriptor))
        options["pass_fds"] = [descriptor]
    return subprocess.run([*program, *arguments], check=False, **options)

"""A process that fork_server.py has started, with what tests use of `subprocess.Popen`."""

import marshal
import os
import select
import socket
import struct
import subprocess
from contextlib import suppress


class ForkedDaemon:
    """It is killed if this process ends, or lets go of it."""

    def __init__(self, server, arguments, environment, log):
        self.args, self.returncode = arguments, None
        self._line, theirs = socket.socketpair()
        directory = os.open(".", os.O_PATH)
        with theirs, open(os.devnull) as null:
            streams = (null.fileno(), log.fileno(), log.fileno())
            socket.send_fds(server, [b"."], [theirs.fileno(), directory, *streams])
        os.close(directory)
        encoded = {os.fsencode(name): os.fsencode(value) for name, value in environment.items()}
        self._line.sendall(marshal.dumps((list(arguments), encoded, 0o022)))
        self.pid = self._next_number()

    def _next_number(self):
        (number,) = struct.unpack("i", self._line.recv(4, socket.MSG_WAITALL))
        return number

    def wait(self, timeout=None):
        if self.returncode is None:
            poller = select.poll()
            poller.register(self._line, select.POLLIN)
            if not poller.poll(timeout and 1000 * timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._next_number()
            self._line.close()
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

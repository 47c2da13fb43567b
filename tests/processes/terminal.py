"""A terminal, with a shell that has job control, to type `xce run` into."""

import os
import select
import shlex
import subprocess
import termios

import psutil

from tests.processes.cluster import XCE

RUN = shlex.join([*XCE, "run"])


class Terminal:
    """A user's window. Its shell has no line editor, so it never changes the terminal's modes."""

    def __init__(self, cluster, directory):
        self.window, self.device = os.openpty()
        termios.tcsetwinsize(self.window, (31, 101))
        self.modes = termios.tcgetattr(self.device)
        self.shell = subprocess.Popen(
            ["env", "--default-signal", "setsid", "--ctty", "sh", "-i"],
            env=cluster.environment() | {"PS1": "local> ", "SHELL": "/bin/sh", "ENV": ""},
            cwd=directory,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.device),
        )
        self._shown = b""
        self.expect("local> ")

    def type(self, keys):
        os.write(self.window, keys.encode())

    def expect(self, text):
        """Return what was shown before the text."""
        while text.encode() not in self._shown:
            assert select.select([self.window], [], [], 60)[0], (text, self._shown)
            self._shown += os.read(self.window, 65536)
        before, _, self._shown = self._shown.partition(text.encode())
        return before.decode()

    def is_as_it_was(self):
        return termios.tcgetattr(self.device) == self.modes

    def open_remote_shell(self, options=""):
        self.type(f"{RUN} --pty {options} --env 'PS1=job$XCE_ATTEMPT> '; echo code $?.\n")
        self.expect("job1> ")

    def hang_up(self):
        os.close(self.window)
        self.window = os.open(os.devnull, os.O_RDONLY)

    def close(self):
        if self.shell.poll() is None:
            for child in psutil.Process(self.shell.pid).children():
                child.kill()
        self.shell.kill()
        self.shell.wait()
        os.close(self.window)
        os.close(self.device)

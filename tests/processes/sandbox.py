"""Runs `xce` as a user would, under a home directory of its own, and finds what it leaves."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.processes.forking import run_bash, run_xce
from xce.cli.local_cluster import free_ports
from xce.net.client_search import SYSTEM_CLIENT_FILE

CHECKOUT = Path(__file__).parents[2]
XCE = (sys.executable, "-P", "-m", "xce")


def one_message(result, code=1):
    """Return the error of a command that failed cleanly. Daemons may have logged before it."""
    assert (result.returncode, result.stdout) == (code, ""), result.stderr
    assert result.stderr.count("Error: ") == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr.partition("Error: ")[2]


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


class Sandbox:
    def __init__(self, root):
        if os.path.lexists(SYSTEM_CLIENT_FILE):
            pytest.skip(f"{SYSTEM_CLIENT_FILE} would send these commands to a real cluster")
        self.root = root
        self.home, self.temporary = root / "home", root / "tmp"
        self.home.mkdir()
        self.temporary.mkdir()
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("XCE", "XDG"))
        } | {
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "XCE_RUN_DIR": str(root / "run"),
        }
        self._children = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for child in self._children:
            with child:
                child.kill()

    def _defaults(self):
        return {"cwd": self.root, "env": self.environment, "text": True, "timeout": 120}

    def execute(self, *command, **options):
        options = self._defaults() | options
        return subprocess.run(command, capture_output=True, check=False, **options)

    def follow(self, blocks, preamble=""):
        """Run a page's shell blocks. A comment in them is a line that the output must hold."""
        script = "".join(blocks)
        result = run_bash(preamble + script, **self._defaults())
        assert result.returncode == 0, (result.stdout, result.stderr)
        printed = iter(result.stdout.splitlines())
        for expected in re.findall(r"(?m)^# (?!On node)(.*)", script):
            assert expected in printed, (expected, result.stdout)

    def attempt(self, *arguments, **options):
        return run_xce(XCE, arguments, **self._defaults() | options)

    def run(self, *arguments, **options):
        result = self.attempt(*arguments, **options)
        assert result.returncode == 0, (result.stdout, result.stderr)
        return result

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def start(self, *arguments, log=None, program=XCE):
        """Its output goes to a pipe, or else to the file `log`."""
        with open(self.root / (log or os.devnull), "ab") as file:
            child = subprocess.Popen(
                (*program, *arguments),
                cwd=self.root,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=file if log else subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
        self._children.append(child)
        return child

    def init(self, directory):
        """Write the files of a cluster with one controller, and return its port."""
        [port] = free_ports(1)
        self.run("init", directory, "--controller", f"c1=127.0.0.1:{port}")
        return port

    def start_controller(self, directory):
        arguments = ("--config", f"{directory}/controller.toml", "--data-dir", f"{directory}/c1")
        child = self.start("controller", "--name", "c1", *arguments, log=f"{directory}.log")
        self.run("queues", "--config", f"{directory}/client.toml", "--timeout", "60s")
        return child

    def processes(self):
        """Those started in here, known by this directory in their arguments or surroundings."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                traces = (*process.cmdline(), process.cwd(), process.environ().get("HOME", ""))
                if process.pid != os.getpid() and any(
                    f"{self.root}/" in f"{trace}/" for trace in traces
                ):
                    found.append(process)
        return found

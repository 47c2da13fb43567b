"""A user's shell in which `env.sh` has been sourced."""

import re
import shlex
import subprocess

from tests.processes.cluster import wait_for


class Site:
    def __init__(self, cluster, directory):
        self.cluster, self.directory = cluster, directory
        self.home = cluster.directory / "compat"
        self.client = cluster.client()
        self.environment = cluster.environment() | {"LSF_ENVDIR": str(self.home / "lsf")}
        self.environment["PATH"] = f"{self.home / 'bin'}:{self.environment['PATH']}"

    def run(self, line, code=0, env=None, input=""):
        """By `xce compat run`, which the tests fork. `code` is checked unless it is None."""
        words = shlex.split(line) if isinstance(line, str) else line
        options = {"cwd": self.directory, "env": self.environment | (env or {}), "input": input}
        return self.cluster.xce("compat", "run", *words, code=code, **options)

    def shell(self, script, code=0):
        """By the installed commands themselves."""
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", f". {shlex.quote(str(self.home))}/env.sh\n{script}"],
            cwd=self.directory,
            env=self.cluster.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == code, (done.stdout, done.stderr)
        return done

    def submit(self, line, **options):
        """The first number that the command prints."""
        return re.search("[0-9]+", self.run(line, **options).stdout)[0]

    def until(self, job_id, state):
        return wait_for(
            lambda: (job := self.client.show(job_id)).state == state and job, f"a {state} job"
        )

    def output(self, job_id):
        self.client.wait(job_id)
        return self.client.logs(job_id).decode()

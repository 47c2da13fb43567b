"""A throwaway cluster, and the programs that run beside it."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

from tests.processes.cluster import Cluster, wait_for
from xce import Client
from xce.model.identity import Role
from xce.model.tokens import hash_token
from xce.net.settings import load_client_settings
from xce.net.tokens import new_token

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 600  # A slow answer is a figure to report, so few should end the run.
MIB = 1024 * 1024


@contextlib.contextmanager
def new_cluster():
    """Three controllers' files. Their logs are shown only if the block fails."""
    with (
        tempfile.TemporaryDirectory(prefix="xce-scale-") as directory,
        mock.patch.dict(os.environ, XDG_STATE_HOME=directory),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".*no worker has joined")
        cluster, logs = Cluster(directory), io.StringIO()
        try:
            try:
                yield cluster
            finally:
                with contextlib.redirect_stdout(logs):
                    cluster.close()
        except Exception:
            print(logs.getvalue(), file=sys.stderr)
            raise


def add_users(cluster, count):
    """Give each a token, before the controllers start, and return their client files."""
    text, admin_token = cluster.config.read_text(), load_client_settings(cluster.config).token
    files = []
    with cluster.config.with_name("controller.toml").open("a") as settings:
        for number in range(count):
            token = new_token(Role.USER)
            settings.write(f'\n[tokens.{hash_token(token)}]\nuser = "u{number}"\nrole = "user"\n')
            files.append(cluster.config.with_name(f"u{number}.toml"))
            files[-1].write_text(text.replace(admin_token, token))
    return files


def patient_client(config):
    return Client(config=config, timeout=PATIENCE_SECONDS)


def wait_until(condition, what):
    return wait_for(condition, what, PATIENCE_SECONDS)


def term_of(cluster):
    def highest():
        return max(each.term or 0 for each in cluster.status().controllers)

    return wait_until(highest, "a status")


def wait_until_applied(cluster):
    """Until every controller has applied all that is committed now."""
    wanted = wait_until(
        lambda: max(each.committed_lsn or 0 for each in cluster.status().controllers), "a status"
    )

    def has_applied():
        status = cluster.status()
        return not status.health and all(each.applied_lsn >= wanted for each in status.controllers)

    wait_until(has_applied, f"every controller to apply entry {wanted}")


class Companion:
    """A module of this package in a process of its own. It answers lines of JSON with lines."""

    def __init__(self, module, *arguments):
        command = [sys.executable, "-m", f"tests.scale.{module}", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, question=None):
        print(json.dumps(question), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"{self.process.args[2]} has ended"
        return json.loads(answer)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.kill()

"""A cluster for two Unix users, who exist only in its workers' own mount namespaces."""

import os
import subprocess

from tests.processes.cluster import XCE, Cluster
from xce.model.identity import Role
from xce.net.role_files import connection_text
from xce.net.settings import load_client_settings

UIDS = {"root": 0, "alice": 61001, "bob": 61002}
DESIGN_GID = 61010
SETTINGS = """
[workers]
heartbeat_interval = "200ms"
inactive_heartbeat_count = 300
max_output = "1M"
max_processes = 40

[queues.normal]
default = true

[queues.hooked]
pre_exec = "echo queue pre $(id -un)"
post_exec = "echo queue post $(id -un)"

[queues.bobs]
operators = ["bob"]

[checkpoint_methods.site]
checkpoint = "id -un > $XCE_CHECKPOINT_DIR/by"
"""


def as_user(uid):
    """It may still read everything, since this Python may be installed where only root can."""
    ids = (f"--reuid={uid}", f"--regid={uid}", "--clear-groups")
    return ("setpriv", *ids, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")


def file_for(cluster, user, role="user", **options):
    """Make a token, and return it with a client.toml that has it."""
    made = cluster.client().create_token(user, role=role, **options)
    path = cluster.directory / f"{made.id}.toml"
    settings = load_client_settings(cluster.config)
    path.write_text(connection_text(Role[role.upper()], settings, made.token))
    return made, path


class Department(Cluster):
    """`cgroups` has a data directory that users can't reach, and `polling` one that they can."""

    def __init__(self, directory, public):
        super().__init__(directory, controllers=1)
        self.public, self.run_directory = public, public / "run"
        public.chmod(0o755)
        lines = []
        for name, uid in UIDS.items():
            self.home(name).mkdir(0o700)
            os.chown(self.home(name), uid, uid)
            lines.append(f"{name}:x:{uid}:{uid}::{self.home(name)}:/bin/sh\n")
        (public / "passwd").write_text("".join(lines) + "toor:x:0:0::/:/bin/sh\n")
        groups = "".join(f"{name}:x:{uid}:\n" for name, uid in UIDS.items())
        (public / "group").write_text(f"{groups}design:x:{DESIGN_GID}:alice\n")
        mounts = "".join(
            f"mount --bind {public}/{each} /etc/{each}; " for each in ("passwd", "group")
        )
        self.with_users = ("unshare", "--mount", "sh", "-ec", mounts + 'exec "$@"', "-")
        self._users = {}

    def home(self, user):
        return self.public / f"{user}-home"

    def data(self, name):
        return super().data(name) if name in ("c1", "cgroups") else self.public / name

    def start(self):
        super().start(workers=0, settings=SETTINGS)
        for name, cgroups in (("cgroups", "on"), ("polling", "off")):
            variables = {"XCE_CGROUPS": cgroups, "XCE_RUN_DIR": str(self.run_directory)}
            options = {"prefix": self.with_users, "env": os.environ | variables | {"SECRET": "1"}}
            self.start_worker(name, "--cpus", 8, "--mem", "4G", wait=False, **options)
        for name in self.workers:
            self.wait_for_worker(name)
        self.admin = self.client()
        return self

    def client_of(self, user, role="user"):
        if (user, role) not in self._users:
            self._users[user, role] = self.client(config=file_for(self, user, role)[1])
        return self._users[user, role]

    def submit(self, user, text, on="cgroups", **options):
        client = self.client_of(user)
        options = {"cwd": self.home(user) if user in UIDS else "/", "clean_env": True} | options
        return client.submit(shell=text, require=f"hname == {on}", **options)

    def run(self, user, text, **options):
        """Return the finished job and its output."""
        client = self.client_of(user)
        job = client.wait(self.submit(user, text, **options), timeout=120)
        return job, client.logs(job.id).decode()

    def logged_in(self, uid, *arguments, run_directory=None):
        """Run a command as that user, with no settings and no token."""
        environment = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "HOME": "/nonexistent",
            "XCE_TIMEOUT": "60s",
            "XCE_RUN_DIR": str(run_directory or self.run_directory),
        }
        command = [*as_user(uid), *XCE, *map(str, arguments)]
        options = {"env": environment, "cwd": "/", "capture_output": True, "text": True}
        done = subprocess.run(command, check=False, timeout=120, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

"""Checking a job's health by its own command, as its owner."""

import os
import subprocess
import threading
from typing import Any

from xce.model import limits
from xce.model.health import CheckHealth
from xce.model.job_ids import format_job_id
from xce.worker.accounts import account_for
from xce.worker.keeper.command import SHELL, environment_from
from xce.worker.short_commands import CommandFailed, finish

OUTPUT_BYTES = limits.MIB

# `subprocess` would enter the directory before it gives up root, so this shell does that. Its
# child reads a pipe that only the agent holds, and kills the group should the agent die.
_WRAPPER = b"""\
cd -P -- "$1" || exit; shift; exec 3<&0 </dev/null
{ read -r _ <&3; kill -9 0; } &
(exec "$@" 3<&-); set -- $?; kill -9 $!; wait $! 2>/dev/null; exit $1"""


def check_by_command(order: CheckHealth, worker: str, stop: threading.Event) -> str:
    """Return the problem, if there is one."""
    try:
        finish(_start(order, worker), order.check.timeout_ms, OUTPUT_BYTES, stop)
    except CommandFailed as failure:
        return f"the check's command {failure}"
    return ""


def _start(order: CheckHealth, worker: str) -> "subprocess.Popen[bytes]":
    account = account_for(order.user)
    if account is None or (account.uid == 0 and not order.may_be_root):
        raise CommandFailed(f"can't run as {order.user} on this worker")
    home = account.home if os.path.isdir(account.home) else b"/"
    directory = order.directory or home
    # With this PWD, none of the owner's paths is looked at from here.
    packed = b"%b\0PWD=%b" % (order.environment, directory)
    environment = environment_from(packed, account.name, home, directory) | {
        b"XCE_JOB_ID": format_job_id(order.job_id).encode(),
        b"XCE_ATTEMPT": b"%d" % order.number,
        b"XCE_WORKER": worker.encode(),
    }
    environment.pop(b"TMPDIR", None)  # The submitter's, which the job does not get either.
    ids: dict[str, Any] = {
        "user": account.uid,
        "group": account.gid,
        "extra_groups": account.groups,
    }
    try:
        return subprocess.Popen(
            [SHELL, b"-c", _WRAPPER, b"sh", directory, *order.check.command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            env=environment,
            umask=0o022,
            start_new_session=True,
            **({} if account.is_own else ids),
        )
    except (OSError, ValueError) as error:
        raise CommandFailed(f"could not start: {error}") from error

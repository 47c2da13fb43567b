#!/usr/bin/env python3
"""A script for `xce provider run`, whose "cloud" is a directory and whose hosts are processes.

It reads $CLOUD_DIR and $WORKER_CONFIG, the cluster's worker.toml, and needs `xce` on the path.
"""

import contextlib
import getpass
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

verb, request = sys.argv[1], json.load(sys.stdin)

if verb == "templates":
    user = getpass.getuser() if os.getuid() else ""
    small = {"name": "small", "cpus": 1, "mem": "1G", "user": user}
    large = {"name": "large", "cpus": 4, "mem": "8G", "user": user, "labels": {"disk": "ssd"}}
    print(json.dumps({"templates": [small, large]}))
    sys.exit()

# The host's name is the key: a start or a return that comes again finds it done.
host = Path(os.environ["CLOUD_DIR"], request["host"])
pid = host / "pid"

if verb == "start" and not pid.exists():
    host.mkdir(parents=True, exist_ok=True)
    command = ["xce", "worker", "--config", os.environ["WORKER_CONFIG"], "--ports", "none"]
    command += ["--data-dir", host / "data", *request["worker_options"]]
    with open(host / "worker.log", "ab") as log:
        worker = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    pid.write_text(str(worker.pid))

if verb == "return":
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        number = int(pid.read_text())
        if os.fsencode(host) in Path(f"/proc/{number}/cmdline").read_bytes():  # Ids get reused.
            os.kill(number, signal.SIGTERM)
    pid.unlink(missing_ok=True)

"""Lease jobs from the pool `remote`, and run each as a process of this machine.

Usage: python executor.py NAME CPUS

It runs everyone's commands as its own user. For a real site, see `xce executor`.
"""

import contextlib
import signal
import subprocess
import sys
import time

from xce import Client, NoPrimary

LEASE_SECONDS = 30
name, cpus = sys.argv[1:]
nodes = [{"name": "here", "allocatable": {"cpus": cpus}}]
running = {}
signal.signal(signal.SIGTERM, signal.default_int_handler)

with Client(timeout=2) as cluster:
    session = cluster.register("executor", name, failover_timeout=LEASE_SECONDS)
    renewed = time.monotonic()
    try:
        # Its jobs must be gone before their leases expire, since they then run elsewhere.
        while time.monotonic() < renewed + LEASE_SECONDS / 2:
            with contextlib.suppress(NoPrimary):
                asked = time.monotonic()
                for lease_id in cluster.renew_leases(session, running).stop:
                    if child := running.pop(lease_id, None):
                        child.kill()
                        child.wait()
                    cluster.return_lease(session, lease_id)
                renewed = asked
                cluster.report_site(session, "remote", nodes)
                for lease in cluster.lease_jobs(session, running, wait=0.2):
                    try:
                        if lease.script or not lease.command:
                            raise OSError("this executor runs only commands")
                        running[lease.id] = subprocess.Popen(lease.command, env=lease.env)
                    except OSError as error:
                        cluster.finish_lease(session, lease, 127, detail=str(error))
                for lease_id, child in list(running.items()):
                    if (code := child.poll()) is not None:
                        cluster.finish_lease(session, lease_id, code if code >= 0 else 128 - code)
                        del running[lease_id]
        sys.exit("The leases could not be renewed.")
    finally:
        for child in running.values():
            child.kill()

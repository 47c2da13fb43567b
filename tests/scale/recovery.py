"""A crash, a restart and a catch-up by snapshot, under a backlog."""

import signal
import time

from tests.scale.site import wait_until_applied
from tests.scale.waiting_jobs import SETTINGS
from tests.scale.watch import timed_ms

GAP_MS = 250
RETURN_SECONDS = 15


def seconds_to_return(cluster, name):
    began = time.perf_counter()
    cluster.start_controller(name)
    wait_until_applied(cluster)
    return time.perf_counter() - began


def crash_and_restart(cluster, jobs, watch, report):
    primary = cluster.primary()
    with watch.phase("crash", elections=1, is_whole=False):
        jobs.submit_one(jobs.admin)
        cluster.signal(primary, signal.SIGKILL)
        gap_ms, _ = timed_ms(jobs.submit_one, jobs.admin)
        cluster.kill(primary)
        jobs.pending += 2
        report.add("gap after SIGKILL", gap_ms, "ms", GAP_MS, "until a submit is answered", True)
    with watch.phase("restart"):
        report.add("restart", seconds_to_return(cluster, primary), "s", RETURN_SECONDS, grows=True)
    jobs.check()


def catch_up(cluster, jobs, watch, report):
    standby = cluster.standbys()[0]
    cluster.kill(standby)
    # For a moment the log is kept so short that the entries which the standby lacks are trimmed.
    jobs.admin.apply_config(SETTINGS + '[persist]\nsnapshot_wal_size = "1K"\n')
    for _ in range(3):
        jobs.admin.kill(jobs.admin.submit(["echo", "x" * 8192], hold=True, clean_env=True))
    jobs.admin.snapshot()
    jobs.admin.apply_config(SETTINGS)
    known = len(cluster.log(standby))
    with watch.phase("catch-up"):
        seconds = seconds_to_return(cluster, standby)
        assert "installed a snapshot" in cluster.log(standby)[known:], (
            "it caught up without a snapshot"
        )
        report.add("catch-up by snapshot", seconds, "s", RETURN_SECONDS, "from its start", True)

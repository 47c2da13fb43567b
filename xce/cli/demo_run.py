"""The demo's story, told as it happens. It gathers evidence, and judges nothing."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

import click

from xce.cli.demo_checks import Evidence
from xce.cli.local_cluster import LocalCluster
from xce.cli.local_processes import POLL_SECONDS, interrupt_on_stop_signals, uninterrupted
from xce.client.blocking import Client
from xce.client.cluster_results import ClusterStatus
from xce.model.errors import XceError

WORKERS, CPUS = 2, 4
LONG_JOBS = 4
SUBMITS_EACH_SIDE = 100  # At least, before the kill and after it.
PATIENCE_SECONDS = 30

# One short append is atomic, so the file has a line for every start, whatever the cluster thinks.
_MARK = 'echo "$1 $XCE_JOB_ID" >> starts'
_MARK_AND_STAY = f"{_MARK}; while [ -e hold ]; do sleep 0.1; done"


def run_demo() -> Evidence:
    with _throwaway_cluster() as cluster:
        click.echo(f"Starting 3 controllers and {WORKERS} workers on loopback...")
        cluster.start(WORKERS, CPUS)
        with Client(cluster.client_file, timeout=PATIENCE_SECONDS) as client:
            return _lose_the_primary(cluster, client)


@contextmanager
def _throwaway_cluster() -> Iterator[LocalCluster]:
    interrupt_on_stop_signals()
    clean_up = ExitStack()
    try:
        with uninterrupted():
            cluster = LocalCluster(Path(tempfile.mkdtemp(prefix="xce-demo-")))
            clean_up.callback(shutil.rmtree, cluster.directory)
            clean_up.callback(cluster.stop, kill_jobs=True)
        yield cluster
    finally:
        with uninterrupted():
            clean_up.close()


def _lose_the_primary(cluster: LocalCluster, client: Client) -> Evidence:
    directory = cluster.directory
    (directory / "hold").touch()
    (directory / "starts").touch()
    long_jobs = {
        label: _submit(client, directory, _MARK_AND_STAY, label)
        for label in (f"long-{number}" for number in range(LONG_JOBS))
    }
    _wait_until("the long jobs to start", lambda: len(_starts(directory)) >= LONG_JOBS)
    click.echo(f"{LONG_JOBS} long jobs are running. A writer now submits short ones, back to back.")

    with _Writer(cluster) as writer:
        writer.wait_for_more(SUBMITS_EACH_SIDE)
        old_primary, old_term = _kill_primary(cluster, client)
        writer.wait_for_more(SUBMITS_EACH_SIDE)
    status = client.status()
    if status.primary:
        click.echo(f"The new primary is {status.primary}, in term {_term(status)}.")
    gaps_ms = sorted(1000 * (later - earlier) for earlier, later in pairwise(writer.times))
    click.echo(
        f"The writer's longest gap between acknowledgements was {gaps_ms[-1]:.0f} ms "
        f"(median {gaps_ms[len(gaps_ms) // 2]:.1f} ms). A busy machine lengthens it."
    )

    long_states = {job_id: client.show(job_id).state for job_id in long_jobs.values()}
    (directory / "hold").unlink()
    _wait_until("the jobs to finish", lambda: not client.jobs())
    return Evidence(
        old_primary=old_primary,
        old_term=old_term,
        new_primary=status.primary,
        new_term=_term(status),
        acknowledged=long_jobs | writer.acknowledged,
        long_jobs=long_states,
        outcomes={job.id: job.state for job in client.jobs(all=True)},
        starts=_starts(directory),
    )


def _kill_primary(cluster: LocalCluster, client: Client) -> tuple[str, int]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (status := client.status()).primary is None:
        if time.monotonic() > deadline:
            raise XceError("The demo's cluster has no primary to kill. Check this machine's load.")
    daemon = cluster.running()[status.primary]
    daemon.send(signal.SIGKILL)
    click.echo(
        f"Killed the primary, {status.primary} (term {_term(status)}, pid {daemon.pid}), "
        "with SIGKILL."
    )
    return status.primary, _term(status)


class _Writer(threading.Thread):
    """Submits jobs one after another, and notes when each is acknowledged."""

    def __init__(self, cluster: LocalCluster) -> None:
        super().__init__(daemon=True)
        self.acknowledged: dict[str, str] = {}
        self.times: list[float] = []
        self._cluster = cluster
        self._stopping = False
        self._error: Exception | None = None

    def __enter__(self) -> "_Writer":
        self.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._stopping = True
        if kind is None:  # After Ctrl-C or a failure, its last answer may never come.
            self.join()
            self._check()

    def run(self) -> None:
        try:
            with Client(self._cluster.client_file, timeout=PATIENCE_SECONDS) as client:
                while not self._stopping:
                    label = f"short-{len(self.times)}"
                    job_id = _submit(client, self._cluster.directory, _MARK, label)
                    self.times.append(time.monotonic())
                    self.acknowledged[label] = job_id
        except Exception as error:
            self._error = error

    def wait_for_more(self, count: int) -> None:
        goal = len(self.times) + count
        _wait_until("acknowledgements", lambda: bool(self._error) or len(self.times) >= goal)
        self._check()

    def _check(self) -> None:
        if self._error:
            raise XceError(f"The demo's writer failed: {self._error}")


def _submit(client: Client, directory: Path, script: str, label: str) -> str:
    return client.submit(
        ["/bin/sh", "-c", script, "demo", label],
        name=label,
        cwd=directory,
        clean_env=True,
        env={"PATH": os.environ.get("PATH", os.defpath)},
    )


def _starts(directory: Path) -> list[tuple[str, str]]:
    lines = (line.partition(" ") for line in (directory / "starts").read_text().splitlines())
    return [(label, job_id) for label, _, job_id in lines]


def _term(status: ClusterStatus) -> int:
    return max(controller.term or 0 for controller in status.controllers)


def _wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise XceError(
                f"The demo waited {PATIENCE_SECONDS} s for {what}. "
                "Unless this machine is overloaded, that is a bug in XCE: report this output."
            )
        time.sleep(POLL_SECONDS)

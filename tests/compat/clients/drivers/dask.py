"""dask-jobqueue, whose jobs are workers with two threads. It never asks how a job is doing."""

import subprocess
from contextlib import contextmanager

from dask_jobqueue import LSFCluster, SLURMCluster
from distributed import Client

from tests.compat.clients import work

LOOPBACK = "127.0.0.1"


@contextmanager
def open_client(front_end):
    with (
        {"lsf": LSFCluster, "slurm": SLURMCluster}[front_end](
            cores=2,
            processes=1,
            memory="1GB",
            log_directory="logs",
            local_directory="scratch",
            scheduler_options={"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0"},
            worker_extra_args=["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0"],
        ) as cluster,
        Client(cluster) as client,
    ):
        add_worker(client)
        yield client


def add_worker(client):
    """Return its address."""
    before = set(client.nthreads())
    client.cluster.scale(jobs=len(before) + 1)
    (address,) = work.until(lambda: set(client.nthreads()) - before)
    return address


def submit(client, piece, **options):
    return client.submit(work.run, work.command(piece), **options)


def count(front_end):
    with open_client(front_end) as client:
        (first,) = client.nthreads()
        counts = [submit(client, piece, workers=first) for piece in work.EARLY]
        work.await_proceed()
        second = add_worker(client)
        counts += [submit(client, piece, workers=second) for piece in work.LATE]
        return client.submit(sum, counts).result()


def fail(front_end):
    with open_client(front_end) as client:
        error = submit(client, work.ERROR).exception()
        assert isinstance(error, subprocess.CalledProcessError), error
        assert error.returncode == work.ERROR_CODE
        death = submit(client, work.DEATH)
        work.until(lambda: not client.nthreads())
        assert not death.done()  # It waits for another worker.
        work.await_proceed()  # Or closing the cluster could cancel the job before it has failed.


def cancel(front_end):
    with open_client(front_end) as client:
        future = submit(client, work.EARLY[0])
        work.await_start(work.EARLY[0])
        client.cluster.scale(jobs=0)
        work.until(lambda: not client.nthreads())
        assert not future.done()
        work.await_proceed()


if __name__ == "__main__":
    work.drive(count, fail, cancel)

"""What is measured. Each workload runs on three controllers as shipped, and checks its result."""

import asyncio
import itertools
import signal
import threading
import time
import warnings

import uvloop

from tests.processes.cluster import wait_for
from xce import AsyncClient


def submit_rate(cluster, in_flight, seconds):
    """Separate jobs per second, each acknowledged, with no worker."""

    async def measure():
        async with AsyncClient(config=cluster.config) as client:
            ids = [await client.submit(["true"], clean_env=True)]
            began = time.perf_counter()

            async def write():
                while time.perf_counter() - began < seconds:
                    ids.append(await client.submit(["true"], clean_env=True))

            await asyncio.gather(*(write() for _ in range(in_flight)))
            return ids, (len(ids) - 1) / (time.perf_counter() - began)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*no worker has joined")
        ids, rate = uvloop.run(measure())
    assert [job.id for job in cluster.client().jobs()] == sorted(ids, key=int)
    return rate


def start_delays_ms(cluster, count):
    """On an idle cluster, from the call to the job's own reading of the clock."""
    client, delays = cluster.client(), []
    client.wait(client.submit(["true"]))
    for _ in range(count):
        time.sleep(0.05)  # So that each finds the cluster idle.
        began_ns = time.time_ns()
        job_id = client.submit(["date", "+%s%N"], clean_env=True)
        assert client.wait(job_id).state == "succeeded"
        delays.append((int(client.logs(job_id)) - began_ns) / 1e6)
    return delays


def failover_gaps_ms(cluster, number, count):
    """The longest time between one writer's acknowledgements, as the primary gets the signal."""
    client, ids = cluster.client(), []
    gaps = [_gap_ms(cluster, client, number, ids) for _ in range(count)]
    assert [job.id for job in client.jobs()] == ids
    return gaps


def _gap_ms(cluster, client, number, ids):
    primary, times, is_done = cluster.primary(), [], threading.Event()

    def write():
        while not is_done.is_set():
            ids.append(client.submit(["true"], clean_env=True))
            times.append(time.perf_counter())

    writer = threading.Thread(target=write)
    writer.start()
    wait_for(lambda: len(times) > 100)
    cluster.signal(primary, number)
    before = len(times)
    wait_for(lambda: len(times) > before + 100)
    is_done.set()
    writer.join()
    cluster.kill(primary, signal.SIGKILL)
    cluster.start_controller(primary)
    wait_for(lambda: len({each.applied_lsn for each in cluster.status().controllers}) == 1)
    return 1000 * max(later - earlier for earlier, later in itertools.pairwise(times))

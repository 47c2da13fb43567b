"""A slow disk and a slow network: 5 ms more for each sync, and 1 ms for each hop."""

import asyncio
import sys
import time

import uvloop

from tests.processes.cluster import free_address
from tests.scale.site import ROOT, Companion, new_cluster, wait_until_applied
from tests.scale.slow_host import COUNT, DELAY, shared_numbers
from tests.scale.watch import median_of, timed_ms
from xce import AsyncClient

SYNC_MS, HOP_MS = 5, 1
IN_FLIGHT = 64
LONE_SYNCS = 1.5  # Nearer to one than to two.
SHARED_SYNCS = 0.25  # At least four submits to a sync.


def run(report):
    with new_cluster() as cluster:
        backs = {name: free_address() for name in cluster.addresses}
        routes = [f"{cluster.addresses[name]}={back}" for name, back in backs.items()]
        with Companion("delaying_proxy", HOP_MS / 1000, *routes) as proxy:
            proxy.ask()
            disks = [start(cluster, name, back) for name, back in backs.items()]
            cluster.wait_until_healthy()
            ids = lone_submits(cluster, disks, report) + many_submits(cluster, disks, report)
            assert [job.id for job in cluster.client().jobs()] == sorted(ids, key=int)


def start(cluster, name, address):
    path = cluster.directory / f"{name}.disk"
    disk = shared_numbers(path)
    prefix = (sys.executable, "-m", "tests.scale.slow_host", path)
    cluster.start_controller(name, "--listen", address, prefix=prefix, cwd=ROOT)
    return disk


def syncs_since(disks, counts):
    """On the controller that made the most."""
    syncs = max(disk[COUNT] - count for disk, count in zip(disks, counts, strict=True))
    assert syncs, "the controllers' syncs do not pass through slow_host.py"
    return syncs


def lone_submits(cluster, disks, report):
    client, ids, samples = cluster.client(), [], report.scaled(500, least=5)

    def submit_ms():
        took_ms, job_id = timed_ms(client.submit, ["true"], clean_env=True)
        ids.append(job_id)
        return took_ms

    submit_ms()
    quick_ms = median_of(submit_ms, samples)
    for disk in disks:
        disk[DELAY] = 1000 * SYNC_MS
    counts, before = [disk[COUNT] for disk in disks], len(ids)
    slow_ms = median_of(submit_ms, samples)
    report.add("lone submit, slow network", quick_ms, "ms", note="four hops, the client's too")
    report.add("lone submit, slow network and disk", slow_ms, "ms")
    note = f"the difference, over {SYNC_MS} ms"
    report.add("lone submit, in syncs", (slow_ms - quick_ms) / SYNC_MS, "syncs", LONE_SYNCS, note)
    report.add("lone submit, syncs made", syncs_since(disks, counts) / (len(ids) - before), "syncs")
    return ids


def many_submits(cluster, disks, report):
    turns, ids = iter(range(report.scaled(20_000, least=2 * IN_FLIGHT))), []

    async def measure():
        async with AsyncClient(config=cluster.config, timeout=60) as client:

            async def write():
                for _ in turns:
                    ids.append(await client.submit(["true"], clean_env=True))

            await client.queues()
            began = time.perf_counter()
            await asyncio.gather(*(write() for _ in range(IN_FLIGHT)))
            return time.perf_counter() - began

    counts = [disk[COUNT] for disk in disks]
    seconds = uvloop.run(measure())
    wait_until_applied(cluster)
    report.add(f"{IN_FLIGHT} in flight, submits", len(ids) / seconds, "/s")
    syncs = syncs_since(disks, counts) / len(ids)
    report.add(f"{IN_FLIGHT} in flight, syncs per submit", syncs, "syncs", SHARED_SYNCS)
    return ids

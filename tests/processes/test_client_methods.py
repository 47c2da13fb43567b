"""Both Python clients, against one real cluster."""

import asyncio
import contextlib

import pytest

from tests.client.awaited import Awaited
from xce import AsyncClient, Client, Refused, Status, WaitTimeout
from xce.model import limits


@pytest.fixture(params=[Client, Awaited])
def client(request, cluster):
    with contextlib.closing(request.param(cluster.config, timeout=60)) as opened:
        yield opened


def test_the_life_of_a_job(client):
    job_id = client.submit(shell="echo out; echo err >&2; exit 4", hold=True, mem="1G")
    assert (client.show(job_id).state, client.logs(job_id)) == ("held", b"")
    assert job_id in [job.id for job in client.jobs()]
    with pytest.raises(WaitTimeout):
        client.wait(job_id, timeout=0.05)
    client.release(job_id)
    assert b"".join(client.follow(job_id)) == b"out\n"
    job = client.wait(job_id)
    assert (job.state, job.exit_code, job.workers, job.attempt) == ("failed", 4, ("w1",), 1)
    assert job.submitted_at <= job.started_at <= job.finished_at
    assert client.logs(job_id, stderr=True) == b"err\n"
    assert job_id not in [job.id for job in client.jobs()]
    assert job in client.jobs(state="failed", worker="w1", queue="normal", user=job.user)


def test_the_cluster_is_described(client):
    job_id = client.submit(shell="echo ready; sleep 600", cpus=1.5, mem="1G")
    assert next(client.follow(job_id)) == b"ready\n"
    [worker], [queue] = client.workers(), client.queues()
    assert (worker.name, worker.state, worker.cpus, worker.jobs) == ("w1", "ok", 4, 1)
    assert (worker.cpus_used, worker.mem, worker.mem_used) == (1.5, 4 * 2**30, 2**30)
    assert (queue.name, queue.default, queue.running) == ("normal", True, 1)
    client.kill(job_id, signal="KILL")
    assert client.wait(job_id).exit_code == 137

    before = client.config()
    applied = client.apply_config(before.text + "# More.\n")
    assert (applied.version, applied.changed) == (before.version + 1, True)
    assert len(client.status().controllers) == 3


def test_refusals_carry_their_status(client):
    for call in (
        client.show,
        client.wait,
        client.logs,
        client.kill,
        lambda _: next(client.follow(_)),
    ):
        with pytest.raises(Refused, match="no job 999999") as caught:
            call("999999")
        assert caught.value.status == Status.NOT_FOUND


def test_more_jobs_than_fit_a_page_or_a_request(cluster):
    async def scenario():
        async with AsyncClient(cluster.config, timeout=60) as client:
            count = 2 * limits.JOBS_PER_PAGE + 1
            submits = [client.submit(["true"], name="many", hold=True) for _ in range(count)]
            ids = await asyncio.gather(*submits)
            assert [job.id for job in await client.jobs(name="many")] == sorted(ids, key=int)
            waiting = asyncio.create_task(client.wait_all(ids))
            await client.kill(*ids)
            assert [(job.id, job.state) for job in await waiting] == [
                (each, "cancelled") for each in ids
            ]

    asyncio.run(scenario())

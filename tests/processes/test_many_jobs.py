"""Many jobs at once: in one call, from many tasks, and from a file."""

import asyncio
import threading

import pytest

from tests.processes.cluster import wait_for
from xce import AsyncClient, InvalidInput, Refused
from xce.model import limits


def test_each_job_is_as_if_it_had_been_submitted_alone_and_in_order(cluster, tmp_path):
    client = cluster.client()
    jobs = [
        ["echo", "one"],
        {"shell": "echo $WORD", "name": "second", "env": {"WORD": "two"}, "mem": "20M"},
        {"command": ["true"], "array": "1-2"},
        {"script": "#XCE --name fourth\necho four $1", "command": ["!"], "after": "second"},
        {"command": ["echo", "five"], "output": tmp_path / "five", "project": None, "key": "five"},
    ]
    job_ids = client.submit_many(jobs, project="many", mem="30M")
    done = client.wait_all(job_ids)
    assert [int(each) - int(job_ids[0]) for each in job_ids] == [0, 1, 2, 3, 4]
    assert [job.state for job in done] == ["succeeded"] * 5
    assert [job.project for job in done] == ["many"] * 4 + [""]
    assert (done[1].name, done[3].name) == ("second", "fourth")
    assert [client.logs(job_ids[at]) for at in (0, 1, 3)] == [b"one\n", b"two\n", b"four !\n"]
    assert (tmp_path / "five").read_text() == "five\n"
    assert client.submit(**jobs[4], mem="30M") == job_ids[4]
    assert client.submit_many([jobs[4]] * 2, mem="30M") == [job_ids[4]] * 2
    assert client.submit_many([]) == []
    pair = client.submit_many([["true"], {"shell": "true", "mem": 9}], require=iter(["ncpus>1"]))
    assert [client.show(each).require for each in pair] == ["ncpus>1"] * 2


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"command": ["true"], "mem": "lots"}, "lots"),
        ({"command": ["true"], "memory": 1}, "'memory' is no keyword"),
        ("true", "must be a list"),
        (["a\0b"], "NUL"),
        ({}, "nothing to run"),
    ],
)
def test_one_bad_job_is_named_and_none_is_sent(cluster, bad, words):
    client = cluster.client()
    with pytest.raises(InvalidInput, match=f"Nothing was submitted. Job 2 of the list: .*{words}"):
        client.submit_many([["true"], bad], name="unsent")
    assert client.jobs(all=True, name="unsent") == []


def test_a_later_refusal_tells_which_jobs_were_submitted(cluster):
    client, count = cluster.client(), limits.JOBS_PER_SUBMIT
    with pytest.raises(Refused, match="no queue 'gone'") as caught:
        jobs = [["true"]] * (count + 1) + [{"command": ["true"], "queue": "gone"}]
        client.submit_many(jobs, name="part", hold=True)
    assert caught.value.submitted == tuple(job.id for job in client.jobs(name="part"))
    assert client.kill(name="part") == count


def test_tasks_that_submit_together_each_get_their_own_answer(cluster):
    async def submit_all(options):
        async with AsyncClient(config=cluster.config, timeout=60) as client:
            await client.queues()
            calls = (client.submit(["true"], hold=True, **each) for each in options)
            return await asyncio.gather(*calls, return_exceptions=True)

    client, names = cluster.client(), [f"task{number}" for number in range(20)]
    before = cluster.status_of(cluster.primary()).committed_lsn
    with pytest.warns(UserWarning, match="the job will wait") as caught:
        job_ids = asyncio.run(submit_all([{"name": each} for each in names] + [{"cpus": 99}]))
    assert cluster.status_of(cluster.primary()).committed_lsn - before < 10
    assert [client.show(each).name for each in job_ids[:20]] == names and len(caught) == 1
    ordered = asyncio.run(submit_all([{}, {"name": "earlier"}, {"after": "earlier"}]))
    assert ordered == sorted(ordered, key=int)
    *good, bad = asyncio.run(submit_all([{"name": "beside"}] * 3 + [{"queue": "gone"}]))
    assert isinstance(bad, Refused) and "no queue 'gone'" in str(bad)
    assert sorted(good, key=int) == [job.id for job in client.jobs(name="beside")]


def test_a_file_of_commands_saved_on_windows(cluster):
    text = "\ufeff# Two jobs\r\necho one\r\n\r\n  echo two | cat\r\n"
    done = cluster.xce("submit", "--each", "-", "--name", "listed", input=text)
    client, job_ids = cluster.client(), done.stdout.split()
    assert [job.name for job in client.wait_all(job_ids)] == ["listed"] * 2
    assert list(map(client.logs, job_ids)) == [b"one\n", b"two\n"]
    assert "has no command" in cluster.xce("submit", "--each", "-", input="#\n", code=1).stderr
    assert "not both" in cluster.xce("submit", "--each", "-", "true", code=2).stderr


def test_a_failover_neither_loses_nor_doubles_a_job(new_cluster):
    cluster = new_cluster().start(workers=0)
    client, primary, job_ids = cluster.client(), cluster.primary(), []
    jobs = [{"command": ["true"], "name": str(number)} for number in range(30_000)]
    with pytest.warns(UserWarning, match="no worker has joined"):
        writer = threading.Thread(target=lambda: job_ids.extend(client.submit_many(jobs)))
        writer.start()
        watcher = cluster.client()
        wait_for(lambda: watcher.queues()[0].pending)
        cluster.kill(primary)
        writer.join()
    assert job_ids == [str(number + 1) for number in range(len(jobs))]
    assert watcher.queues()[0].pending == len(jobs)
    assert watcher.show(job_ids[-1]).name == jobs[-1]["name"]

import os

import pytest

from tests.processes.cluster import wait_for
from xce import JobExecutor, JobFailed, NoPrimary
from xce.client.futures import requests
from xce.model.messages import Submit


def test_no_call_is_lost_or_repeated(cluster, tmp_path, caplog, monkeypatch):
    def note(number):
        with open("ran", "a") as file:
            file.write(f"{number}\n")
        return number

    # The first answer to each submit is lost, for longer than a client would go on asking.
    ask_once, answered = requests.Requests.ask_once, set()

    async def forgetful(self, body, answer_type):
        answer = await ask_once(self, body, answer_type)
        if isinstance(body, Submit) and body.spec.key not in answered:
            answered.add(body.spec.key)
            raise NoPrimary("The answer was lost.", may_have_taken_effect=True)
        return answer

    monkeypatch.setattr(requests.Requests, "ask_once", forgetful)
    monkeypatch.setattr(requests, "_QUIET_SECONDS", 0)
    with JobExecutor(cluster.client(timeout=0.5), cwd=tmp_path, cpus=4, set="outage") as executor:
        futures = [executor.submit(note, number) for number in range(4)]
        futures[0].result(60)
        cluster.kill(first := cluster.primary())
        futures.append(executor.submit(note, 4))
        futures[1].result(60)
        cluster.kill(second := cluster.primary())
        caplog.clear()
        futures.append(executor.submit(note, 5))
        wait_for(lambda: "No primary answered" in caplog.text)
        cluster.start_controller(first)
        assert [future.result(60) for future in futures] == list(range(6))
    cluster.start_controller(second)
    cluster.wait_until_healthy()
    assert sorted((tmp_path / "ran").read_text().split()) == list("012345")
    jobs = cluster.client().jobs(all=True, set="outage")
    assert sorted(job.id for job in jobs) == sorted(future.job_id for future in futures)


def test_a_result_waits_for_its_worker_but_not_for_ever(cluster, monkeypatch):
    refusals = []
    read_stderr, pauses = requests.Requests.read_stderr, requests.growing_pauses

    async def without_worker(self, job):
        cluster.kill("w1")
        return await read_stderr(self, job)

    monkeypatch.setattr(requests.Requests, "read_stderr", without_worker)
    monkeypatch.setattr(
        requests, "growing_pauses", lambda: (refusals.append(each) or each for each in pauses())
    )
    with JobExecutor(cluster.config) as executor:
        future = executor.submit(os.getenv, "XCE_WORKER")
        wait_for(lambda: refusals)
        cluster.start_worker("w1")
        assert future.result(60) == "w1"
        monkeypatch.setattr(requests, "ABSENT_WORKER_SECONDS", 0)
        with pytest.raises(JobFailed, match=r"succeeded, but its result can't be read.*w1"):
            executor.submit(int).result(60)
    cluster.start_worker("w1")

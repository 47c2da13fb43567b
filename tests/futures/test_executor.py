"""Functions here are nested, so that they go by value and no job imports this module."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
import time
import venv
from concurrent.futures import FIRST_COMPLETED, as_completed, wait
from pathlib import Path

import pytest

from tests.processes.cluster import wait_for
from xce import InvalidInput, JobExecutor, JobFailed, Refused
from xce.client.core.machine import ClientCore
from xce.client.futures import packing, runner, tracking
from xce.client.futures.outcomes import outcome_of


def failure_of(future, pattern):
    with pytest.raises(JobFailed, match=pattern) as caught:
        future.result(60)
    assert caught.value.job.id == future.job_id
    return caught.value


def start(cluster, directory, program):
    (directory / "program.py").write_text(program)
    return subprocess.Popen(
        [sys.executable, directory / "program.py"],
        env=cluster.environment(),
        cwd="/",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_the_page(cluster, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "futures.md").read_text()
    program = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    printed, errors = start(cluster, tmp_path, program).communicate()
    assert (printed.splitlines(), errors) == (re.findall(r"(?m)^ *# (.*)", program), "")
    assert f"{packing.CALL_BYTES:,} bytes" in page


def test_a_script_uses_its_classes_and_neighbours_and_its_exit_waits(cluster, tmp_path):
    (tmp_path / "neighbour.py").write_text("def double(number): return 2 * number")
    program = """
import sys, neighbour, xce
scale = 1
class Box:
    def __init__(self, value): self.value = value
    def scaled(self): return self.value * scale
def work(): return Box(neighbour.double(21)), "xce" in sys.modules
def show(future):
    global scale
    scale = 10
    box, has_xce = future.result()
    print(type(box) is Box, box.scaled(), has_xce)
xce.JobExecutor().submit(work).add_done_callback(show)
"""
    assert start(cluster, tmp_path, program).communicate() == ("True 420 False\n", "")


@pytest.mark.parametrize(
    "ending", ["with executor: ready(); future.result()", "ready(); future.result()"]
)
def test_ctrl_c_cancels_the_jobs(cluster, client, tmp_path, ending):
    program = f"""
import time, xce
executor = xce.JobExecutor(hold=True)
future = executor.submit(time.sleep, 600)
def ready(): print(future.job_id, flush=True)
{ending}
"""
    process = start(cluster, tmp_path, program)
    job_id = process.stdout.readline().strip()
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert "cancels 1 call." in errors
    assert process.returncode == -signal.SIGINT, errors
    assert client.show(job_id).state == "cancelled"


@pytest.mark.parametrize("files", [{}, {"output": "out", "error": "logs/%j.err"}])
def test_no_output_harms_a_result(executor, client, tmp_path, files):
    def noisy(data):
        os.write(1, b"\xff\x00out")
        os.write(2, b"\nxce-result 00000000 AAAA")
        if os.fork() == 0:
            return "the child's"
        os.wait()
        os.system("sleep 600 &" if files else "echo child >&2")
        return data[::-1]

    data = os.urandom(400_000)
    future = executor.with_options(**files).submit(noisy, data=data)
    assert future.result(60) == data[::-1]
    assert client.show(future.job_id).name == "noisy"
    if files:
        assert (tmp_path / "out").read_bytes() == b"\xff\x00out"
        assert (tmp_path / f"logs/{future.job_id}.err").read_text() == "\nxce-result 00000000 AAAA"
    else:
        assert client.logs(future.job_id) == b"\xff\x00out\nxce-result 00000000 AAAAchild\n"
        line = client.logs(future.job_id, stderr=True)
        damaged = outcome_of(client.show(future.job_id), line[:-9], [])
        assert "is damaged" in str(damaged.error)


def test_exceptions_come_back_as_themselves_after_the_retries(executor, client, tmp_path):
    class Odd(Exception):
        def __init__(self, code, *, unit):
            super().__init__(f"{code} {unit}")
            self.code = code

    def flaky(needed):
        if int(os.environ["XCE_ATTEMPT"]) < needed:
            raise Odd(int(os.environ["XCE_ATTEMPT"]), unit="tries")
        return "at last"

    retrying = executor.with_options(retries=1)
    cured = retrying.with_options(error="errors", overwrite="error").submit(flaky, 2)
    hopeless = retrying.submit(flaky, 3)
    assert cured.result(60) == "at last"
    assert (tmp_path / "errors").read_text() == ""  # The first attempt's traceback is gone.
    error = hopeless.exception(60)
    assert (type(error), str(error), error.code) == (Odd, "2 tries", 2)
    assert "in flaky" in str(error.__cause__)
    assert client.logs(hopeless.job_id).endswith(b"Odd: 2 tries\n")


def test_what_pickle_cannot_carry(executor):
    def raise_lock():
        raise ValueError(threading.Lock())

    class Unloadable:
        def __reduce__(self):
            return int, ("nonsense",)

    with pytest.raises(InvalidInput, match=r"call of id can't be pickled.*lock"):
        executor.submit(id, threading.Lock())
    with pytest.raises(InvalidInput, match="limit is 3,000,000"):
        executor.submit(len, bytes(packing.CALL_BYTES))
    largest = executor.submit(len, bytes(packing.CALL_BYTES - 100))
    result, raised, unloadable = map(executor.submit, (threading.Lock, raise_lock, Unloadable))
    failure_of(result, "result, of type lock, can't be pickled")
    error = failure_of(raised, "exception, of type ValueError, can't be pickled")
    assert "in raise_lock" in str(error.__cause__)
    failure_of(unloadable, "can't be unpickled here.*nonsense")
    assert largest.result(60) == packing.CALL_BYTES - 100


def test_a_result_has_a_limit(monkeypatch):
    monkeypatch.setattr(runner, "RESULT_BYTES", 1000)
    with pytest.raises(runner.Problem, match="the limit is 1,000"):
        runner._dump(runner.RETURNED, bytes(1000), {})


def test_jobs_that_end_without_a_result(executor, client):
    def hoard():
        kept = b"x" * 80_000_000
        time.sleep(600)
        return kept

    early = executor.submit(os._exit, 0)
    late = executor.with_options(time=0.1).submit(time.sleep, 600)
    greedy = executor.with_options(mem="40M").submit(hoard)
    killed = executor.with_options(hold=True).submit(int)
    client.kill(killed.job_id)
    assert failure_of(early, "exited with code 0").job.state == "succeeded"
    assert failure_of(late, "without a result").job.attempts[-1].ending == "time_limit"
    assert failure_of(greedy, "without a result").job.attempts[-1].ending == "memory_limit"
    assert failure_of(killed, "cancelled by").job.state == "cancelled"


def test_an_unfit_python_says_so(executor, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare one", symlinks=True)
    bare = executor.with_options(python=tmp_path / "bare one/bin/python", clean_env=True)
    futures = [bare.submit(int), executor.with_options(python="/no/python").submit(int)]
    monkeypatch.setattr(runner, "python_version", lambda: "cpython 3.2")
    failure_of(bare.submit(int), "is from cpython 3.2, and .* is cpython 3")
    failure_of(futures[0], "has no cloudpickle")
    failure_of(futures[1], "/no/python")


def test_bad_options(executor, client):
    for options in ({"memory": 1}, {"array": "1-2"}, {"mem": "lots"}, {"python": ""}):
        with pytest.raises(InvalidInput):
            JobExecutor(client, **options)
    with pytest.raises(InvalidInput, match="codes of Slurm's"):
        JobExecutor(client, dialect="slurm", error="%x.err")
    with pytest.raises(InvalidInput, match="path of a client"):
        JobExecutor(4)
    with pytest.raises(ValueError, match="chunksize"):
        executor.map(int, [1], chunksize=0)
    held = executor.with_options(hold=True)
    futures = [held.submit(int), held.with_options(queue="none").submit(int), held.submit(int)]
    assert isinstance(futures[1].exception(60), Refused)
    assert [future.job_id is None for future in futures] == [False, True, False]


def test_cancel_kills_a_running_job_that_has_delayed_no_other(executor, client):
    async def in_a_loop():
        return await asyncio.get_running_loop().run_in_executor(executor, abs, -7)

    slow = executor.submit(time.sleep, 600)
    wait_for(slow.running)
    assert asyncio.run(in_a_loop()) == 7
    assert slow.cancel()
    assert (wait([slow], 0).done, slow.running()) == ({slow}, False)
    assert client.wait(slow.job_id, 60).state == "cancelled"


def test_the_timeout_of_map_cancels_its_jobs(executor, client):
    results = executor.with_options(hold=True, set="map").map(
        pow, range(5), range(9), chunksize=2, timeout=0
    )
    wait_for(lambda: len(client.jobs(set="map")) == 3)
    with pytest.raises(TimeoutError):
        next(results)
    executor.shutdown()
    assert [job.state for job in client.jobs(all=True, set="map")] == ["cancelled"] * 3


def test_shutdown_cancels_only_what_waits(executor, client, tmp_path):
    os.mkfifo(tmp_path / "gate")
    started = executor.with_options(cpus=4).submit(Path("gate").read_text)
    waiting = executor.submit(int)
    wait_for(lambda: client.show(started.job_id).state == "running")
    executor.shutdown(wait=False, cancel_futures=True)
    assert (started.done(), waiting.cancelled()) == (False, True)
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(int)
    (tmp_path / "gate").write_text("open")
    executor.shutdown()
    assert started.result(0) == "open"
    assert client.show(waiting.job_id).state == "cancelled"


def test_many_futures_share_threads_and_requests(executor, client, monkeypatch):
    sent, begin = [], ClientCore.begin
    monkeypatch.setattr(
        ClientCore, "begin", lambda core, body, now: sent.append(body) or begin(core, body, now)
    )
    before = set(threading.enumerate())
    held = executor.with_options(hold=True, set="many", clean_env=True)
    futures = [held.submit(abs, number) for number in range(1100)]
    client.release(futures[-1].job_id)
    assert wait(futures, 60, FIRST_COMPLETED).done == {futures[-1]}
    assert len(set(threading.enumerate()) - before) == 2
    executor.shutdown(cancel_futures=True)
    assert sum(future.cancelled() for future in as_completed(futures, 0)) == 1099
    assert client.jobs(set="many") == []
    assert len(sent) < len(futures) / 3


def test_a_job_that_has_lost_its_label_is_still_found(executor, client, monkeypatch):
    monkeypatch.setattr(tracking, "AUDIT_SECONDS", 0)
    monkeypatch.setattr("xce.client.core.subscription.HEARTBEAT_MS", 100)
    future = executor.with_options(hold=True).submit(int)
    client.modify(future.job_id, labels={"futures": "other"})
    client.kill(future.job_id)
    failure_of(future, "cancelled by")

"""Measures one keeper, driven over its socket: `python -m tests.worker.measure`."""

import statistics
import tempfile
import time
from pathlib import Path

import psutil
from msgspec.structs import replace

from xce.model.attempts import AttemptId
from xce.worker import channel
from xce.worker.core.keeper_messages import EndAll, Forget, Launch, Results, Start
from xce.worker.journal import Owner
from xce.worker.keeper_control import ensure_keeper, wait_for_exit

JOBS, IN_FLIGHT, LONE_JOBS = 3000, 16, 300
WATCHED_JOBS, WATCH_SECONDS = 500, 5
TRUE = Launch(
    arguments=(b"/bin/true",), millicpus=1000, processes=8192, output_bytes=2**30, may_be_root=True
)


def main(data_dir):
    keeper = ensure_keeper(data_dir, Owner("", "measure"))
    reader, job_ids = channel.keeper_reader(), iter(range(1, 10**6))

    def send(*messages):
        keeper.connection.sendall(b"".join(map(channel.encode, messages)))

    def start(count):
        send(*(Start(AttemptId(next(job_ids), 1), TRUE) for _ in range(count)))

    def collect():
        messages = reader.feed(keeper.connection.recv(channel.RECEIVE_BYTES))
        results = [
            result for each in messages if isinstance(each, Results) for result in each.results
        ]
        assert all(result.exit_code == 0 for result in results)
        send(Forget(tuple(result.attempt for result in results)))
        return len(results)

    send(channel.Attach())
    seconds = []
    for _ in range(LONE_JOBS):
        began = time.perf_counter()
        start(1)
        while not collect():
            pass
        seconds.append(time.perf_counter() - began)
    print(
        f"one job, from start to durable result: median {statistics.median(seconds) * 1000:.2f} ms"
    )

    process = psutil.Process(keeper.welcome.pid)
    began, cpu, ended, started = time.perf_counter(), sum(process.cpu_times()[:2]), 0, 0
    while ended < JOBS:
        start(count := min(JOBS - started, IN_FLIGHT - (started - ended)))
        started += count
        ended += collect()
    print(f"{IN_FLIGHT} in flight: {JOBS / (time.perf_counter() - began):.0f} jobs/s")
    print(f"keeper's CPU time per job: {(sum(process.cpu_times()[:2]) - cpu) / JOBS * 1000:.2f} ms")
    print(f"keeper's resident memory: {process.memory_info().rss / 2**20:.0f} MiB")

    watched = replace(TRUE, arguments=(b"/bin/sh", b"-c", b"sleep 600; :"), memory_bytes=2**30)
    for count in (0, WATCHED_JOBS):
        send(*(Start(AttemptId(next(job_ids), 1), watched) for _ in range(count)))
        while len(process.children()) < count:
            time.sleep(0.1)
        cpu = sum(process.cpu_times()[:2])
        time.sleep(WATCH_SECONDS)
        share = (sum(process.cpu_times()[:2]) - cpu) / WATCH_SECONDS
        print(f"watching {count} jobs of two processes: {share:.1%} of a core")
    send(EndAll())
    keeper.connection.close()
    wait_for_exit(keeper.welcome.pid, 10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))

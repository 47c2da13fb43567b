"""5,000 workers with 100,000 running jobs, through the primary's crash."""

import contextlib
import signal
import statistics
import time

import psutil

from tests.scale.site import Companion, new_cluster, patient_client, wait_until
from tests.scale.watch import median_of, timed_ms, watching
from xce.model.messages import ListJobs
from xce.policy.liveness import FEW_WORKERS, SPREAD_MS_PER_WORKER

JOBS_PER_WORKER = 20
PROGRESS_SECONDS = 5
STEADY_SECONDS = 12


def run(report):
    workers = report.scaled(5000, least=3)
    count, steady_seconds = workers * JOBS_PER_WORKER, STEADY_SECONDS * min(1, 10 * report.size)
    with new_cluster() as cluster, contextlib.ExitStack() as stack:
        watch = stack.enter_context(watching(cluster, report))
        cluster.start(workers=0)
        client = stack.enter_context(patient_client(cluster.config))
        arguments = (cluster.config.with_name("worker.toml"), workers, JOBS_PER_WORKER, 65536)
        with watch.phase("joining"):
            generator = stack.enter_context(Companion("generator", *arguments))
            wait_for_joins(generator, workers, 0)
        watch.report_memory("with idle workers")
        with watch.phase("starting"):
            began = time.perf_counter()
            jobs = ({"command": ["simulate", str(number)]} for number in range(count))
            client.submit_many(jobs, mem=1000, clean_env=True)
            wait_until(lambda: generator.ask()["running"] == count, "all jobs to start")
            note = f"{count:,} jobs on {workers:,} workers"
            report.add("start them all", time.perf_counter() - began, "s", note=note, grows=True)
        with watch.phase("steady"), costs(cluster, generator, report, "steady"):
            time.sleep(steady_seconds)
        watch.report_memory("when full")
        with watch.phase("queries"):
            queries(client, workers, report)
        unavailable = unavailable_count(cluster)
        report.add("marked unavailable before the crash", unavailable, at_most=0)
        with watch.phase("crash", elections=1, is_whole=False):
            killed_at = time.monotonic()
            crash(cluster, client, generator, workers, report)
        with watch.phase("afterwards", is_whole=False):
            # Until a worker that had not been heard since the crash would be marked.
            silence_seconds = 10 + 2 * max(0, workers - FEW_WORKERS) * SPREAD_MS_PER_WORKER / 1000
            rest_seconds = (
                killed_at + silence_seconds * min(1, 10 * report.size) + 1 - time.monotonic()
            )
            time.sleep(max(0, rest_seconds))
        watch.report_peaks()
        unavailable, seen = unavailable_count(cluster) - unavailable, generator.ask()
        report.add("marked unavailable since the crash", unavailable, at_most=0)
        report.add("started twice", seen["started twice"], at_most=0)
        assert (unavailable, seen["started twice"], seen["running"]) == (0, 0, count), seen
        listed = [(each.state, each.jobs) for each in client.workers()]
        assert listed == [("ok", JOBS_PER_WORKER)] * workers


def wait_for_joins(generator, workers, since):
    """A long wait shows its progress: dials that outrun joins are workers that give up."""
    due = time.monotonic() + PROGRESS_SECONDS

    def have_joined():
        nonlocal due
        joined = generator.ask({"joined since": since})
        if time.monotonic() > due:
            due = time.monotonic() + PROGRESS_SECONDS
            print(f"  {joined} of {workers} have joined; in all: {generator.ask()}", flush=True)
        return joined == workers

    wait_until(have_joined, "all workers to join")


def unavailable_count(cluster):
    """From the logs, since a listing would miss a worker that has already come back."""
    return sum(cluster.log(name).count(" is unavailable") for name in cluster.addresses)


@contextlib.contextmanager
def costs(cluster, generator, report, name):
    """If the generator nears a whole core, the figures are partly its own."""
    processes = cluster.processes | {"the generator": generator.process}

    def cpu_seconds():
        return {
            each: sum(psutil.Process(process.pid).cpu_times()[:2])
            for each, process in processes.items()
        }

    began, before, seen = time.perf_counter(), cpu_seconds(), generator.ask()
    yield
    seconds, after, now = time.perf_counter() - began, cpu_seconds(), generator.ask()
    for label, each in (("the primary", cluster.primary()), ("the generator",) * 2):
        report.add(f"{name}: CPU of {label}", (after[each] - before[each]) / seconds, "cores")
    note = f"after {now['dials'] - seen['dials']:,} dials"
    report.add(f"{name}: joins", now["joins"] - seen["joins"], note=note)


def queries(client, workers, report):
    def measure(name, is_right, action, *arguments, **options):
        def once():
            took_ms, result = timed_ms(action, *arguments, **options)
            assert is_right(result), name
            return took_ms

        report.add(name, median_of(once, report.scaled(100, least=1), 3), "ms", grows=True)

    waiting = client.submit(["simulate"], mem=1000, clean_env=True)
    measure("why", lambda found: found.cause == "resources", client.why, waiting)
    measure("first page of jobs", lambda page: page.jobs, client._call, ListJobs())
    measure(
        "jobs of one worker",
        lambda found: len(found) == JOBS_PER_WORKER,
        client.jobs,
        worker="node0",
    )
    measure("all workers", lambda found: len(found) == workers, client.workers)
    took_ms, found = timed_ms(client.jobs, state="running")
    assert len(found) == workers * JOBS_PER_WORKER
    report.add("all running jobs", took_ms / 1000, "s", grows=True)
    client.kill(waiting)


def crash(cluster, client, generator, workers, report):
    primary = cluster.primary()
    process = cluster.processes.pop(primary)
    with process, costs(cluster, generator, report, "returning"):
        killed_at = time.monotonic()
        process.send_signal(signal.SIGKILL)
        gap_ms, _ = timed_ms(client.submit, ["simulate"], hold=True, clean_env=True)
        report.add("gap after SIGKILL", gap_ms, "ms", note="until a submit is answered", grows=True)
        wait_for_joins(generator, workers, killed_at)
        seconds = [at - killed_at for at in generator.ask("joined at") if at]
    report.add("half of the workers have returned", statistics.median(seconds), "s", grows=True)
    report.add("all workers have returned", max(seconds), "s", grows=True)

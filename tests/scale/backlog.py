"""A million separate pending jobs of 100 users, each of whom has all 100 shapes."""

import contextlib

from tests.scale import recovery
from tests.scale.site import MIB, Companion, add_users, new_cluster
from tests.scale.waiting_jobs import SETTINGS, SLOTS, WaitingJobs
from tests.scale.watch import timed_ms, watching

MEMORY_MEBIBYTES = 600
CANCEL_SECONDS = 10  # "Seconds", and not tens of them.
# Every job asks for one CPU and 1000 to 1100 MiB.
SHORT_OF_CPUS = (SLOTS, 1_000_000)


def run(report):
    count = report.scaled(1_000_000, least=300)
    users = user_count(count)
    measure(report, count, lambda number: 1000 + number // users % 100, SHORT_OF_CPUS)


def user_count(count):
    """Fewer than 100 only where each could not have every shape."""
    return min(100, count // 100)


def measure(report, count, memory_of, worker, has_array=True):
    """`worker` is the CPUs and the MiB of the only one."""
    samples = report.scaled(500, least=2) if report.size < 0.1 else 50
    with new_cluster() as cluster, contextlib.ExitStack() as stack:
        user_files = add_users(cluster, user_count(count))
        watch = stack.enter_context(watching(cluster, report))
        worker_file = cluster.config.with_name("worker.toml")
        generator = stack.enter_context(Companion("generator", worker_file, 1, *worker))
        cluster.start(workers=0, settings=SETTINGS)
        jobs = WaitingJobs(cluster, user_files, generator, memory_of)
        stack.callback(jobs.close)
        jobs.occupy_worker()
        with watch.phase("requests when empty"):
            empty = jobs.time_requests(samples)
        with watch.phase("filling"):
            took_ms, _ = timed_ms(jobs.fill, count)
            report.add("submit them all", took_ms / 1000, "s", note=f"{count:,} jobs", grows=True)
        watch.report_memory("when full", MEMORY_MEBIBYTES)
        with watch.phase("large queries"):
            query(jobs, count, report)
        with watch.phase("requests"):
            for name, took_ms in jobs.time_requests(samples).items():
                note = f"{took_ms / empty[name]:.1f} times {empty[name]:.2f} ms when empty"
                report.add(name, took_ms, "ms", 2 * empty[name], note, grows=True)
        with watch.phase("snapshot"):
            took_ms, taken = timed_ms(jobs.admin.snapshot)
            note = f"{taken.size / MIB:.1f} MiB"
            report.add("snapshot", took_ms / 1000, "s", note=note, grows=True)
        recovery.crash_and_restart(cluster, jobs, watch, report)
        recovery.catch_up(cluster, jobs, watch, report)
        if has_array:
            with watch.phase("array"):
                array(jobs, count, report)
        with watch.phase("cancelling"):
            cancel(jobs, report)
        watch.report_peaks(MEMORY_MEBIBYTES)
        assert jobs.admin.verify().ok


def query(jobs, count, report):
    took_ms, found = timed_ms(jobs.admin.jobs, name="case-*77")
    # The few jobs that fill the worker have the first names too.
    found = [job.name for job in found if job.state == "pending"]
    assert sorted(found) == sorted(f"case-{number}" for number in range(77, count, 100))
    note = f"{len(found):,} match"
    report.add("all jobs that match a glob", took_ms / 1000, "s", note=note, grows=True)
    took_ms, found = timed_ms(jobs.admin.jobs, user="u1", state="pending")
    assert len(found) == len(range(1, count, len(jobs.users)))
    note = f"{len(found):,} match"
    report.add("all jobs of one user", took_ms / 1000, "s", note=note, grows=True)


def array(jobs, count, report):
    def step(name, action, /, *arguments, **options):
        took_ms, result = timed_ms(action, *arguments, **options)
        report.add(f"array: {name}", took_ms, "ms", grows=True)
        return result

    client = jobs.users[0]
    job_id = step("submit", client.submit, **jobs.job(0), array=range(count), clean_env=True)
    assert step("show", client.show, job_id).counts["pending"] == count
    assert step("why", client.why, f"{job_id}.{count - 1}").cause
    assert len(step("first page", client.jobs, array=job_id, limit=250)) == 250
    assert step("hold", client.hold, job_id) == count
    assert step("release", client.release, job_id) == count
    assert step("cancel", client.kill, job_id) == count
    jobs.check()


def cancel(jobs, report):
    took_ms, count = timed_ms(jobs.admin.kill, user="all", state="pending")
    assert count == jobs.pending, (count, jobs.pending)
    jobs.pending = 0
    jobs.check()
    report.add("cancel them all", took_ms / 1000, "s", CANCEL_SECONDS, grows=True)

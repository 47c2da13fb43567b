"""What is measured. Each workload returns samples for its measures, and checks its own result."""

import asyncio
import collections
import itertools
import random
import signal
import time
from dataclasses import dataclass

import psutil
import uvloop

from tests.benchmark.systems.base import output_of

MANY_PER_CALL = 5_000


@dataclass(frozen=True)
class Sizes:
    """Of one round."""

    seconds: float
    jobs: int
    slow_jobs: int
    cap_seconds: float
    starts: int
    commands: int
    idle_seconds: float
    failovers: int


@dataclass
class Outcome:
    samples: dict[str, list[float]]
    is_capped: bool = False  # Jobs are left over, so the cluster is of no further use.


def check_stored(acknowledged, before, after):
    assert len(set(acknowledged)) == len(acknowledged), "two submits were given one id"
    expected, found = collections.Counter(before + acknowledged), collections.Counter(after)
    assert found == expected, (
        f"{(expected - found).total()} acknowledged jobs are missing, "
        f"and {(found - expected).total()} exist that were not acknowledged"
    )


def check_ran_once(indexes, count, is_complete):
    runs = collections.Counter(indexes)
    repeated = sorted(index for index, times in runs.items() if times > 1)
    assert not repeated, f"jobs {repeated[:10]} ran more than once"
    assert runs.keys() <= set(range(count)), "a job ran that was not submitted"
    assert not is_complete or len(runs) == count, f"only {len(runs)} of {count} jobs ran"


def submit_rates(system, sizes):
    async def measure(in_flight):
        async with system.writer(in_flight) as submit:
            ids = [await submit()]
            began = time.perf_counter()

            async def write():
                while time.perf_counter() - began < sizes.seconds:
                    ids.append(await submit())

            await asyncio.gather(*(write() for _ in range(in_flight)))
            return ids, (len(ids) - 1) / (time.perf_counter() - began)

    before = system.stored()
    lone_ids, lone_rate = uvloop.run(measure(1))
    ids, rate = uvloop.run(measure(64))
    check_stored(lone_ids + ids, before, system.stored())
    return Outcome({"submits-1": [lone_rate], "submits-64": [rate]})


def bulk_rate(system, sizes):
    before, ids = system.stored(), []
    began = time.perf_counter()
    while (elapsed := time.perf_counter() - began) < sizes.seconds:
        ids += system.submit_different(min(sizes.jobs, MANY_PER_CALL))
    check_stored(ids, before, system.stored())
    return Outcome({"submits-many": [len(ids) / elapsed]})


class Ledger:
    """A file to which each job adds a line: the evidence that it ran, whatever its system says."""

    def __init__(self, path):
        self.path = path
        path.write_text("")
        path.chmod(0o666)

    def numbers(self):
        return list(map(int, self.path.read_bytes().split()))

    def wait_for_lines(self, count, deadline):
        """Return when the last came, or None if the deadline came first."""
        with self.path.open("rb") as file:
            while (count := count - file.read().count(b"\n")) > 0:
                if time.perf_counter() > deadline:
                    return None
                time.sleep(0.005)
        return time.perf_counter()


def job_rate(system, sizes, measure):
    """Up to the last job's line, since some clients ask for results only once a second."""
    ledger = Ledger(system.directory / f"{measure}.ledger")
    count = sizes.slow_jobs if system.is_slow else sizes.jobs

    def line_for(index):
        return f"echo {index} >> {ledger.path}"

    began = time.perf_counter()
    if measure == "jobs-array":
        ids = system.submit_array(line_for, count)
    else:
        ids = system.submit_lines(list(map(line_for, range(count))))
    ended = ledger.wait_for_lines(count, began + (sizes.cap_seconds if system.is_slow else 120))
    is_capped = ended is None
    if is_capped:
        assert system.is_slow, f"{count} jobs did not finish in two minutes"
        assert ledger.wait_for_lines(1, began + 30), "no job ran in 30 s"
        # The time since the last job ran is not held against a system that runs them in waves.
        ended = time.perf_counter() - (time.time() - ledger.path.stat().st_mtime)
    else:
        system.check_succeeded(ids)
    indexes = ledger.numbers()
    check_ran_once(indexes, count, not is_capped)
    return Outcome({measure: [len(indexes) / (ended - began)]}, is_capped)


def start_delays(system, sizes):
    """On an idle cluster, from the call to the job's own reading of the clock."""
    ledger, ids, calls_ns = Ledger(system.directory / "starts.ledger"), [], []
    deadline = None
    while len(ids) <= sizes.starts and (len(ids) < 2 or time.perf_counter() < deadline):
        calls_ns.append(time.time_ns())
        ids += system.submit_lines([f"exec /bin/date +%s%N >> {ledger.path}"])
        assert ledger.wait_for_lines(len(ids), time.perf_counter() + 30), "a job did not start"
        time.sleep(random.uniform(*system.pause_seconds))  # Out of step with any timer.
        deadline = deadline or time.perf_counter() + sizes.cap_seconds / 2
    system.check_succeeded(ids)
    pairs = list(zip(calls_ns, ledger.numbers(), strict=True))[1:]  # The first warms things up.
    return Outcome({"start": [(started - called) / 1e6 for called, started in pairs]})


def failover_gaps(system, sizes):
    """The longest time between one writer's acknowledgements, as the primary gets a signal."""
    before, ids, samples = system.stored(), [], {"gap-killed": [], "gap-frozen": []}
    for _ in range(sizes.failovers):
        for measure, number in (("gap-killed", signal.SIGKILL), ("gap-frozen", signal.SIGSTOP)):
            primary = system.primary()
            samples[measure].append(uvloop.run(_gap_ms(system, primary, number, ids)))
            system.revive(primary, number)
    check_stored(ids, before, system.stored())
    return Outcome(samples)


async def _gap_ms(system, primary, number, ids):
    times, before_signal = [], None
    async with asyncio.timeout(60), system.patient_writer() as submit:

        async def write(until):
            while not until():
                ids.append(await submit())
                times.append(time.perf_counter())

        await write(lambda: len(times) > 1)

        def send_signal():
            nonlocal before_signal
            system.processes[primary].send_signal(number)
            before_signal = len(times)

        # From a timer, so that it may come at any point of a write.
        asyncio.get_running_loop().call_later(random.uniform(0.05, 0.15), send_signal)
        # The first acknowledgement after the signal may have been on its way already.
        await write(lambda: before_signal and len(times) >= before_signal + 3)
    around = times[before_signal - 1 :]
    return 1000 * max(later - earlier for earlier, later in itertools.pairwise(around))


def footprint(system, sizes):
    """The largest and the busiest of the idle servers, and then one command's time."""
    servers = [psutil.Process(process.pid) for process in system.processes.values()]
    families = [[server, *server.children(recursive=True)] for server in servers]
    time.sleep(sizes.idle_seconds / 3)  # Starting up is not idling.
    began, used = time.perf_counter(), list(map(_cpu_seconds, families))
    time.sleep(sizes.idle_seconds)
    busiest = max(_cpu_seconds(each) - then for each, then in zip(families, used, strict=True))
    share = 100 * busiest / (time.perf_counter() - began)
    memory = max(sum(each.memory_info().rss for each in family) for family in families) / 2**20

    before, times = len(system.stored()), []
    for _ in range(1 + sizes.commands):  # The first warms things up.
        command, environment = system.command_line()
        began = time.perf_counter()
        output_of(*command, env=environment, cwd=system.directory)
        times.append(1000 * (time.perf_counter() - began))
    added = len(system.stored()) - before
    assert added == len(times), f"{len(times)} commands made {added} jobs"
    return Outcome({"idle-memory": [memory], "idle-cpu": [share], "command": times[1:]})


def _cpu_seconds(processes):
    # The ids that clock_getcpuclockid(3) gives. /proc counts in ticks of 10 ms, too coarse here.
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


@dataclass(frozen=True)
class Step:
    workload: str
    cluster: str  # Steps that name the same cluster share one, in this order.
    run: object


STEPS = {
    "footprint": Step("W5", "servers", footprint),
    "submits": Step("W1", "servers", submit_rates),
    "many": Step("W1-many", "bulk", bulk_rate),
    "starts": Step("W3", "worker", start_delays),
    "array": Step("W2-array", "worker", lambda *given: job_rate(*given, "jobs-array")),
    "separate": Step("W2", "worker", lambda *given: job_rate(*given, "jobs-separate")),
    "failovers": Step("W4", "failing", failover_gaps),
}

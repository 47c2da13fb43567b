"""Print XCE's headline figures. See scripts/bench."""

import contextlib
import io
import signal
import statistics
import tempfile

import click

from tests.benchmark.workloads import failover_gaps_ms, start_delays_ms, submit_rate
from tests.processes.cluster import Cluster


def measure(workload, *arguments, workers=0):
    with (
        tempfile.TemporaryDirectory(prefix="xce-bench-") as directory,
        contextlib.redirect_stdout(io.StringIO()),  # The processes' logs.
        contextlib.closing(Cluster(directory)) as cluster,
    ):
        return workload(cluster.start(workers=workers), *arguments)


def report(label, values):
    median, lowest, highest = statistics.median(values), min(values), max(values)
    print(
        f"{label:<34}{median:>9.1f}   {lowest:.1f} to {highest:.1f}, of {len(values)}", flush=True
    )


@click.command()
@click.option("--tiny", is_flag=True, help="Only show that it works. The figures mean nothing.")
def main(tiny):
    """Measure three controllers on loopback, with TLS, real syncs and the public client."""
    runs, seconds, samples = (1, 0.1, 1) if tiny else (3, 3, 20)
    print(f"{'':<34}{'median':>9}   range")
    for in_flight in (1, 64):
        rates = [measure(submit_rate, in_flight, seconds) for _ in range(runs)]
        report(f"submits/s, {in_flight} in flight", rates)
    report("submit to start, ms", measure(start_delays_ms, 2 * samples, workers=1))
    for number in (signal.SIGKILL, signal.SIGSTOP):
        report(f"gap after {number.name}, ms", measure(failover_gaps_ms, number, samples))


if __name__ == "__main__":
    main(prog_name="scripts/bench")

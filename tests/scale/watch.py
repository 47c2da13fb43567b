"""What is measured in every phase: stalls, elections and memory."""

import contextlib
import statistics
import time
from pathlib import Path

from tests.scale.site import Companion, term_of, wait_until_applied

STALL_MS = 50


def memory_mebibytes(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    present, peak = (int(fields[name].split()[0]) / 1024 for name in ("VmRSS", "VmHWM"))
    return {"present": present, "peak": peak}


def timed_ms(action, *arguments, **options):
    began = time.perf_counter()
    result = action(*arguments, **options)
    return 1000 * (time.perf_counter() - began), result


def median_of(measure, samples, seconds=10):
    """Of fewer samples, if they take long."""
    values, deadline = [], time.monotonic() + seconds
    while len(values) < samples and (len(values) < 3 or time.monotonic() < deadline):
        values.append(measure())
    return statistics.median(values)


class Watch:
    def __init__(self, cluster, report, prober):
        self._cluster, self._report, self._prober = cluster, report, prober

    @contextlib.contextmanager
    def phase(self, name, elections=0, is_whole=True):
        """It lasts until all have applied what it did, unless it leaves a controller away."""
        cluster, report = self._cluster, self._report
        term = term_of(cluster)
        self._prober.ask()
        yield
        if is_whole:
            wait_until_applied(cluster)
        stalls, terms = self._prober.ask(), term_of(cluster) - term
        report.phases[name] = {
            "stalls_ms": stalls,
            "primary": cluster.primary(),
            "memory_mebibytes": self._memory(),
        }
        seen = {each: value for each, value in stalls.items() if value is not None}
        note = ", ".join(f"{each} {value:.0f}" for each, value in sorted(seen.items()))
        note += f"; {report.phases[name]['primary']} leads"
        longest = max(value for each, value in seen.items() if each != "prober")
        report.add(f"  {name}: longest stall", longest, "ms", STALL_MS, note)
        report.add(f"  {name}: new terms", terms, at_most=elections)

    def report_memory(self, when, at_most=None):
        for name, memory in sorted(self._memory().items()):
            note = f"peak so far {memory['peak']:.0f}"
            self._report.add(f"memory of {name}, {when}", memory["present"], "MiB", at_most, note)
        largest = max(each["present"] for each in self._memory().values())
        self._report.add(f"largest memory, {when}", largest, "MiB", at_most, grows=True)

    def report_peaks(self, at_most=None):
        """Over all phases, since a restart forgets the peak."""
        for name in self._cluster.addresses:
            peak, phase = max(
                (
                    (each["memory_mebibytes"].get(name, {}).get("peak", 0), phase)
                    for phase, each in self._report.phases.items()
                ),
                key=lambda pair: pair[0],
            )
            self._report.add(f"peak memory of {name}", peak, "MiB", at_most, f"in: {phase}", True)

    def _memory(self):
        return {name: memory_mebibytes(each) for name, each in self._cluster.processes.items()}


@contextlib.contextmanager
def watching(cluster, report):

    addresses = [f"{name}={address}" for name, address in cluster.addresses.items()]
    with Companion("prober", cluster.config, *addresses) as prober:
        yield Watch(cluster, report, prober)

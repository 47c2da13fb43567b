"""Takes the systems in turn, round after round, so that a drift of the host affects all alike."""

import dataclasses
import itertools
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmark.workloads import STEPS
from tests.chaos.isolation import INTERRUPTED, UNSHARE, run_isolated


def missing_requirement():
    if os.geteuid() != 0:
        return "each system runs in namespaces of its own: run this as root"
    for program, package in (("ip", "iproute2"), ("unshare", "util-linux")):
        if not shutil.which(program):
            return f"the benchmark needs `{program}`: install {package}"
    tried = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True, check=False)
    if tried.returncode:
        return f"the benchmark needs a host that lets root make namespaces ({tried.stderr.strip()})"
    return None


class Run:
    """`results` is what the JSON file holds, and is whole after every step."""

    def __init__(self, systems, workloads, rounds, sizes):
        self.systems, self.workloads, self.rounds, self.sizes = [], workloads, rounds, sizes
        self._unstartable = set()
        self.results = {
            "host": {"cores": len(os.sched_getaffinity(0)), "python": platform.python_version()},
            "sizes": {"rounds": rounds, **dataclasses.asdict(sizes)},
            "systems": {},
            "skipped": {},
            "failures": [],
            "series": [],
        }
        for system in systems:
            if reason := system.missing():
                self.results["skipped"][system.name] = reason
            else:
                self.systems.append(system)

    def measure(self):
        clusters = dict.fromkeys(step.cluster for step in STEPS.values())
        for number, cluster in itertools.product(range(self.rounds), clusters):
            for system, settings in itertools.product(self.systems, ("defaults", "tuned")):
                if number and system.is_slow and (cluster, settings) == ("worker", "defaults"):
                    continue  # These are by far the slowest turns, and tuning only speeds them up.
                offered = system.workloads if settings == "defaults" else system.tuned_workloads
                sizes = self._sizes_for(system, number)
                steps = [
                    name
                    for name, step in STEPS.items()
                    if step.cluster == cluster
                    and step.workload in offered
                    and step.workload.partition("-")[0] in self.workloads
                    and (step.workload != "W4" or sizes.failovers)
                ]
                while steps and (system, settings, cluster) not in self._unstartable:
                    steps = self._try(system, settings, steps, sizes, number)

    def _sizes_for(self, system, number):
        share = len(range(number, self.sizes.failovers, self.rounds))
        failovers = share if system.fails_over_in_full else min(share, 1)
        return dataclasses.replace(self.sizes, failovers=failovers)

    def _try(self, system, settings, steps, sizes, number):
        """Run steps on a new cluster, and return those that it did not reach."""
        directory, began = Path(tempfile.mkdtemp(prefix="xce-bench-")), time.monotonic()
        directory.chmod(0o755)
        options = {"system": system.name, "settings": settings, "steps": steps}
        options |= {"directory": str(directory), "sizes": dataclasses.asdict(sizes)}
        limit_seconds = 300 + 30 * (sizes.failovers + sizes.seconds + sizes.cap_seconds)
        code = run_isolated("tests.benchmark.trial", options, limit_seconds + sizes.idle_seconds)
        if code == INTERRUPTED:
            shutil.rmtree(directory, ignore_errors=True)
            raise KeyboardInterrupt
        path = directory / "records.jsonl"
        records = list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
        if code and len(records) < len(steps):
            records.append({"step": steps[len(records)], "failure": f"exit code {code}"})
        if records[0]["step"] == "start":  # Trying again would cost another wait each time.
            self._unstartable.add((system, settings, STEPS[steps[0]].cluster))
        for record in records:
            self._keep(system, settings, record, directory)
        if not any("failure" in record for record in records):
            shutil.rmtree(directory, ignore_errors=True)
        done = ", ".join(each["step"] + " FAILED" * ("failure" in each) for each in records)
        label = f"Round {number + 1} of {self.rounds}: {system.name}, {settings}"
        print(f"{label}: {done} ({time.monotonic() - began:.0f} s)", file=sys.stderr)
        return steps[len(records) :]

    def _keep(self, system, settings, record, directory):
        who = {"system": system.name, "settings": settings}
        if "failure" in record:
            self.results["failures"].append(who | record | {"directory": str(directory)})
            return
        facts = {fact: getattr(system, fact) for fact in ("acknowledged", "client", "tuning")}
        self.results["systems"][system.name] = {"version": record["version"], **facts}
        for measure, samples in record["samples"].items():
            key = who | {"measure": measure}
            known = (each for each in self.results["series"] if key.items() <= each.items())
            if not (series := next(known, None)):
                self.results["series"].append(series := key | {"samples": [], "is_capped": False})
            series["samples"] += samples
            series["is_capped"] |= record["is_capped"]

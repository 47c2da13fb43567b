"""The measures, the targets, and what a run's samples say about them."""

import operator
import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    workload: str
    title: str
    unit: str

    @property
    def is_rate(self):
        return self.unit.endswith("/s")


MEASURES = {
    "submits-1": Measure("W1", "Submits, 1 in flight", "jobs/s"),
    "submits-64": Measure("W1", "Submits, 64 in flight", "jobs/s"),
    "submits-many": Measure("W1", "Different jobs in one call", "jobs/s"),
    "jobs-separate": Measure("W2", "Separate jobs run", "jobs/s"),
    "jobs-array": Measure("W2", "One array run", "jobs/s"),
    "start": Measure("W3", "From submit to start", "ms"),
    "gap-killed": Measure("W4", "Gap when the primary is killed", "ms"),
    "gap-frozen": Measure("W4", "Gap when the primary freezes", "ms"),
    "command": Measure("W5", "One submit from the shell", "ms"),
    "idle-memory": Measure("W5", "An idle server's memory", "MiB"),
    "idle-cpu": Measure("W5", "An idle server's CPU", "% of a core"),
}
RELATIONS = {
    "at least": operator.ge,
    "over": operator.gt,
    "at most": operator.le,
    "under": operator.lt,
}


@dataclass(frozen=True)
class Target:
    """XCE's median against a bound, which with a peer is a multiple of that peer's median."""

    measure: str
    relation: str
    bound: float
    peer: str | None = None
    peer_measure: str | None = None

    def __str__(self):
        if not self.peer:
            return f"{self.relation} {self.bound:,} {MEASURES[self.measure].unit}"
        if self.bound == 1:
            return f"{self.relation} {self.peer}"
        factor = f"1/{1 / self.bound:.0f} of" if self.bound <= 0.5 else f"{self.bound} x"
        where = " at 64 in flight" if self.peer_measure else ""
        return f"{self.relation} {factor} {self.peer}{where}"


TARGETS = (
    Target("submits-1", "at least", 4, "Nomad"),
    Target("submits-1", "at least", 1 / 2, "etcd"),
    Target("submits-64", "at least", 8, "Nomad"),
    Target("submits-64", "at least", 0.6, "etcd"),
    Target("submits-many", "at least", 2, "etcd", "submits-64"),
    Target("jobs-separate", "over", 1, "HyperQueue"),
    Target("jobs-separate", "at least", 5, "Slurm"),
    Target("jobs-array", "over", 1, "HyperQueue"),
    Target("jobs-array", "at least", 5, "Slurm"),
    Target("start", "at most", 1 / 20, "Nomad"),
    Target("start", "at most", 1.5, "HyperQueue"),
    Target("gap-killed", "under", 100),
    Target("gap-killed", "at most", 1 / 15, "etcd"),
    Target("gap-frozen", "under", 1000),
    Target("gap-frozen", "at most", 1 / 2, "etcd"),
    Target("command", "at most", 2, "Nomad"),
    Target("idle-memory", "under", 1, "Nomad"),
    Target("idle-cpu", "under", 1),
)


def median(series):
    return statistics.median(series["samples"])


def best(results, measure, system):
    """The series of the system's better settings, or None."""
    choose = max if MEASURES[measure].is_rate else min
    key = {"measure": measure, "system": system}
    found = (each for each in results["series"] if key.items() <= each.items())
    return choose(found, key=median, default=None)


def judge(results, target):
    """XCE's figure, or its ratio to the peer's, and the verdict."""
    ours = best(results, target.measure, "XCE")
    theirs = best(results, target.peer_measure or target.measure, target.peer)
    value, verdict = None, "not measured"
    if ours and (theirs or not target.peer):
        value = median(ours) / (median(theirs) if theirs else 1)
        verdict = "met" if RELATIONS[target.relation](value, target.bound) else "missed"
    return {"measure": target.measure, "target": str(target), "value": value, "verdict": verdict}


def figure(value):
    """Three digits, or the whole number."""
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"

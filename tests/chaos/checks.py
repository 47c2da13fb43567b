"""The promises that status samples, logs, digests and clients' histories can break."""

import re
from bisect import bisect_left
from collections import Counter

from tests.simulator.linearizability import UNKNOWN, is_linearizable

EVENTS = {
    "repairs from peers": "repairing from",
    "falls back to an earlier snapshot": "An earlier snapshot and the log hold all of it",
    "snapshots installed": "installed a snapshot",
    "full disks noticed": "this controller will go on by itself",
}
_PRIMARY = re.compile(r"the primary is (\S+), in term (\d+)")


class Violation(Exception):
    """A broken promise."""


def require(condition, message):
    if not condition:
        raise Violation(message)


class Testimony:
    """What the daemons have said of themselves."""

    def __init__(self):
        self.primaries = {}  # By term: a name, and who said so.
        self.events = Counter(dict.fromkeys(EVENTS, 0))

    def on_status(self, controllers):
        for each in controllers:
            if each.role == "primary":
                self._on_claim(each.term, each.name, "its status")

    def on_log_line(self, name, line):
        require("Traceback" not in line, f"there is a traceback in the log of {name}")
        if match := _PRIMARY.search(line):
            self._on_claim(int(match[2]), match[1], f"the log of {name}")
        self.events.update(event for event, words in EVENTS.items() if words in line)

    def _on_claim(self, term, name, source):
        first, first_source = self.primaries.setdefault(term, (name, source))
        require(
            first == name,
            f"two primaries in term {term}: {first} by {first_source}, and {name} by {source}",
        )


def check_exits(codes):
    for name, code in codes.items():
        raise Violation(f"{name} exited by itself, with code {code}")


def digests_agree(verification, names):
    """False while a controller has given none. Two that differ are a violation."""
    digests = {each.name: each.digest for each in verification.controllers if each.digest}
    require(
        len(set(digests.values())) <= 1, f"the digests differ at LSN {verification.lsn}: {digests}"
    )
    return verification.ok and digests.keys() == set(names)


def check_history(name, calls, initial, step):
    if is_linearizable(calls, initial, step):
        return

    def is_broken_by(call):
        so_far = [
            each if each.ended <= call.ended else each._replace(ended=float("inf"), result=UNKNOWN)
            for each in calls
            if each.began <= call.ended
        ]
        return not is_linearizable(so_far, initial, step)

    by_end = sorted(calls, key=lambda call: call.ended)
    culprit = by_end[bisect_left(by_end, True, key=is_broken_by)]
    raise Violation(f"the history of {name} is not linearizable: no order explains {culprit}")

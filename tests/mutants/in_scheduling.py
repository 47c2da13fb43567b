"""Bugs in what may start, and in the reasons given. The simulated site must notice each."""

from tests.mutants.mutant import Mutant

SITE = "simulator/scheduling/test_busy_site.py"
MUTANTS = [
    Mutant(name, f"xce/{path}", text, replacement, SITE)
    for name, path, text, replacement in [
        (
            "limit-counts-nothing",
            "state/quotas.py",
            "self.used.get(bucket, 0) + sign * amount",
            "0",
        ),
        (
            "licence-for-each-host",
            "state/site.py",
            "int(instance.value.number)}",
            "3 * int(instance.value.number)}",
        ),
        (
            "gpu-given-twice",
            "state/placing.py",
            "for host in hosts for each in host.gpus]",
            "for host in hosts for each in ()]",
        ),
        (
            "dependency-ignored",
            "state/verdicts.py",
            "holds = state is JobState.SUCCEEDED",
            "holds = True",
        ),
        (
            "dispatch-window-ignored",
            "policy/obstacles.py",
            ', ("dispatch", queue.dispatch_window)',
            ",",
        ),
        (
            "freed-room-goes-unnoticed",
            "controller/core/scheduler.py",
            "        self._has_news = True\n        queues",
            "        queues",
        ),
        (
            "last-cpu-never-used",
            "policy/seating.py",
            "if free < amount * least:",
            "if free <= amount * least:",
        ),
        (
            "untrue-reason",
            "policy/diagnosis.py",
            "if obstacle := gatekeeper.passing(wants, host):\n        return obstacle",
            "if obstacle := gatekeeper.passing(wants, host):\n"
            "        return obstacle._replace(cause=Cause.RESOURCES)",
        ),
    ]
]

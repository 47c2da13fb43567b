"""Bugs in what other schedulers hold."""

from tests.mutants.mutant import Mutant

RESERVATIONS, OFFERS = "lending/test_reservations.py", "lending/test_offers.py"
SESSIONS = "scenarios/test_sessions.py"
MUTANTS = [
    Mutant(name, f"xce/{path}", text, replacement, tests)
    for name, path, text, replacement, tests in [
        (
            "gang-starts-in-part",
            "state/placing.py",
            "+ 1 < job.tie.gang_size:",
            "+ 1 < 0:",
            "state/test_properties.py",
        ),
        (
            "reservation-is-freed-under-its-jobs",
            "state/lending/placeholders.py",
            "    return is_over\n",
            "    return False\n",
            RESERVATIONS,
        ),
        (
            "task-takes-more-than-was-offered",
            "state/lending/launching.py",
            "budget.unreserved.subtract(unreserved)",
            "pass",
            OFFERS,
        ),
        (
            "role-weight-is-ignored",
            "policy/dominance.py",
            " / self._lending.role(role).weight",
            "",
            OFFERS,
        ),
        (
            "idle-framework-keeps-going-first",
            "policy/allocation.py",
            " if not each.is_idle]",
            "]",
            OFFERS,
        ),
        (
            "displaced-instance-goes-on",
            "state/lending/access.py",
            "if named.instance != session.instance:",
            "if False:",
            OFFERS,
        ),
        (
            "lease-is-requeued-without-a-fence",
            "controller/core/lending/executors.py",
            "ExpireLeases(tuple(fenced), tuple(ended))",
            "ExpireLeases(tuple(fenced), (*fenced, *ended))",
            SESSIONS,
        ),
        (
            "new-primary-orders-hosts-that-it-has",
            "controller/core/lending/provisioning.py",
            "if askable and is_known else ()",
            "if askable else ()",
            SESSIONS,
        ),
        (
            "hosts-on-their-way-are-ordered-again",
            "policy/supply.py",
            "if template and host.phase in COMING:",
            "if False:",
            "lending/test_supply.py",
        ),
    ]
]

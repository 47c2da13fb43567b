"""Bugs in services and cron."""

from tests.mutants.mutant import Mutant

SIMULATOR = "simulator/services/test_under_faults.py"
MUTANTS = [
    Mutant(name, f"xce/{path}", text, replacement, tests)
    for name, path, text, replacement, tests in [
        (
            "minimum-counts-the-one-that-goes",
            "state/roster.py",
            "len(self.serving) - (number in self.serving)",
            "len(self.serving)",
            SIMULATOR,
        ),
        (
            "successor-starts-beside-its-old-job",
            "state/tending.py",
            "elif not instance.job_id:",
            "else:",
            SIMULATOR,
        ),
        (
            "group-is-too-large",
            "state/rollout.py",
            "max(0, settings.group_size - working)",
            "settings.group_size",
            SIMULATOR,
        ),
        (
            "results-of-an-outage-not-awaited",
            "controller/core/fleet.py",
            " and not session.results_owed",
            "",
            "scenarios/test_outages_of_services.py",
        ),
        (
            "tick-collides-with-an-ended-run",
            "policy/tending.py",
            "not all(map(is_heard, _workers_of_run(state, entry)))",
            "False",
            "scenarios/test_outages_of_services.py",
        ),
        (
            "tick-fires-for-each-primary",
            "state/cron.py",
            "(entry.revision, entry.handled_ms) == (tick.revision, tick.after_ms)",
            "entry.revision == tick.revision",
            "services/test_cron.py",
        ),
        (
            "repeated-hour-fires-again",
            "model/cron_schedule.py",
            "* 1000) > after_ms:",
            "* 1000):",
            "services/test_cron.py",
        ),
    ]
]

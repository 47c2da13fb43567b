"""Bugs in requests, attempts and the liveness of workers."""

from tests.mutants.mutant import Mutant

MUTANTS = [
    Mutant(
        "no-deduplication",
        "xce/state/apply.py",
        "if request is None:",
        "if True:",
        "scenarios/test_retries.py",
    ),
    Mutant(
        "snapshot-forgets-request-ids",
        "xce/state/image.py",
        "ResultRows(list(clients.results.values()))",
        "ResultRows([])",
        "scenarios/test_snapshots.py",
    ),
    Mutant(
        "forgotten-client-runs-again",
        "xce/state/clients.py",
        "request.began_lsn < self.horizon_lsn or ",
        "",
        "scenarios/test_retries.py",
    ),
    Mutant(
        "attempt-started-twice",
        "xce/worker/core/keeper.py",
        "if self._knows(start.attempt):",
        "if False:",
        "scenarios/test_attempts.py",
    ),
    Mutant(
        "spawn-before-journal-sync",
        "xce/worker/core/keeper.py",
        "self._record(Started(start.attempt, self._boot), now_ms)\n        return []",
        "self._record(Started(start.attempt, self._boot), now_ms)\n"
        "        return self._spawn(self._waiting.pop(start.attempt), now_ms)",
        "scenarios/test_attempts.py",
    ),
    Mutant(
        "signal-ignores-its-aim",
        "xce/worker/core/run.py",
        "if not reaches(signal, is_task=bool(self.attempt.task)):",
        "if False:",
        "processes/test_signals.py",
    ),
    Mutant(
        "superseded-result-accepted",
        "xce/state/orders.py",
        " and job.attempts[-1].number == attempt.number",
        "",
        "scenarios/test_attempts.py",
    ),
    Mutant(
        "ledger-not-checked",
        "xce/state/ledger.py",
        "if self._used.get(stock, 0) + growth[stock] > self._most(stock, measured):",
        "if False:",
        "state/test_jobs.py",
    ),
    Mutant(
        "plan-outlives-a-modify",
        "xce/state/placing.py",
        "placement.revision == job.revision",
        "True",
        "scenarios/test_scheduling.py",
    ),
    Mutant(
        "no-grace-after-failover",
        "xce/controller/core/scheduler.py",
        "fleet.liveness.on_elected(state, now)",
        "fleet.liveness.on_elected(state, 0)",
        "scenarios/test_liveness.py",
    ),
    Mutant(
        "expiry-ignores-a-later-join",
        "xce/state/tables.py",
        " and worker.incarnation == worker_id.incarnation",
        "",
        "scenarios/test_liveness.py",
    ),
    Mutant(
        "timers-before-sockets-after-stall",
        "xce/controller/core/controller.py",
        "if now < self._resume_ms:",
        "if False:",
        "scenarios/test_liveness.py",
    ),
    Mutant(
        "role-not-checked",
        "xce/controller/core/rights.py",
        "if identity.role in rule.roles:",
        "if True:",
        "scenarios/test_roles.py",
    ),
]

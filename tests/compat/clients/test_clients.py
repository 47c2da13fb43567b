"""As much as is light enough for every run. scripts/clients runs every tool and check."""

import sys

import pytest

from tests.compat.clients import checks
from tests.compat.clients.tools import PAIRS, row_start
from tests.compat.clients.trial import CHECKOUT, Trial


# A failover's check includes all of a workload's, and in LSF a cancelled job is a failed one too.
@pytest.mark.parametrize(
    ("front_end", "check"),
    [
        ("lsf", checks.failover),
        ("lsf", checks.cancel),
        ("slurm", checks.failover),
        ("slurm", checks.failure),
    ],
)
def test_psij(cluster, tmp_path, front_end, check):
    trial = Trial(cluster, sys.executable, "psij", front_end, tmp_path)
    try:
        check(trial)
    finally:
        trial.restore_cluster()


def test_the_documented_results_are_for_the_pinned_versions():
    lines = (CHECKOUT / "scripts" / "requirements-clients.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    page = (CHECKOUT / "docs" / "tools.md").read_text()
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in page.splitlines()]
    assert [pair for pair in PAIRS if row_start(*pair, pins.__getitem__) not in rows] == []

"""The tools that are light enough for every run. scripts/clients runs them all."""

import sys

import pytest

from tests.compat.clients import checks
from tests.compat.clients.trial import Trial


# A failover's check includes all of a workload's.
@pytest.mark.parametrize("check", [checks.failure, checks.cancel, checks.failover])
@pytest.mark.parametrize("front_end", ["lsf", "slurm"])
def test_psij(cluster, tmp_path, front_end, check):
    trial = Trial(cluster, sys.executable, "psij", front_end, tmp_path)
    try:
        check(trial)
    finally:
        trial.restore_cluster()

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulator.random_run import run


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_a_fixed_set_of_seeds_keeps_every_promise(first):
    checkers = [run(seed)[0].checker for seed in range(first, first + 10)]
    assert sum(len(checker.leaders) for checker in checkers) > 15, "too few failovers to mean much"
    assert sum(len(checker.starts) for checker in checkers) > 100


def test_a_seed_replays_exactly_in_another_process():
    traces = [
        subprocess.check_output(
            [sys.executable, "-m", "tests.simulator", "--replay", "2"],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            cwd=Path(__file__).parents[2],
            text=True,
        )
        for hash_seed in ("1", "2")
    ]
    assert traces[0] == traces[1]
    assert "the primary is c1, in term 2" in traces[0]

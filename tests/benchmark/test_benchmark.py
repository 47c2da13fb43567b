import subprocess
import sys
from pathlib import Path


def test_the_benchmark_runs_and_checks_its_own_results():
    command = [sys.executable, "-m", "tests.benchmark", "--tiny"]
    lines = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).splitlines()
    assert len(lines) == 6
    assert all(float(line[34:43]) > 0 for line in lines[1:])

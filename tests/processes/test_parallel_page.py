"""Runs the examples of the page on parallel jobs, with a real Open MPI across two workers."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.chaos.isolation import UNSHARE, missing_requirement
from tests.processes.sandbox import Sandbox
from xce.cli.launch import launch
from xce.client.task_results import Task

PAGE = (Path(__file__).parents[2] / "docs" / "parallel.md").read_text()


def test_examples_print_what_they_say(tmp_path):
    if not shutil.which("mpicc"):
        pytest.skip("the MPI example needs openmpi-bin and libopenmpi-dev")
    if problem := missing_requirement():
        pytest.skip(f"Open MPI is kept in a network namespace, and {problem}")
    steps = ["ip link set lo up", re.search(r"`(xce up .*?)`", PAGE)[1] + " >&2"]
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        if language == "c":
            (tmp_path / "ranks.c").write_text(text)
        else:
            steps.append(f"python <<'END'\n{text}END" if language == "python" else text)
    script = "\n".join(steps)
    with Sandbox(tmp_path) as sandbox:
        environment = sandbox.environment | dict(re.findall(r"`(OMPI_\w+)=(.*?)`", PAGE))
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        # The cluster ends with the namespaces' first process.
        done = sandbox.execute(*UNSHARE, "bash", "-euo", "pipefail", "-c", script, env=environment)
    expected = re.findall(r"(?m)^ *# (.*)", script)
    assert (done.returncode, done.stdout.splitlines()) == (0, expected), done.stderr
    assert "w2: the ranks add up to 6" in expected


def test_every_option_and_field_is_documented():
    names = [option.opts[0] for option in launch.params[1:]]
    for name in (*names, *Task.__struct_fields__):
        assert re.search(rf"`{name}[` ]", PAGE), name

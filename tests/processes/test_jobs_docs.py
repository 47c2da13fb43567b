"""Runs the examples of the pages on jobs and on Python. Their comments are the output."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import xce
from xce.cli.submit import submit
from xce.client.job_options import OPTIONS
from xce.client.results import Result

DOCS = Path(__file__).parents[2] / "docs"
JOBS, PYTHON = (DOCS / "jobs.md").read_text(), (DOCS / "python.md").read_text()


@pytest.mark.parametrize(
    ("page", "language", "interpreter"),
    [(JOBS, "sh", ["bash", "-euo", "pipefail"]), (PYTHON, "python", [sys.executable])],
    ids=["jobs", "python"],
)
def test_examples_print_what_they_say(cluster, tmp_path, page, language, interpreter):
    program = "".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL))
    environment = cluster.environment()
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    printed = subprocess.check_output(
        [*interpreter, "-c", program], env=environment, cwd=tmp_path, text=True
    )
    assert printed.splitlines() == re.findall(r"(?m)^ *# (.*)", program) != []


def test_every_option_method_and_field_is_documented():
    assert set(OPTIONS) <= {option.name for option in submit.params}
    for option in submit.params[1:]:
        assert f"`{option.opts[0]}" in JOBS
    results = Result.__subclasses__()
    fields = [name for result in results for name in result.__struct_fields__]
    methods = [name for name in vars(xce.Client) if not name.startswith("_")]
    for name in (*OPTIONS, *fields, *methods, *set(xce.__all__) - {"__version__"}):
        assert re.search(rf"`{name}[`(]", PYTHON), name

"""Runs the examples of docs/http.md, whose comments are the output, and checks its tables."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from xce.net import settings

PAGE = (Path(__file__).parents[2] / "docs" / "http.md").read_text()


@pytest.mark.skipif(not all(map(shutil.which, ("curl", "jq"))), reason="needs curl and jq")
def test_the_examples_print_what_they_say(admin, tmp_path):
    program = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    environment = {"PATH": os.environ["PATH"], "API": admin.url, "TOKEN": admin.token}
    printed = subprocess.check_output(
        ["bash", "-euo", "pipefail", "-c", program], env=environment, cwd=tmp_path, text=True
    )
    assert printed.splitlines() == re.findall(r"(?m)^# (.*)", program) != []


def test_every_route_parameter_and_key_is_documented(admin):
    paths = admin.get("/openapi.json")["paths"]
    served = {
        f"{method.upper()} " + re.sub(r"{(?:\w+_)?(\w+)}", lambda name: name[1].upper(), path)
        for path in paths.keys() - {"/openapi.json"}
        for method in paths[path]
    }
    assert set(re.findall(r"`([A-Z]+ /\S*)`", PAGE)) == served
    names = {
        parameter["name"]
        for path in paths.values()
        for operation in path.values()
        for parameter in operation.get("parameters", ())
        if parameter["in"] != "path"
    }
    assert {
        name for name in (*names, *settings._API_KEYS) if not re.search(f"`{name}[`=]", PAGE)
    } == set()

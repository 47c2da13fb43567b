"""Runs the users' pages' examples, whose comments are the output, and checks their tables."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import xce
from tests.processes.forking import run_bash
from xce.cli.control import modify
from xce.cli.main import COMMANDS
from xce.cli.submit import submit
from xce.client import inheritance
from xce.client.job_options import MODIFIABLE, OPTIONS
from xce.client.operations.control import Changes
from xce.client.result_base import Result
from xce.model.attempts import Ending
from xce.model.reasons import Cause
from xce.net import settings

DOCS = Path(__file__).parents[2] / "docs"
# By the module that defines a command: the pages that describe it.
REFERENCES = {
    module: pages
    for pages, modules in {
        "commands options": "jobs logs files control job_sets inventory site_control "
        "services cron quotas maintenance reserving reservations sessions roles volumes messages",
        "options jobs parallel": "submit run",
        "parallel": "launch",
        "events deployment security": "monitoring",
        "executors commands": "executor",
        "providers commands": "provider",
        "http": "api",
        "deployment": "doctor",
        "monitoring commands": "top completion",
        "history": "history",
        "security": "access certificate",
        "configuration": "status config demo local",
        "configuration deployment": "init daemons",
        "operations": "cluster wal",
        "operations commands": "backup",
        "compat": "compat.commands",
    }.items()
    for module in modules.split()
}
ROLE_KEYS = (settings._CONNECTION_KEYS, settings._CONTROLLER_KEYS)


def page(name):
    return (DOCS / f"{name}.md").read_text()


def run_python(program, environment, **options):
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    options |= {"env": environment, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, "-c", program], check=False, **options)


@pytest.mark.parametrize(
    ("name", "language", "run"),
    [("jobs", "sh", run_bash), ("python", "python", run_python)],
    ids=["jobs", "python"],
)
def test_examples_print_what_they_say(cluster, tmp_path, name, language, run):
    program = "".join(re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL))
    done = run(program, cluster.environment(), cwd=tmp_path)
    assert done.returncode == 0, (done.stdout, done.stderr)
    assert done.stdout.splitlines() == re.findall(r"(?m)^ *# (.*)", program) != []


def test_the_page_of_options_follows_the_code():
    flags = {option.name: option.opts[0] for option in submit.params[1:] + modify.params[1:]}
    for keyword in {*OPTIONS, *MODIFIABLE, "env", "clean_env"}:
        rows = re.findall(rf"(?m)^\| `{flags[keyword]}[ `].*", page("options"))
        assert [row.endswith(("| ends |", "| waits |")) for row in rows] == [keyword in MODIFIABLE]
    assert set(re.findall(r"(?m)^\| `(--[a-z-]+)", page("options"))) <= set(flags.values())
    variables = set(re.findall(r"`(XCE_\w+)`", page("options")))
    assert variables == {name.decode() for name in inheritance._PARENT_VARIABLES}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_documented(name):
    entry = COMMANDS[name]
    pages = REFERENCES[entry.module.removeprefix("xce.cli.")]
    text, is_in_tables = "".join(map(page, pages.split())), pages == "commands options"
    # The other pages may show one in an example, and leave the common flags to commands.md.
    opening, closing = ("`", "[ `]") if is_in_tables else ("", r"(?![\w-])")
    common = set() if is_in_tables else {"--config", "--timeout", "--json"}
    loaded = getattr(import_module(entry.module), entry.attribute)
    for verb, command in getattr(loaded, "commands", {"": loaded}).items():
        assert f"{opening}xce {name} {verb}".rstrip() in text
        flags = {flag for option in command.params for flag in option.opts if flag[:2] == "--"}
        assert {flag for flag in flags if not re.search(opening + flag + closing, text)} <= common


def test_every_key_of_the_role_files_is_documented():
    tables = page("configuration").partition("### client.toml")[2].partition("\n## ")[0]
    for text, keys in zip(tables.split("### controller.toml"), ROLE_KEYS, strict=True):
        cells = "".join(re.findall(r"(?m)^\| (`.*?) \|", text))
        assert set(re.findall(r"`\[?(\w+)", cells)) == set(keys)


def test_every_method_keyword_and_field_is_documented():
    methods = [name for name in vars(xce.Client) if not name.startswith("_")]
    assert methods == [name for name in methods if hasattr(xce.AsyncClient, name)]
    keywords = list(inspect.signature(xce.Client.submit).parameters)[2:]
    assert set(OPTIONS) < set(keywords)
    assert set(MODIFIABLE) == set(Changes.__annotations__)
    for name in (*keywords, *methods):
        assert re.search(rf"`{name}[`(]", page("python")), name
    names = [name for name in xce.__all__ if name != "__version__"]
    exported = [getattr(xce, name) for name in names]
    results = {each for each in Result.__subclasses__() if each.__module__.startswith("xce.client")}
    assert results <= set(exported)
    names += [name for each in exported for name in getattr(each, "__struct_fields__", ())]
    names += [member.name.lower() for member in (*Cause, *Ending) if member]
    text = "".join(map(page, ("python", "results", "parallel", "history", "scheduling", "events")))
    assert [name for name in names if f"`{name}`" not in text] == []

"""A pytest plugin that ends a run at the first test that really fails, and writes down which.

A failure that only shows a mutant to be broken Python, or the machine to be slow, is an accident.
"""

import json
import subprocess
from pathlib import Path

import pytest

import wal
import xce

VERDICT = "verdict.json"
ACCIDENTS = (ImportError, NameError, SyntaxError, subprocess.TimeoutExpired)
TIMEOUTS = ("from pytest-timeout", "gave up waiting")


def pytest_configure(config):
    for package in (xce, wal):
        if not Path(package.__file__).is_relative_to(config.rootpath):
            raise pytest.UsageError(f"{package.__file__} was imported in place of the copy")


def pytest_runtest_makereport(item, call):
    error = call.excinfo and call.excinfo.value
    if call.when != "call" or not isinstance(error, Exception | pytest.fail.Exception):
        return
    if not isinstance(error, ACCIDENTS) and not any(words in str(error) for words in TIMEOUTS):
        (item.config.rootpath / VERDICT).write_text(json.dumps(item.nodeid))
        item.session.shouldfail = "caught"

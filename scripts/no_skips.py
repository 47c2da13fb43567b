"""A pytest plugin. CI has all that the tests need, so there a skipped test is a failure."""

import os

import pytest


def pytest_sessionfinish(session: pytest.Session) -> None:
    if os.environ.get("CI") != "true" or hasattr(session.config, "workerinput"):
        return
    reporter = session.config.pluginmanager.getplugin("terminalreporter")
    if skipped := reporter.stats.get("skipped"):
        reporter.write_line(f"\n{len(skipped)} skipped, and CI=true allows no skips.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

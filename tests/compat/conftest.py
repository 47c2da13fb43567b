import contextlib

import pytest

from tests.compat.site import Site
from tests.processes.cluster import Cluster
from tests.processes.conftest import own_state_directory  # noqa: F401

SETTINGS = """
[host_groups]
second = ["w2"]

[queues.normal]
default = true

[queues.short]
priority = 50
description = "For quick checks"
max_time = "1h"

[limits.short]
queues = ["short"]
slots = 3
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Three controllers, and the workers `w1` and `w2` with 4 CPUs and 4 GiB each."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        running.start(workers=2, settings=SETTINGS)
        running.xce("compat", "install", running.directory / "compat")
        yield running


@pytest.fixture
def site(cluster, tmp_path):
    """Runs the commands in the test's own directory, and ends the jobs that it leaves."""
    found = Site(cluster, tmp_path)
    yield found
    with found.client as client:
        client.kill(all=True, signal="KILL")
        client.wait_all(client.jobs())

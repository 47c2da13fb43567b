import contextlib

import pytest

from tests.processes.cluster import Cluster
from xce import JobExecutor


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """One for all of these tests, so each starts again whatever it kills."""
    directory = tmp_path_factory.mktemp("cluster")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(directory / "state"))
        with contextlib.closing(Cluster(directory)) as running:
            yield running.start()


@pytest.fixture
def client(cluster):
    return cluster.client()


@pytest.fixture
def executor(client, tmp_path):
    executor = JobExecutor(client, cpus=0.5, cwd=tmp_path)
    yield executor
    executor._dispatcher.abort()  # A test that fails may leave jobs that never end.

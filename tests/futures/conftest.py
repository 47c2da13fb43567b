import pytest

from tests.processes.conftest import cluster, own_state_directory
from xce import JobExecutor

__all__ = ["cluster", "own_state_directory"]


@pytest.fixture
def client(cluster):
    return cluster.client()


@pytest.fixture
def executor(client, tmp_path):
    executor = JobExecutor(client, cpus=0.5, cwd=tmp_path)
    yield executor
    executor._dispatcher.abort()  # A test that fails may leave jobs that never end.

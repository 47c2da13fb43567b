import os

import pytest

from tests.worker.rig import Rig


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="session")
def shared_rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("worker")) as rig:
        # Nothing of how the agent was started may reach a job.
        leaked = os.open(os.devnull, os.O_RDONLY)
        rig.start_agent(
            prefix=("/bin/sh", "-c", 'trap "" HUP QUIT USR1; exec "$@"', "-"),
            pass_fds=[leaked],
            env={**os.environ, "AGENT_SECRET": "1"},
        )
        os.close(leaked)
        yield rig


@pytest.fixture
def worker(shared_rig, tmp_path):
    """A running worker, whose jobs start in `tmp_path`."""
    shared_rig.root = tmp_path
    return shared_rig

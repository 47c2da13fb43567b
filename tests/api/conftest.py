import contextlib

import pytest

from tests.api.caller import Caller
from tests.processes.cluster import Cluster
from tests.processes.conftest import new_cluster, own_state_directory  # noqa: F401


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One controller, the worker `w1` and an API server, shared by a module's tests."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("site"), controllers=1)) as cluster:
        cluster.start_api(wait=False)
        cluster.start()
        cluster.wait_for_api("api")
        yield cluster


@pytest.fixture(scope="module")
def admin(site):
    return Caller(f"http://{site.apis['api']}", site.token)

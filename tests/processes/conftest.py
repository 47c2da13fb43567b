import contextlib
import itertools

import pytest

from tests.processes.cluster import Cluster


@pytest.fixture(scope="module", autouse=True)
def own_state_directory(tmp_path_factory):
    """Clients note the controllers that they learn of, and must not do so in the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def new_cluster(tmp_path):
    """Make a cluster's files, for a test that harms it. Call `start` on the result."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def make(controllers=3):
            cluster = Cluster(tmp_path / f"cluster{next(numbers)}", controllers)
            return stack.enter_context(contextlib.closing(cluster))

        yield make


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Three controllers, and the worker `w1` with 4 CPUs and 4 GiB, shared by a module's tests."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        yield running.start()

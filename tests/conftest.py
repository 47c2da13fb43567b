import gc
import signal

import pytest

from tests.processes import forking


def pytest_configure():
    gc.set_threshold(50_000)  # Collection and tests make many objects, and little cyclic garbage.


def pytest_collection_finish():
    gc.freeze()  # Or each of the simulator's many collections would visit every test and module.


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def forked_commands():
    with forking.allowed():
        yield


@pytest.fixture(scope="session", autouse=True)
def own_run_directory(tmp_path_factory):
    """Workers vouch for local users there, and must not do so on the real host."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XCE_RUN_DIR", str(tmp_path_factory.mktemp("run")))
        yield

import pytest

from tests.processes import forking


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

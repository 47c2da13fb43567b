import pytest

from tests.processes import forking


@pytest.fixture(scope="session", autouse=True)
def forked_commands():
    with forking.allowed():
        yield

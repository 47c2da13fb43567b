import pytest

from tests.processes import forking
from xce.state import job_pages

job_pages.UNPACKED_ROWS = 5  # Or few tests would be large enough to pack a row.


@pytest.fixture(scope="session", autouse=True)
def forked_commands():
    with forking.allowed():
        yield

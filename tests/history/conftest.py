import pytest

from tests.history.records import Store
from tests.processes.conftest import new_cluster, own_state_directory

__all__ = ["new_cluster", "own_state_directory"]


@pytest.fixture
def new_store(tmp_path):
    stores = []

    def make(name="one", **options):
        stores.append(Store(tmp_path / name, **options))
        return stores[-1]

    yield make
    for each in stores:
        each.history.close()


@pytest.fixture
def store(new_store):
    return new_store()

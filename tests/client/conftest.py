import pytest

from tests.client.awaited import Awaited
from tests.client.stand_in import StandIn
from xce import Client


@pytest.fixture
def server(tmp_path):
    stand_in = StandIn(tmp_path / "cluster")
    yield stand_in
    stand_in.close()


@pytest.fixture
def client(server):
    with Client(server.config) as client:
        yield client


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    """Makes clients of either kind, behind the blocking one's interface."""
    made = []

    def make(config, **options):
        made.append((Client if request.param == "blocking" else Awaited)(config, **options))
        return made[-1]

    yield make
    for client in made:
        client.close()

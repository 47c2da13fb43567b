"""Makes, uses and revokes tokens while the faults go on."""

from tests.simulator.admin import PATIENCE_MS
from xce.model.access_messages import CreateToken, RevokeToken
from xce.model.errors import Refused, Status
from xce.model.identity import Role
from xce.model.messages import ListQueues, QueueList
from xce.model.tokens import hash_token


def lend_a_token(cluster, then):
    """Once its creation is acknowledged it works, and once its revocation is, it never does."""
    secret = f"lent at {cluster.world.steps}"
    admin, holder = (cluster.new_client(PATIENCE_MS, each) for each in ("admin", secret))

    def created(answer):
        holder.begin(ListQueues(), lambda queues: used(answer.token.id, queues))

    def used(token_id, queues):
        if isinstance(queues, Refused):
            raise AssertionError(f"a valid token was refused: {queues}")
        assert isinstance(queues, QueueList)
        admin.begin(RevokeToken(token_id), lambda _: holder.begin(ListQueues(), refused))

    def refused(answer):
        assert getattr(answer, "status", None) is Status.UNAUTHENTICATED, "a revoked token works"
        then()

    admin.begin(CreateToken(hash_token(secret), "borrower", Role.USER, 10**11), created)

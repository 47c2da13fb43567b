"""Drawing tokens."""

import os

from xce.model.identity import Role
from xce.model.tokens import hash_token

# A prefix proves nothing. It lets a program say at once that it was given another role's file.
WORKER_PREFIX = "xce-worker-"
CLIENT_PREFIX = "xce-client-"
HOST_PREFIX = "xce-host-"
API_PREFIX = "xce-api-"
_PREFIXES = {Role.WORKER: WORKER_PREFIX, Role.HOST: HOST_PREFIX, Role.API: API_PREFIX}


def new_token(role: Role) -> str:
    return _PREFIXES.get(role, CLIENT_PREFIX) + os.urandom(32).hex()


def digest_of(token: str) -> str:
    """What the controllers know it by."""
    if not token.startswith(HOST_PREFIX):
        return hash_token(token)
    from xce.model.tickets import Signer  # It loads `cryptography`, which is slow.

    return Signer(token).digest

"""Bearer tokens. Controllers keep only their hashes."""

import hashlib
import os
from collections.abc import Mapping

from xce.model.identity import Identity, Role

# A prefix proves nothing. It lets a program say at once that it was given another role's file.
WORKER_PREFIX = "xce-worker-"
CLIENT_PREFIX = "xce-client-"


def new_token(role: Role) -> str:
    return (WORKER_PREFIX if role is Role.WORKER else CLIENT_PREFIX) + os.urandom(32).hex()


def hash_token(token: str) -> str:
    """A plain hash is enough for 256 random bits: there is no dictionary to try."""
    return hashlib.sha256(token.encode("utf-8", "surrogatepass")).hexdigest()


def authenticate(tokens: Mapping[str, Identity], token: str) -> Identity | None:
    """Look a token up by its hash, so that the time taken tells nothing about any token."""
    return tokens.get(hash_token(token))

"""A host's signed word that a user is logged in there.

The host signs it unaided, so it needs no primary and leaves nothing in the log. The controllers
hold only the public key, so nothing that they store can make one.
"""

from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from xce.model.tokens import check_user, hash_token

PREFIX = "xce-ticket-"
LIFETIME_MS = 10 * 60_000
EARLY_MS = 5 * 60_000  # How far the host's clock may be ahead.


class Ticket(NamedTuple):
    key: str  # The digest of the host's token.
    issued_ms: int
    user: str


class Signer:
    def __init__(self, host_token: str) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(hash_token(host_token)))
        self.digest = self._key.public_key().public_bytes_raw().hex()

    def sign(self, user: str, now_ms: int) -> str:
        text = f"{PREFIX}{self.digest}.{now_ms}.{user.encode().hex()}"
        return f"{text}.{self._key.sign(text.encode()).hex()}"


def read_ticket(ticket: str) -> Ticket | None:
    """None unless the key that it names has signed it. Whose key that is remains to be seen."""
    text, _, signature = ticket.rpartition(".")
    try:
        key, issued, user = text.removeprefix(PREFIX).split(".")
        public = Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))
        public.verify(bytes.fromhex(signature), text.encode())
        found = Ticket(key, int(issued[:15]), bytes.fromhex(user).decode())
        check_user(found.user)
    except (ValueError, InvalidSignature):
        return None
    return found

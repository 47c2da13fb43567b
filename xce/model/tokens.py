"""What the cluster knows of a token. The secret itself stays with whoever made it."""

import hashlib
import re
from fnmatch import fnmatchcase

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.identity import Role
from xce.model.record import Record
from xce.model.text import quoted

ID_CHARACTERS = 12
DAEMON_ROLES = (Role.WORKER, Role.HOST, Role.API)
_DIGEST = re.compile(r"[0-9a-f]{64}")
_GLOB = re.compile(r"[^\s*]*(\*[^\s*]*){0,4}")


class Token(Record):
    # The secret's SHA-256. A host token is a signing key, and this is its public half.
    digest: str
    user: str  # For a worker's or a host's token, only a label.
    role: Role
    only: str = ""  # A glob: the names that a worker may take, or whom a host may vouch for.
    created_ms: int = 0  # Zero for one of controller.toml.
    created_by: str = ""
    expires_ms: int = 0  # Zero means never.
    revoked_ms: int = 0
    revoked_by: str = ""

    @property
    def id(self) -> str:
        return self.digest[:ID_CHARACTERS]

    def is_valid(self, now_ms: int) -> bool:
        return not self.revoked_ms and not 0 < self.expires_ms <= now_ms

    def covers(self, name: str) -> bool:
        return not self.only or fnmatchcase(name, self.only)


def hash_token(token: str) -> str:
    """A plain hash is enough for 256 random bits: there is no dictionary to try."""
    return hashlib.sha256(token.encode("utf-8", "surrogatepass")).hexdigest()


def check_user(name: str) -> None:
    if not 0 < len(name) <= limits.HOST_NAME_CHARACTERS or not name.isprintable():
        raise InvalidInput(
            f"{quoted(name)} can't be a user's name: use the name that they log in with, "
            f"of 1 to {limits.HOST_NAME_CHARACTERS} printable characters"
        )


def check_token(token: Token, ttl_ms: int) -> None:
    check_user(token.user)
    if not _DIGEST.fullmatch(token.digest):
        raise InvalidInput("a token's digest is 64 hexadecimal digits, in lower case")
    if not 0 < ttl_ms <= limits.DURATION_MS:
        raise InvalidInput("a token lasts from 1ms to 3660d: give another --ttl")
    if token.only and token.role not in (Role.WORKER, Role.HOST):
        raise InvalidInput("--only is for a worker's or a host's token: leave it out")
    is_short = len(token.only) <= limits.HOST_NAME_CHARACTERS
    if not (is_short and token.only.isprintable() and _GLOB.fullmatch(token.only)):
        raise InvalidInput("--only takes one glob with at most four `*`, such as 'rack1-*'")

"""Who is asking."""

from enum import IntEnum

from xce.model.record import Record


class Role(IntEnum):
    USER = 0
    OPERATOR = 1
    ADMIN = 2
    WORKER = 3
    HOST = 4  # Vouches for the users who are logged in on a host, and does nothing itself.
    API = 5  # `xce api`'s own, for its health probes. It serves each caller with their token.


class Identity(Record):
    """What a token proves. It never comes from a field of the request."""

    user: str
    role: Role
    token: str = ""  # Its id.


class RequestId(Record):
    """Names one write, so that sending it again is harmless."""

    client: int  # Random, 64 bits, not zero.
    sequence: int  # From 1.
    # An LSN that some controller had applied before this client's first write. It tells a new
    # client from one that the cluster has forgotten.
    began_lsn: int
    # The lowest sequence whose answer the client still waits for. Results below it are dropped.
    oldest_open: int

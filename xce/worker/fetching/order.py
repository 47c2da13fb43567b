"""What the keeper tells a fetcher, in the file that is its standard input.

A fetcher that fails replaces the content of that file with the cause, and exits with `FAILED`.
"""

from xce.model.launch import Fetch, FetchLimits
from xce.worker.accounts import Account
from xce.worker.core.keeper_messages import Message

FAILED = 3


class FetchOrder(Message):
    fetch: Fetch
    limits: FetchLimits
    user: str  # As the cluster knows them. A worker that is not root has one account for all.
    account: Account
    directory: bytes
    umask: int
    temporary: bytes
    cache: bytes
    variables: dict[bytes, bytes]  # Those of the job's that name its proxies and authorities.


class CannotFetch(Exception):
    """Its text is the cause, without the URL."""

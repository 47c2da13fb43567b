"""What the clients return about the controllers and the configuration."""

from xce.client.result_base import Result


class ClusterConfig(Result):
    """The `cluster.toml` in force."""

    version: int
    checksum: str
    text: str


class AppliedConfig(Result):
    version: int
    checksum: str
    changed: bool


class Controller(Result):
    """If it is not reachable, `error` says why and what only it could tell is None."""

    name: str | None
    address: str
    reachable: bool
    role: str | None = None
    term: int | None = None
    committed_lsn: int | None = None
    applied_lsn: int | None = None
    fenced: bool | None = None
    config_version: int | None = None
    config_checksum: str | None = None
    clock_skew_ms: int | None = None  # How far its clock is ahead of this host's.
    fenced_reason: str | None = None
    snapshot_lsn: int | None = None
    release: str | None = None
    state_version: int | None = None  # In force in the cluster, as far as it has applied.
    slow_syncs: int | None = None
    longest_stall_ms: int | None = None
    error: str | None = None


class ClusterStatus(Result):
    cluster: str | None
    primary: str | None
    # 0: all vote and follow one primary. 1: there is a primary, but not all do. 2: there is none.
    health: int
    controllers: tuple[Controller, ...]
    warnings: tuple[str, ...] = ()  # Of certificates and tokens that will soon expire.

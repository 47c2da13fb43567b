"""The settings of `cluster.toml`, with their defaults."""

from xce.model.launch import FetchLimits, Launcher
from xce.model.limits import CLIENT_IDLE_MS, MIB
from xce.model.record import Record
from xce.model.site import (
    CheckpointMethod,
    FairShare,
    Group,
    HostRule,
    Limit,
    Queue,
    Resource,
    Weight,
)


class WorkerSettings(Record):
    heartbeat_interval_ms: int = 2000
    inactive_heartbeat_count: int = 5
    launch_failure_count: int = 3  # Host faults in a row that close a host. Zero means never.
    limit_cpus: bool = True
    max_processes: int = 8192  # For each task. Threads count too, under a cgroup.
    max_output_bytes: int = 1024 * MIB  # Of each stream that goes to the spool.
    spool_reserve_bytes: int = 64 * MIB  # With less free space, a host takes no jobs.

    @property
    def silence_ms(self) -> int:
        """How long a worker may be silent before it is unavailable."""
        return self.heartbeat_interval_ms * self.inactive_heartbeat_count


class PersistSettings(Record):
    wal_sync_ms: int = 10
    sync_timeout_ms: int = 50
    snapshot_interval_ms: int = 60_000
    snapshot_wal_bytes: int = 64 * MIB
    snapshots_kept: int = 2
    finished_retain_ms: int = 3_600_000
    worker_retain_ms: int = 24 * 3_600_000
    transient_job_timeout_ms: int = 300_000
    history_retain_ms: int = 3650 * 24 * 3_600_000
    client_retain_ms: int = CLIENT_IDLE_MS


class UserSettings(Record):
    max_pending: int = 2_000_000
    max_stored_bytes: int = 4096 * MIB
    max_connections: int = 2000  # To each controller.
    requests_per_second: int = 5000


class SessionSettings(Record):
    offer_timeout_ms: int = 10_000
    max_failover_ms: int = 7 * 24 * 3_600_000
    scheduler_timeout_ms: int = 10_000  # For a scheduler that names no failover timeout.
    calls_per_second: int = 500  # Of each user's sessions together, heartbeats apart.
    rates: tuple[Weight, ...] = ()  # In its place, by user or group. The first match holds.


class Settings(Record):
    workers: WorkerSettings = WorkerSettings()
    persist: PersistSettings = PersistSettings()
    queues: tuple[Queue, ...] = (Queue("normal", default=True),)  # Exactly one is the default.
    user_groups: tuple[Group, ...] = ()
    host_groups: tuple[Group, ...] = ()
    hosts: tuple[HostRule, ...] = ()
    resources: tuple[Resource, ...] = ()
    limits: tuple[Limit, ...] = ()
    fair_share: FairShare = FairShare()
    checkpoint_methods: tuple[CheckpointMethod, ...] = ()  # `signal` exists without being listed.
    each_user: UserSettings = UserSettings()
    fetch: FetchLimits = FetchLimits()
    launchers: tuple[Launcher, ...] = ()  # `apptainer` and `podman` exist without being listed.
    sessions: SessionSettings = SessionSettings()

    @property
    def lease_ms(self) -> int:
        """How long a worker may be silent before its attempts are given up."""
        return self.workers.silence_ms + self.persist.transient_job_timeout_ms


class Config(Record):
    """A configuration as the cluster holds it."""

    version: int
    checksum: str  # SHA-256 of the UTF-8 text, in hexadecimal.
    text: str
    settings: Settings
    earlier_lease_until_ms: int = 0  # Until then, a worker may hold a longer lease than today's.

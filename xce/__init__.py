"""XCE, a workload manager on Raft-replicated controllers.

The names below are the whole public interface. Every module inside the package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from xce.model.version import RELEASE as __version__

if TYPE_CHECKING:
    from xce.client.access_results import Change, NewToken, Token
    from xce.client.admin_results import Backup, ControllerDigest, Restore, Snapshot, Verification
    from xce.client.asynchronous import AsyncClient
    from xce.client.blocking import Client
    from xce.client.cluster_results import AppliedConfig, ClusterConfig, ClusterStatus, Controller
    from xce.client.cron_results import CronChange, CronEntry, CronRun
    from xce.client.errors import CheckpointFailed, EventsMissed, JobFailed, WaitTimeout
    from xce.client.futures.executor import JobExecutor
    from xce.client.futures.future import JobFuture
    from xce.client.history_results import History, UsageReport, UsageRow
    from xce.client.lease_results import Lease, Renewal
    from xce.client.monitor_results import Caller, ClusterEvent, Sample
    from xce.client.offer_results import Loan, Role, StepResult
    from xce.client.provider_results import ProvidedHost, Provider
    from xce.client.quota_results import Owner, Quota, TierUse
    from xce.client.reservation_results import Reservation, ReservedResource
    from xce.client.results import (
        Allocation,
        Attempt,
        Checkpoint,
        Event,
        Fetch,
        File,
        Job,
        Usage,
        Volume,
    )
    from xce.client.service_results import Instance, KeyChange, Service, ServiceChange, ServiceDiff
    from xce.client.session_results import Amounts, Notice, Session
    from xce.client.set_results import JobSet, SetSummary
    from xce.client.site_results import (
        Explanation,
        HostReason,
        InverseOffer,
        Limit,
        Load,
        Maintenance,
        Queue,
        Resource,
        Share,
        Worker,
    )
    from xce.client.task_results import Task
    from xce.client.update_results import Update, UpdateEvent, UpdateSettings, UpdateStep
    from xce.model.errors import InvalidInput, NoPrimary, Refused, Status, XceError

__all__ = [
    "Allocation",
    "Amounts",
    "AppliedConfig",
    "AsyncClient",
    "Attempt",
    "Backup",
    "Caller",
    "Change",
    "Checkpoint",
    "CheckpointFailed",
    "Client",
    "ClusterConfig",
    "ClusterEvent",
    "ClusterStatus",
    "Controller",
    "ControllerDigest",
    "CronChange",
    "CronEntry",
    "CronRun",
    "Event",
    "EventsMissed",
    "Explanation",
    "Fetch",
    "File",
    "History",
    "HostReason",
    "Instance",
    "InvalidInput",
    "InverseOffer",
    "Job",
    "JobExecutor",
    "JobFailed",
    "JobFuture",
    "JobSet",
    "KeyChange",
    "Lease",
    "Limit",
    "Load",
    "Loan",
    "Maintenance",
    "NewToken",
    "NoPrimary",
    "Notice",
    "Owner",
    "ProvidedHost",
    "Provider",
    "Queue",
    "Quota",
    "Refused",
    "Renewal",
    "Reservation",
    "ReservedResource",
    "Resource",
    "Restore",
    "Role",
    "Sample",
    "Service",
    "ServiceChange",
    "ServiceDiff",
    "Session",
    "SetSummary",
    "Share",
    "Snapshot",
    "Status",
    "StepResult",
    "Task",
    "TierUse",
    "Token",
    "Update",
    "UpdateEvent",
    "UpdateSettings",
    "UpdateStep",
    "Usage",
    "UsageReport",
    "UsageRow",
    "Verification",
    "Volume",
    "WaitTimeout",
    "Worker",
    "XceError",
    "__version__",
]

# Loaded on first use: the daemons and the command line import this package too.
_MODULES = {
    "xce.client.access_results": "Change NewToken Token",
    "xce.client.admin_results": "Backup ControllerDigest Restore Snapshot Verification",
    "xce.client.asynchronous": "AsyncClient",
    "xce.client.blocking": "Client",
    "xce.client.cluster_results": "AppliedConfig ClusterConfig ClusterStatus Controller",
    "xce.client.cron_results": "CronChange CronEntry CronRun",
    "xce.client.errors": "CheckpointFailed EventsMissed JobFailed WaitTimeout",
    "xce.client.futures.executor": "JobExecutor",
    "xce.client.futures.future": "JobFuture",
    "xce.client.history_results": "History UsageReport UsageRow",
    "xce.client.lease_results": "Lease Renewal",
    "xce.client.monitor_results": "Caller ClusterEvent Sample",
    "xce.client.offer_results": "Loan Role StepResult",
    "xce.client.provider_results": "ProvidedHost Provider",
    "xce.client.quota_results": "Owner Quota TierUse",
    "xce.client.reservation_results": "Reservation ReservedResource",
    "xce.client.results": "Allocation Attempt Checkpoint Event Fetch File Job Usage Volume",
    "xce.client.service_results": "Instance KeyChange Service ServiceChange ServiceDiff",
    "xce.client.session_results": "Amounts Notice Session",
    "xce.client.set_results": "JobSet SetSummary",
    "xce.client.site_results": (
        "Explanation HostReason InverseOffer Limit Load Maintenance Queue Resource Share Worker"
    ),
    "xce.client.task_results": "Task",
    "xce.client.update_results": "Update UpdateEvent UpdateSettings UpdateStep",
    "xce.model.errors": "InvalidInput NoPrimary Refused Status XceError",
}

if not TYPE_CHECKING:  # Type checkers would take it to mean that any name exists.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'xce' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

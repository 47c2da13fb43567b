"""XCE, a workload manager on Raft-replicated controllers.

The names below are the whole public interface. Every module inside the package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from xce.model.version import RELEASE as __version__

if TYPE_CHECKING:
    from xce.client.admin_results import Backup, ControllerDigest, Restore, Snapshot, Verification
    from xce.client.asynchronous import AsyncClient
    from xce.client.blocking import Client
    from xce.client.errors import WaitTimeout
    from xce.client.results import (
        AppliedConfig,
        Attempt,
        ClusterConfig,
        ClusterStatus,
        Controller,
        Job,
        Queue,
        Worker,
    )
    from xce.model.errors import InvalidInput, NoPrimary, Refused, Status, XceError

__all__ = [
    "AppliedConfig",
    "AsyncClient",
    "Attempt",
    "Backup",
    "Client",
    "ClusterConfig",
    "ClusterStatus",
    "Controller",
    "ControllerDigest",
    "InvalidInput",
    "Job",
    "NoPrimary",
    "Queue",
    "Refused",
    "Restore",
    "Snapshot",
    "Status",
    "Verification",
    "WaitTimeout",
    "Worker",
    "XceError",
    "__version__",
]

# Loaded on first use: the daemons and the command line import this package too.
_MODULES = {
    "AsyncClient": "xce.client.asynchronous",
    "Client": "xce.client.blocking",
    "WaitTimeout": "xce.client.errors",
    **dict.fromkeys(
        ("InvalidInput", "NoPrimary", "Refused", "Status", "XceError"), "xce.model.errors"
    ),
    **dict.fromkeys(
        ("Backup", "ControllerDigest", "Restore", "Snapshot", "Verification"),
        "xce.client.admin_results",
    ),
}

if not TYPE_CHECKING:  # Type checkers would take it to mean that any name exists.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'xce' has no attribute {name!r}")
        return getattr(import_module(_MODULES.get(name, "xce.client.results")), name)

    def __dir__() -> list[str]:
        return __all__

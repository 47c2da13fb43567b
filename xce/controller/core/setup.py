"""What a controller is told when it starts."""

from collections.abc import Callable
from dataclasses import dataclass

from xce.model.identity import Identity
from xce.model.version import STATE_VERSION


@dataclass(frozen=True, slots=True)
class Setup:
    cluster_name: str
    cluster_id: str
    name: str
    address: str  # As others dial it.
    founders: dict[str, str]  # Addresses by name, in founding order.
    authenticate: Callable[[str], Identity | None]  # From a token.
    awaits_restore: bool = False  # If it founds the cluster, no job is taken before a restore.
    state_version: int = STATE_VERSION

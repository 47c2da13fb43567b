"""What a controller is told when it starts."""

from collections.abc import Mapping
from dataclasses import dataclass

from xce.controller.core.meters import Instruments
from xce.history.tasks import HistoryWritten
from xce.model.tokens import Token
from xce.model.version import STATE_VERSION
from xce.raft.effects import Stored
from xce.raft.membership import UNKNOWN_INCARNATION
from xce.state.tables import State


@dataclass(frozen=True, slots=True)
class Setup:
    cluster_name: str
    cluster_id: str
    name: str
    address: str  # As others dial it.
    founders: dict[str, str]  # Addresses by name, in founding order.
    tokens: Mapping[str, Token]  # Those of controller.toml, by digest.
    awaits_restore: bool = False  # If it founds the cluster, no job is taken before a restore.
    state_version: int = STATE_VERSION
    certificate_expires_ms: int = 0
    instruments: Instruments = Instruments()


@dataclass(frozen=True, slots=True)
class Start:
    """What the data directory held. With `damage`, it could not be opened."""

    incarnation: int = UNKNOWN_INCARNATION
    stored: Stored = Stored()
    state: State | None = None
    may_found: bool = False
    damage: str = ""
    history: HistoryWritten = HistoryWritten()

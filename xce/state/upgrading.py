"""Moving the cluster to a later version of the state machine."""

from xce.model.commands import RaiseVersion
from xce.model.identity import Identity
from xce.model.messages import Done
from xce.state.tables import State


def raise_version(state: State, command: RaiseVersion, author: Identity) -> Done:
    state.version = max(state.version, command.version)
    return Done()

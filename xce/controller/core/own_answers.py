"""What any controller answers by itself: with no primary, and even with a damaged disk."""

import logging

from xce.controller.core.callers import Call, Caller
from xce.controller.core.effects import Effect, Note, SetLevel
from xce.controller.core.primary import Primary
from xce.controller.core.replica import Replica
from xce.model.admin_messages import Counted
from xce.model.limits import NAME_CHARACTERS
from xce.model.monitor_messages import CallerView, ReadVitals, SetLogLevel, ShowCaller
from xce.model.text import printable
from xce.state.lookup import is_operator
from xce.state.tables import State

OwnRequest = ReadVitals | ShowCaller | SetLogLevel


def answer_own(
    call: Call,
    request: OwnRequest,
    replica: Replica,
    primary: Primary | None,
    effects: list[Effect],
) -> None:
    match request:
        case ReadVitals():
            connections = len(replica.admission.callers)
            call.answer(replica.observatory.meters.vitals(replica.state, connections))
        case ShowCaller():
            call.answer(_caller_view(call.caller, replica.state))
        case SetLogLevel(level, name):
            whose = printable(name[:NAME_CHARACTERS]) or "every controller"
            text = f"set the log level of {whose} to {level.name.lower()}"
            if is_meant := name in ("", replica.raft.me.name):
                effects.append(Note(f"{call.caller.identity.user} {text}", logging.WARNING))
                effects.append(SetLevel(int(level)))
            if primary:
                primary.consensus.note(call, text)
            call.answer(Counted(int(is_meant)))


def _caller_view(caller: Caller, state: State) -> CallerView:
    identity = caller.identity
    queues = tuple(name for name in state.site.queues if is_operator(state, identity, name))
    return CallerView(identity.user, identity.role, identity.token, caller.expires_ms, queues)

"""Finding the session that a request names, and telling it things."""

from xce.model.errors import Refused, Status
from xce.model.identity import Identity
from xce.model.session_ids import format_session
from xce.model.sessions import SITE_KINDS, Session, SessionId, SessionKind, SessionNotice
from xce.state.lookup import is_operator
from xce.state.tables import State


def existing_session(state: State, session_id: int) -> Session:
    if session := state.lending.sessions.rows.get(session_id):
        return session
    shown = format_session(session_id)
    if not 0 < session_id <= state.lending.last_id:
        raise Refused(Status.NOT_FOUND, f"there is no session {shown}: see `xce session list`")
    raise Refused(
        Status.NOT_FOUND,
        f"session {shown} was closed, or was silent for longer than its failover timeout, and "
        "holds nothing any more: register again",
    )


def own_session(state: State, named: SessionId, asker: Identity, *kinds: SessionKind) -> Session:
    """Raises `Refused` unless it is the asker's, and this is its latest instance."""
    session = existing_session(state, named.id)
    shown, kind = format_session(session.id), session.terms.kind
    if asker.user != session.user or (kind in SITE_KINDS and not is_operator(state, asker)):
        problem = f"session {shown} is {session.user}'s: use the token that registered it"
        raise Refused(Status.FORBIDDEN, problem)
    if not named.instance:
        whole = format_session(session.id, session.instance)
        raise Refused(Status.INVALID, f"give the whole id that registering gave, such as {whole}")
    if named.instance != session.instance:
        problem = f"a newer instance has taken over session {shown}: this one must stop"
        raise Refused(Status.CONFLICT, problem)
    if kinds and kind not in kinds:
        wanted = " or ".join(each.name.lower() for each in kinds)
        problem = f"session {shown} has the kind {kind.name.lower()}: register one as {wanted}"
        raise Refused(Status.INVALID, problem)
    return session


def tell(state: State, session_id: int, notice: SessionNotice) -> None:
    if session_id in state.lending.sessions.rows:
        state.lending.mail.post(session_id, notice, state.now_ms)

"""What a connection's first frame proves."""

from typing import NamedTuple

from xce.controller.core.setup import Setup
from xce.model import tickets
from xce.model.errors import Refusal, Status
from xce.model.identity import Identity, Role
from xce.model.messages import Credentials, Expiry
from xce.model.text import quoted
from xce.model.tokens import ID_CHARACTERS, Token, hash_token
from xce.model.units import format_duration
from xce.state.tables import State

DAY_MS = 24 * 3_600_000
CERTIFICATE_WARNING_MS = 60 * DAY_MS
TOKEN_WARNING_MS = 14 * DAY_MS
EXPIRIES_SHOWN = 10


class Proof(NamedTuple):
    identity: Identity
    token: Token
    expires_ms: int


def check_cluster(credentials: Credentials, setup: Setup) -> Refusal | None:
    if credentials.cluster_id in ("", setup.cluster_id):
        return None
    return Refusal(
        Status.WRONG_CLUSTER,
        f"{setup.address} belongs to the cluster {setup.cluster_name} (id {setup.cluster_id}), "
        "and your settings name another: use the file that `xce init` wrote for this cluster",
    )


def identify(
    credentials: Credentials | None, setup: Setup, state: State, wall_ms: int
) -> Proof | Refusal | None:
    """None for a token that this controller has not heard of."""
    if credentials is None or not credentials.token:
        return _refusal("the first frame must carry a token in `from.key`")
    if refusal := check_cluster(credentials, setup):
        return refusal
    if credentials.token.startswith(tickets.PREFIX):
        return _by_ticket(credentials.token, setup, state, wall_ms)
    # By its hash, so that the time taken tells nothing about any token.
    token = _find(hash_token(credentials.token), setup, state)
    if token is None or token.role is Role.HOST:
        return None
    if not token.is_valid(wall_ms):
        return _refusal(f"this token {_end_of(token, wall_ms)}: ask an admin for another")
    if token.role is Role.WORKER and not token.covers(credentials.name):
        problem = f"this token is only for workers named {quoted(token.only)}"
        return Refusal(Status.FORBIDDEN, f"{problem}: check --name, or use another token")
    return Proof(Identity(token.user, token.role, token.id), token, token.expires_ms)


def unknown_token(setup: Setup) -> Refusal:
    return _refusal(
        f"the cluster {setup.cluster_name} does not accept this token: "
        "use the `token` of the file that `xce init` wrote, or ask an admin for one"
    )


def _by_ticket(text: str, setup: Setup, state: State, wall_ms: int) -> Proof | Refusal | None:
    ticket = tickets.read_ticket(text)
    token = _find(ticket.key, setup, state) if ticket else None
    if ticket is None or token is None or token.role is not Role.HOST:
        return None
    if not token.is_valid(wall_ms):
        return _refusal(f"this host's `host_token` {_end_of(token, wall_ms)}: tell an admin")
    if not token.covers(ticket.user):
        return _refusal(f"this host may not vouch for {ticket.user}: ask an admin for a token")
    ends_ms = ticket.issued_ms + tickets.LIFETIME_MS
    if not ticket.issued_ms - tickets.EARLY_MS <= wall_ms < ends_ms:
        return _refusal(
            f"this login is {format_duration(abs(wall_ms - ticket.issued_ms))} from the "
            "controller's time: check this host's clock, and that its worker still runs"
        )
    # Never more than a user, whoever the host says it is.
    identity = Identity(ticket.user, Role.USER, token.id)
    return Proof(identity, token, min(ends_ms, token.expires_ms or ends_ms))


def _find(digest: str, setup: Setup, state: State) -> Token | None:
    token = state.tokens.rows.get(digest[:ID_CHARACTERS])
    return token if token and token.digest == digest else setup.tokens.get(digest)


def _end_of(token: Token, wall_ms: int) -> str:
    if token.revoked_ms:
        return "has been revoked"
    return f"expired {format_duration(max(1, (wall_ms - token.expires_ms) // 1000) * 1000)} ago"


def _refusal(problem: str) -> Refusal:
    return Refusal(Status.UNAUTHENTICATED, problem)


def coming_expiries(
    asker: Identity, own: Token, setup: Setup, state: State, wall_ms: int
) -> tuple[Expiry, ...]:
    """The soonest first."""
    found = []
    if 0 < setup.certificate_expires_ms < wall_ms + CERTIFICATE_WARNING_MS:
        found.append(Expiry("the cluster's certificate", setup.certificate_expires_ms))
    others = state.tokens.of_daemons.values() if asker.role in (Role.OPERATOR, Role.ADMIN) else ()
    # Whoever asked for a token of a few hours, as for a dashboard, needs no warning of its end.
    is_brief = own.created_ms and own.expires_ms - own.created_ms < DAY_MS
    for token in others if is_brief else (own, *others):
        if wall_ms < token.expires_ms < wall_ms + TOKEN_WARNING_MS:
            what = f"the {token.role.name.lower()} token {token.id} ({token.user})"
            found.append(Expiry(what, token.expires_ms))
    return tuple(sorted(found, key=lambda expiry: expiry.at_ms)[:EXPIRIES_SHOWN])

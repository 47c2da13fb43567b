"""Operations that every kind of session has."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask, read_all
from xce.client.option_values import parse_tolerations
from xce.client.session_results import Notice, Session, notice_result, session_result
from xce.client.session_values import (
    optional_duration,
    parse_names,
    parse_session,
    parse_text,
    wait_ms,
)
from xce.client.timeouts import Duration
from xce.client.values import Pairs, parse_choice, parse_flag, parse_whole
from xce.model import limits
from xce.model.messages import Done
from xce.model.session_ids import format_session
from xce.model.sessions import (
    ControlSession,
    ListSessions,
    OpenSession,
    PollSession,
    SessionAction,
    SessionId,
    SessionKind,
    SessionNotices,
    SessionPage,
    Terms,
)

Kind = Literal["holder", "watcher", "framework", "executor", "scheduler", "provider"]
Answer = TypeVar("Answer")

DEFAULT_FAILOVER_MS = 60_000


def ask_checked(request: object, answer_type: type[Answer]) -> Operation[Answer]:
    from xce.model.session_checks import check_request  # Most commands start quicker without it.

    check_request(request)
    return (yield from ask(request, answer_type))


def register(
    client: BaseClient,
    kind: Kind,
    name: str,
    *,
    failover_timeout: Duration | None = None,
    host: str | None = None,
    role: str | None = None,
    queue: str | None = None,
    project: str | None = None,
    revocable: bool = False,
    tolerate: Pairs | None = None,
) -> Operation[str]:
    """Open a session, or take over the one of that kind and name, and return its id.

    It ends once it has made no call for `failover_timeout`: by default a minute, and for a
    scheduler the site's `scheduler_timeout`. `host` is a watcher's, and the rest a framework's.
    """
    chosen = parse_choice(kind, SessionKind, "a kind of session")
    failover_ms = 0 if chosen is SessionKind.SCHEDULER else DEFAULT_FAILOVER_MS
    terms = Terms(
        chosen,
        parse_text(name, "The name"),
        failover_ms if failover_timeout is None else max(1, optional_duration(failover_timeout)),
        parse_text(host, "The host"),
        parse_text(role, "The role"),
        parse_text(queue, "The queue"),
        parse_text(project, "The project"),
        parse_flag(revocable, "revocable"),
        parse_tolerations(tolerate or ()),
    )
    opened = yield from ask_checked(OpenSession(terms), SessionId)
    return format_session(opened.id, opened.instance)


def unregister(client: BaseClient, session: str) -> Operation[None]:
    """End a session: release its reservations, kill its tasks, and let its leases expire."""
    return control(session, SessionAction.CLOSE)


def poll(
    client: BaseClient, session: str, *, acknowledge: int = 0, wait: Duration | None = None
) -> Operation[list[Notice]]:
    """Heartbeat, drop the notices up to number `acknowledge`, and return the oldest of the rest.

    With `wait` it returns once there is one, or in time for the next heartbeat.
    """
    return read_notices(
        PollSession(parse_session(session), 0, parse_number(acknowledge), wait_ms(wait))
    )


def notices(client: BaseClient, session: str) -> Operation[None]:
    """Yield a session's notices for ever, and heartbeat while waiting for them.

    Each is acknowledged only after it has been yielded, so a successor may see it again.
    """
    named, number = parse_session(session), 0
    while True:
        for notice in (yield from read_notices(PollSession(named, 0, number, limits.LONG_POLL_MS))):
            yield notice
            number = notice.number


def answer_maintenance(
    client: BaseClient, session: str, hosts: str | Iterable[str], *, accept: bool
) -> Operation[None]:
    """Answer the inverse offers for these hosts. Operators see it in `xce maintenance status`."""
    is_accepted = parse_flag(accept, "accept")
    action = SessionAction.ACCEPT_MAINTENANCE if is_accepted else SessionAction.DECLINE_MAINTENANCE
    return control(session, action, parse_names(hosts, "A host"))


def sessions(client: BaseClient) -> Operation[list[Session]]:
    """Every session, with what it holds, in order of id."""
    request = ListSessions()
    return (
        yield from read_all(request, SessionPage, lambda page: map(session_result, page.sessions))
    )


def control(session: str, action: SessionAction, names: tuple[str, ...] = ()) -> Operation[None]:
    named, size = parse_session(session), limits.RESOURCES_PER_ASK
    for start in range(0, len(names) or 1, size):
        yield from ask_checked(ControlSession(named, action, names[start : start + size]), Done)


def parse_number(acknowledge: int) -> int:
    return parse_whole(acknowledge, "The number to acknowledge", 0, 2**62)


def read_notices(request: PollSession) -> Operation[list[Notice]]:
    return list(map(notice_result, (yield from ask(request, SessionNotices)).notices))

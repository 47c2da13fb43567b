"""An executor's operations."""

import re
from collections.abc import Iterable, Mapping

from xce.client.base import BaseClient
from xce.client.lease_results import Lease, Renewal, lease_result, renewal_result
from xce.client.operations.sessions import ask_checked
from xce.client.operations.steps import Operation, ask
from xce.client.option_values import parse_labels, parse_tolerations
from xce.client.session_values import (
    Fields,
    amounts_in,
    fields_of,
    parse_session,
    parse_text,
    wait_ms,
)
from xce.client.timeouts import Duration
from xce.client.values import Pairs, parse_job_id, parse_whole, several, shown
from xce.model import leases, limits
from xce.model.attempts import AttemptId
from xce.model.errors import InvalidInput
from xce.model.messages import Done
from xce.model.sessions import QueueHolding

LeaseId = str | Lease
_NODE_KEYS = ("name", "allocatable", "available", "labels", "taints")


def report_site(
    client: BaseClient,
    session: str,
    pool: str,
    nodes: Iterable[Fields],
    *,
    smallest: Fields | None = None,
    held: Mapping[str, Fields] | None = None,
) -> Operation[None]:
    """Say what the executor has. Send it every few seconds: a new primary leases nothing before.

    A node has a `name`, `allocatable` and `available` amounts, `labels` and `taints`. Amounts are
    mappings of `cpus`, `mem`, `gpus` and `resources`. `held` has them by queue.
    """
    if not isinstance(held, Mapping | None):
        raise InvalidInput("held= takes a mapping of queues to amounts.")
    request = leases.DescribeSite(
        parse_session(session),
        parse_text(pool, "The pool"),
        tuple(map(_parse_node, several(nodes))),
        amounts_in(smallest or {}, "The smallest job"),
        tuple(
            QueueHolding(parse_text(queue, "A queue"), amounts_in(amounts, "A queue's holding"))
            for queue, amounts in (held or {}).items()
        ),
    )
    yield from ask_checked(request, Done)


def lease_jobs(
    client: BaseClient, session: str, held: Iterable[LeaseId] = (), *, wait: Duration | None = None
) -> Operation[list[Lease]]:
    """Its leases that are not among `held`. It may wait for one, for `wait` at most."""
    request = leases.LeaseJobs(parse_session(session), _parse_leases(held), wait_ms(wait))
    return list(map(lease_result, (yield from ask(request, leases.LeaseList)).leases))


def renew_leases(client: BaseClient, session: str, held: Iterable[LeaseId]) -> Operation[Renewal]:
    """Keep these leases, and learn which to stop. One that is left out expires."""
    request = leases.RenewLeases(parse_session(session), _parse_leases(held))
    return renewal_result((yield from ask(request, leases.Renewal)))


def finish_lease(
    client: BaseClient, session: str, lease: LeaseId, exit_code: int, *, detail: str | None = None
) -> Operation[bool]:
    """Report a job's end. Return False if the lease was fenced, and the result not taken."""
    code = parse_whole(exit_code, "The exit code", 0, 255)
    return _end(session, leases.LeaseEnd(_parse_lease(lease), False, code, _parse_detail(detail)))


def return_lease(
    client: BaseClient,
    session: str,
    lease: LeaseId,
    *,
    avoid: Pairs | None = None,
    detail: str | None = None,
) -> Operation[None]:
    """Give a job back, to wait again. It then keeps off hosts that have a label in `avoid`."""
    end = leases.LeaseEnd(
        _parse_lease(lease), True, 0, _parse_detail(detail), parse_labels(avoid or ())
    )
    yield from _end(session, end)


def _end(session: str, end: leases.LeaseEnd) -> Operation[bool]:
    ended = yield from ask_checked(
        leases.EndLeases(parse_session(session), (end,)), leases.LeasesEnded
    )
    return not ended.fenced


def _parse_detail(detail: str | None) -> str:
    return parse_text(detail, "The detail")[: limits.REASON_CHARACTERS]


def _parse_lease(lease: LeaseId) -> AttemptId:
    text = lease.id if isinstance(lease, Lease) else str(lease)
    if not (match := re.fullmatch(r"\s*([0-9.]+):([0-9]{1,9})\s*", text)):
        raise InvalidInput(f"{shown(text)} is not a lease. Give a lease's `id`, such as 12:1.")
    return AttemptId(parse_job_id(match[1]), int(match[2]))


def _parse_leases(held: Iterable[LeaseId]) -> tuple[AttemptId, ...]:
    return tuple(map(_parse_lease, several(held)))


def _parse_node(node: object) -> leases.Node:
    given = fields_of(node, "A node", _NODE_KEYS)
    return leases.Node(
        parse_text(given.get("name"), "A node's name"),
        amounts_in(given.get("allocatable"), "A node's `allocatable`"),
        amounts_in(given.get("available", {}), "A node's `available`"),
        parse_labels(given.get("labels", ())),
        parse_tolerations(given.get("taints", ())),
    )

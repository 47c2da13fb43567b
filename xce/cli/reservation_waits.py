"""Learning whether resources that were asked for have been granted."""

from collections.abc import Collection, Sequence

from xce.cli.render import print_json, print_notice
from xce.client.blocking import Client
from xce.client.errors import WaitTimeout
from xce.client.reservation_results import Reservation, ReservedResource
from xce.model.errors import XceError

_QUIET_SECONDS = 1.0  # A longer wait says what it waits for.


def unreleased(found: Reservation) -> list[ReservedResource]:
    """Or all, if all were released."""
    return [each for each in found.resources if each.state != "released"] or list(found.resources)


def report_grant(
    client: Client,
    found: Reservation,
    asked: Collection[ReservedResource],
    *,
    wait: bool,
    max_wait: float | None,
    as_json: bool,
) -> None:
    """Only those that were `asked` for count: the reservation may have given others back."""
    names, wait = {each.name for each in asked}, wait or max_wait is not None
    stays = f"It stays in line. Withdraw it with: xce reservation release {found.id}"
    problem = ""
    try:
        found = _wait(client, found.id, max_wait) if wait else found
    except WaitTimeout as error:
        found, problem = client.reservation(found.id), f"{error}\n{stays}"
    except KeyboardInterrupt:
        print_notice(f"Reservation {found.id} is still pending. {stays}")
        raise
    if as_json:
        print_json(found.to_json())
    latest = [each for each in found.resources if each.name in names]
    problem = problem or _problem(found, latest)
    if problem and (wait or any(each.state == "rejected" for each in latest)):
        raise XceError(problem)
    if problem:
        print_notice(f"Warning: {problem}")
    elif found.state == "pending":
        _warn_if_too_large(client, found)


def _wait(client: Client, reservation_id: str, max_wait: float | None) -> Reservation:
    if max_wait is not None and max_wait <= _QUIET_SECONDS:
        return client.wait_reservation(reservation_id, max_wait)
    try:
        return client.wait_reservation(reservation_id, _QUIET_SECONDS)
    except WaitTimeout as error:
        print_notice(str(error))
    return client.wait_reservation(reservation_id, max_wait and max_wait - _QUIET_SECONDS)


def _warn_if_too_large(client: Client, found: Reservation) -> None:
    waiting = next(each for each in reversed(found.resources) if each.state == "pending")
    if (explanation := client.why(waiting.job_id)).cause == "too_large":
        print_notice(f"Warning: {found.id} waits for hosts to join: {explanation.reason}")


def _problem(found: Reservation, asked: Sequence[ReservedResource]) -> str:
    missing = [each for each in asked if each.state not in ("pending", "allocated")]
    if not missing:
        return ""
    # The rest of a gang only points to the one that was at fault.
    cause = min(missing, key=lambda each: each.reason.startswith("its gang"))
    what = f"{cause.state}: {cause.reason}" if cause.reason else cause.state
    if cause.reason.startswith(cause.state):
        what = cause.reason
    if found.state not in ("pending", "allocated", "unreachable"):
        return f"Reservation {found.id} is {what}. Change the request, or make it again later."
    return (
        f"Of the {len(asked)} asked for, reservation {found.id} lacks {len(missing)}. "
        f"Resource {cause.name} is {what}.\n"
        f"The rest stays. See `xce reservation show {found.id}`."
    )

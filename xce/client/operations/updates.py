"""Operations on a service's rolling updates. Those that steer one act on the latest."""

from collections.abc import Callable

from xce.client.base import BaseClient, monotonic_ms
from xce.client.errors import WaitTimeout
from xce.client.operations.services import control
from xce.client.operations.steps import Operation, ask
from xce.client.operations.waiting import POLL_MS
from xce.client.service_results import Service, ServiceChange, service_result
from xce.client.service_values import parse_name
from xce.client.timeouts import Duration
from xce.client.update_results import Update, update_result
from xce.client.values import parse_whole
from xce.model.errors import Refused, Status
from xce.model.service_messages import (
    ListUpdates,
    ServiceAction,
    ServiceView,
    ShowService,
    UpdateList,
)
from xce.model.units import format_duration, parse_duration

_LAST_NUMBER = 2**31 - 1


def _parse_number(number: int) -> int:
    return parse_whole(number, "An update's number", 1, _LAST_NUMBER)


def service_updates(client: BaseClient, name: str) -> Operation[list[Update]]:
    """A service's latest updates, oldest first, without their steps and events."""
    answer = yield from ask(ListUpdates(parse_name(name)), UpdateList)
    return [update_result(answer.name, update) for update in answer.updates]


def service_update(client: BaseClient, name: str, number: int) -> Operation[Update]:
    """One update, with its steps and events."""
    answer = yield from ask(ListUpdates(parse_name(name), _parse_number(number)), UpdateList)
    return update_result(answer.name, answer.updates[0])


def wait_update(
    client: BaseClient, name: str, number: int | None = None, *, timeout: Duration | None = None
) -> Operation[Update]:
    """Return an update, by default the latest, once it has ended in whatever state.

    A paused one has not ended. After `timeout` seconds it raises `WaitTimeout`.
    """
    return wait_for_update(client, name, number, timeout)


def wait_for_update(
    client: BaseClient,
    name: str,
    number: int | None,
    timeout: Duration | None,
    report: Callable[[Update], None] | None = None,
) -> Operation[Update]:
    wanted = None if number is None else _parse_number(number)

    def has_ended(service: Service) -> bool:
        nonlocal wanted
        if (update := service.update) is None:
            raise Refused(Status.NOT_FOUND, f"{service.full_name} has had no update to wait for.")
        wanted = wanted or update.number
        if update.number != wanted or update.finished:
            return True
        if report:
            report(update)
        return False

    service = yield from wait_for_service(name, has_ended, timeout, "ended its update")
    assert wanted is not None
    return (yield from service_update(client, service.full_name, wanted))


def wait_for_service(
    name: str,
    is_over: Callable[[Service], bool],
    timeout: Duration | None,
    goal: str,
    poll_ms: int = POLL_MS,
) -> Operation[Service]:
    """Look at a service whenever it changes, and after `poll_ms` if it does not."""
    timeout_ms = None if timeout is None else parse_duration(timeout)
    started_ms = monotonic_ms()
    request = ShowService(parse_name(name))
    while True:
        view = yield from ask(request, ServiceView)
        if is_over(service := service_result(view)):
            return service
        wait_ms = poll_ms
        if timeout_ms is not None:
            wait_ms = min(wait_ms, started_ms + timeout_ms - monotonic_ms())
            if wait_ms <= 0:
                raise WaitTimeout(
                    f"After {format_duration(timeout_ms)}, {service.full_name} has not {goal}, "
                    f"and goes on. See `xce service show {service.full_name}`."
                )
        # In full, since a short name may come to mean another service.
        request = ShowService(service.full_name, view.revision, wait_ms)


def pause_update(
    client: BaseClient, name: str, *, message: str | None = None
) -> Operation[ServiceChange]:
    """Change no further instance until `resume_update`."""
    return control(ServiceAction.PAUSE, name, message)


def resume_update(
    client: BaseClient, name: str, *, message: str | None = None
) -> Operation[ServiceChange]:
    """Undo `pause_update`."""
    return control(ServiceAction.RESUME, name, message)


def abort_update(
    client: BaseClient, name: str, *, message: str | None = None
) -> Operation[ServiceChange]:
    """End the update where it is. Each instance keeps the version that it has."""
    return control(ServiceAction.ABORT, name, message)


def roll_back_update(
    client: BaseClient, name: str, *, message: str | None = None
) -> Operation[ServiceChange]:
    """Bring back what the instances ran before the update."""
    return control(ServiceAction.ROLL_BACK, name, message)


def pulse_update(
    client: BaseClient, name: str, *, message: str | None = None
) -> Operation[ServiceChange]:
    """Let an update that has a `pulse` interval go on for that long."""
    return control(ServiceAction.PULSE, name, message)

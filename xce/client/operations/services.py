"""Operations on services. Each is named `NAME`, `ENVIRONMENT/NAME` or `OWNER/ENVIRONMENT/NAME`."""

from collections.abc import Mapping
from typing import Any

from xce.client.base import BaseClient
from xce.client.operations.steps import Operation, ask, read_all
from xce.client.service_results import (
    Service,
    ServiceChange,
    ServiceDiff,
    change_result,
    diff_result,
    service_result,
)
from xce.client.service_values import (
    Definition,
    Instances,
    parse_instances,
    parse_message,
    parse_name,
    parse_owner,
)
from xce.client.values import check_text, parse_whole
from xce.model import limits, service_messages
from xce.model.service_messages import (
    ApplyService,
    ControlService,
    DiffService,
    ListServices,
    ServiceAction,
    ServiceChanged,
    ServicePage,
    ServiceView,
    ShowService,
)


def apply_service(
    client: BaseClient,
    definition: Definition | None = None,
    *,
    text: str | bytes | None = None,
    update: Mapping[str, Any] | None = None,
    message: str | None = None,
) -> Operation[ServiceChange]:
    """Make a service of your own, or start a rolling update of it, and return at once.

    `definition` is the path of a service file, or a mapping with its keys. `text` is such a file's
    contents instead. Only a path makes it read files. `update` overrides keys of `[update]`.
    """
    from xce.client.definitions.service_file import read_service  # Few commands need it.

    request = ApplyService(read_service(definition, text, update), parse_message(message))
    return change_result((yield from ask(request, ServiceChanged)))


def diff_service(
    client: BaseClient,
    definition: Definition | None = None,
    *,
    text: str | bytes | None = None,
    update: Mapping[str, Any] | None = None,
) -> Operation[ServiceDiff]:
    """The instances and the keys that `apply_service` would change."""
    from xce.client.definitions.service_file import read_service

    wanted = read_service(definition, text, update)
    return diff_result((yield from ask(DiffService(wanted), service_messages.ServiceDiff)), wanted)


def service_views() -> Operation[list[ServiceView]]:
    return read_all(ListServices(), ServicePage, lambda page: page.services)


def services(
    client: BaseClient,
    *,
    owner: str | None = None,
    environment: str | None = None,
    with_instances: bool = False,
) -> Operation[list[Service]]:
    """Services in order of full name. Their updates come without steps and events."""
    environment = check_text(environment, "The environment", 4 * limits.NAME_CHARACTERS).strip()
    request = ListServices(parse_owner(owner), environment, bool(with_instances))
    return (
        yield from read_all(request, ServicePage, lambda page: map(service_result, page.services))
    )


def service(client: BaseClient, name: str) -> Operation[Service]:
    """One service, with its instances and its latest update."""
    return service_result((yield from ask(ShowService(parse_name(name)), ServiceView)))


def scale_service(
    client: BaseClient, name: str, count: int, *, message: str | None = None
) -> Operation[ServiceChange]:
    """Add or remove instances, so that it has `count`."""
    count = parse_whole(count, "The number of instances", 0, limits.INSTANCES)
    return control(ServiceAction.SCALE, name, message, count=count)


def restart_service(
    client: BaseClient, name: str, instances: Instances | None = None, *, message: str | None = None
) -> Operation[ServiceChange]:
    """Replace the jobs of some instances, or of all. It also starts those that were stopped."""
    return control(ServiceAction.RESTART, name, message, instances)


def stop_service(
    client: BaseClient, name: str, instances: Instances | None = None, *, message: str | None = None
) -> Operation[ServiceChange]:
    """End some instances, or all. They stay down until a restart or an apply."""
    return control(ServiceAction.STOP, name, message, instances)


def remove_service(
    client: BaseClient, name: str, *, message: str | None = None
) -> Operation[ServiceChange]:
    """End all instances. The service and its updates are forgotten once they have ended."""
    return control(ServiceAction.REMOVE, name, message)


def control(
    action: ServiceAction,
    name: str,
    message: str | None,
    instances: Instances | None = None,
    count: int = 0,
) -> Operation[ServiceChange]:
    numbers = () if instances is None else parse_instances(instances)
    request = ControlService(action, parse_name(name), numbers, count, parse_message(message))
    return change_result((yield from ask(request, ServiceChanged)))

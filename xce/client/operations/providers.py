"""A host provider's operations."""

from collections.abc import Iterable

from xce.client.base import BaseClient
from xce.client.operations.sessions import ask_checked
from xce.client.operations.steps import Operation, read_all
from xce.client.option_values import parse_labels, parse_resources, parse_tolerations
from xce.client.provider_results import Provider, provider_result
from xce.client.session_values import Fields, fields_of, parse_session, parse_text
from xce.client.timeouts import Duration
from xce.client.values import parse_flag, parse_whole, several
from xce.model import limits
from xce.model.messages import Done
from xce.model.providers import (
    DescribeSupply,
    ListProviders,
    ProviderPage,
    ReportHost,
    Supply,
    Template,
)
from xce.model.units import parse_duration, parse_size

TEMPLATE_KEYS = ("name", "cpus", "mem", "gpus", "labels", "taints", "resources", "user")


def describe_supply(
    client: BaseClient,
    session: str,
    templates: Iterable[Fields],
    *,
    maximum: int,
    minimum: int = 0,
    idle: Duration = "10m",
    join_timeout: Duration = "10m",
) -> Operation[None]:
    """Say what hosts the provider can start, and how many.

    A template has a `name` and `cpus`, and may have `mem`, `gpus`, `labels`, `taints`, `resources`
    and `user`. A host is returned once it has been idle for `idle`, or away for `join_timeout`.
    """
    supply = Supply(
        tuple(map(parse_template, several(templates))),
        parse_whole(minimum, "The minimum", 0, limits.PROVIDED_HOSTS),
        parse_whole(maximum, "The maximum", 0, limits.PROVIDED_HOSTS),
        parse_duration(idle),
        parse_duration(join_timeout),
    )
    yield from ask_checked(DescribeSupply(parse_session(session), supply), Done)


def report_host(
    client: BaseClient,
    session: str,
    host: str,
    *,
    returned: bool = False,
    problem: str | None = None,
) -> Operation[None]:
    """Say that a wanted host was started, or an unwanted one `returned`, or what went wrong."""
    text = parse_text(problem, "The problem")[: limits.REASON_CHARACTERS]
    request = ReportHost(
        parse_session(session), parse_text(host, "The host"), parse_flag(returned, "returned"), text
    )
    yield from ask_checked(request, Done)


def providers(client: BaseClient, name: str | None = None) -> Operation[list[Provider]]:
    """The provider of that name, or all, with their hosts."""
    request = ListProviders(parse_text(name, "The name"))
    return (
        yield from read_all(
            request, ProviderPage, lambda page: map(provider_result, page.providers)
        )
    )


def parse_template(template: object) -> Template:
    given = fields_of(template, "A template", TEMPLATE_KEYS)
    return Template(
        parse_text(given.get("name"), "A template's name"),
        parse_whole(given.get("cpus", 0), "A template's `cpus`", 1, limits.MILLICPUS // 1000),
        parse_size(given.get("mem", 0)),
        parse_whole(given.get("gpus", 0), "A template's `gpus`", 0, limits.GPUS),
        parse_labels(given.get("labels", ())),
        parse_tolerations(given.get("taints", ())),
        parse_resources(given.get("resources", ())),
        parse_text(given.get("user"), "A template's user"),
    )

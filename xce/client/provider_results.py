"""What the clients return about host providers."""

from datetime import datetime

from xce.client.result_base import Result, optional_time, to_time
from xce.model.providers import ProviderView


class ProvidedHost(Result):
    name: str  # Its worker must join under it.
    template: str
    state: str  # `wanted`, `starting`, `joined`, `unwanted` or `returned`.
    since: datetime


class Provider(Result):
    name: str
    connected: bool
    templates: tuple[str, ...]
    minimum: int
    maximum: int
    idle_ms: int
    join_timeout_ms: int
    failures: int  # In a row.
    paused_until: datetime | None  # After the latest of them.
    problem: str
    hosts: tuple[ProvidedHost, ...]


def provider_result(view: ProviderView) -> Provider:
    provider, supply = view.provider, view.provider.supply
    return Provider(
        name=provider.name,
        connected=view.is_connected,
        templates=tuple(each.name for each in supply.templates),
        minimum=supply.minimum,
        maximum=supply.maximum,
        idle_ms=supply.idle_ms,
        join_timeout_ms=supply.join_ms,
        failures=provider.failures,
        paused_until=optional_time(provider.not_before_ms),
        problem=provider.problem,
        hosts=tuple(
            ProvidedHost(each.name, each.template, each.phase.name.lower(), to_time(each.since_ms))
            for each in view.hosts
        ),
    )

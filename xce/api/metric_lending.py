"""The metrics of other schedulers' sessions, of who holds the CPUs, and of host providers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict
from prometheus_client import Metric

from xce.api.claims import Claims, read_claims
from xce.api.metric_families import gauge
from xce.client.operations.steps import Operation, read_all
from xce.model.providers import HostPhase, ListProviders, ProviderPage, ProviderView
from xce.model.service_messages import ServiceView
from xce.model.sessions import ListSessions, SessionKind, SessionPage
from xce.model.views import WorkerView


class Lending(NamedTuple):
    claims: Claims
    sessions: Counter[SessionKind]
    providers: tuple[ProviderView, ...]


def read_lending(
    workers: Sequence[WorkerView], services: Sequence[ServiceView]
) -> Operation[Lending]:
    claims = yield from read_claims(workers, services)
    kinds = yield from read_all(
        ListSessions(), SessionPage, lambda page: (e.session.terms.kind for e in page.sessions)
    )
    providers = yield from read_all(ListProviders(), ProviderPage, lambda page: page.providers)
    return Lending(claims, Counter(kinds), tuple(providers))


def lending_families(lending: Lending) -> Iterator[Metric]:
    yield gauge(
        "xce_sessions",
        "Other schedulers' sessions of each kind.",
        ("kind",),
        (((kind.name.lower(),), lending.sessions[kind]) for kind in SessionKind),
    )
    held = asdict(lending.claims.held) | {"leases": lending.claims.leased}
    yield gauge(
        "xce_cpus_held",
        "CPUs that each kind of holder has.",
        ("kind",),
        (((kind,), cpus) for kind, cpus in held.items()),
    )
    yield gauge(
        "xce_provider_hosts",
        "The provider's hosts in each state.",
        ("provider", "state"),
        (
            ((view.provider.name, phase.name.lower()), sum(e.phase is phase for e in view.hosts))
            for view in lending.providers
            for phase in HostPhase
        ),
    )
    yield gauge(
        "xce_provider_failures",
        "How many times in a row the provider has failed.",
        ("provider",),
        (((view.provider.name,), view.provider.failures) for view in lending.providers),
    )

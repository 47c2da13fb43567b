"""A provider starts and ends hosts. Each host gets its name in the log before it is asked for."""

from enum import IntEnum

from xce.model.identity import RequestId
from xce.model.record import Record
from xce.model.sessions import SessionId
from xce.model.values import Amount, Label


class Template(Record):
    """A kind of host, as its worker will describe it."""

    name: str
    cpus: int
    memory_bytes: int = 0
    gpus: int = 0
    labels: tuple[Label, ...] = ()
    taints: tuple[Label, ...] = ()
    resources: tuple[Amount, ...] = ()
    user: str = ""  # Whom its worker runs as, unless that is root.


class Supply(Record):
    templates: tuple[Template, ...]  # The first that suits a job is asked for.
    minimum: int = 0  # Made up with the first template.
    maximum: int = 1
    idle_ms: int = 600_000  # How long a host may have nothing to do.
    join_ms: int = 600_000  # How long it may take to join, or be unavailable.


class Provider(Record):
    name: str
    supply: Supply
    failures: int = 0  # In a row.
    not_before_ms: int = 0  # It is asked for no host until then.
    problem: str = ""


class HostPhase(IntEnum):
    WANTED = 0
    STARTING = 1  # The provider has taken the request.
    JOINED = 2
    UNWANTED = 3  # Drained.
    RETURNED = 4  # Its worker has yet to fall silent.


class ProvidedHost(Record):
    name: str
    provider: str
    template: str
    phase: HostPhase
    since_ms: int


class DescribeSupply(Record, tag=48):
    """Answered by `Done`."""

    session: SessionId
    supply: Supply
    request: RequestId | None = None


class ReportHost(Record, tag=49):
    """Answered by `Done`. It says how a request for a host, or its return, has gone."""

    session: SessionId
    host: str
    is_return: bool = False
    problem: str = ""
    request: RequestId | None = None


class ProviderView(Record):
    provider: Provider
    is_connected: bool
    hosts: tuple[ProvidedHost, ...]


class ListProviders(Record):
    """Answered by a `ProviderPage` in order of name."""

    name: str = ""
    after: str = ""  # The previous page's `next`.


class ProviderPage(Record):
    providers: tuple[ProviderView, ...]
    next: str = ""

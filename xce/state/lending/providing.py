"""Providers' hosts, from being wanted until they are gone.

Their rows outlive a provider's session, so that whoever registers under its name next returns them.
"""

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import TendProviders
from xce.model.errors import Refused, Status
from xce.model.identity import Identity
from xce.model.messages import Done
from xce.model.offers import LoanKind
from xce.model.providers import DescribeSupply, HostPhase, ProvidedHost, Provider, ReportHost
from xce.model.session_checks import check_request
from xce.model.sessions import NoticeKind, SessionKind, SessionNotice
from xce.model.workers import Gate, Worker, WorkerState
from xce.state.lending.access import own_session, tell
from xce.state.lending.loans import take_back
from xce.state.tables import State

FIRST_PAUSE_MS = 1000  # After a failure. It doubles with each.
LONGEST_PAUSE_MS = 600_000
COMING = (HostPhase.WANTED, HostPhase.STARTING)
KEPT = (*COMING, HostPhase.JOINED)


def is_idle(state: State, name: str) -> bool:
    """What is kept on a host that has died does not keep it."""
    loans = state.lending.loans.on(name, LoanKind.CACHED, LoanKind.RESERVED, LoanKind.VOLUME)
    is_alive = name in state.workers and state.workers[name].state is WorkerState.OK
    return not state.jobs.count_on(name) and all(each.is_doomed or not is_alive for each in loans)


def describe_supply(state: State, request: DescribeSupply, author: Identity) -> Done:
    check_request(request)
    name = own_session(state, request.session, author, SessionKind.PROVIDER).terms.name
    providers = state.lending.providers
    if name not in providers and len(providers) >= limits.PROVIDERS:
        raise Refused(Status.CONFLICT, f"the cluster has {limits.PROVIDERS} providers: stop one")
    earlier = providers.get(name) or Provider(name, request.supply)
    providers[name] = replace(earlier, supply=request.supply)
    return Done()


def report_host(state: State, request: ReportHost, author: Identity) -> Done:
    """A report of what is no longer so changes nothing."""
    check_request(request)
    name = own_session(state, request.session, author, SessionKind.PROVIDER).terms.name
    host, providers = state.lending.provided.get(request.host), state.lending.providers
    awaited = HostPhase.UNWANTED if request.is_return else HostPhase.WANTED
    if host is None or (host.provider, host.phase) != (name, awaited):
        return Done()
    if request.is_return and request.problem:
        problem = f"{host.name} could not be returned: {request.problem}"
        providers[name] = replace(providers[name], problem=problem)
    elif request.is_return:
        _move(state, host, HostPhase.RETURNED)
        _forget_if_gone(state, host.name)
    elif request.problem:
        _fail(state, host, f"{host.name} could not be had: {request.problem}")
    else:
        _move(state, host, HostPhase.STARTING)
    return Done()


def tend_providers(state: State, command: TendProviders, author: Identity) -> Done:
    provided = state.lending.provided
    for name in command.late:
        if (host := provided.get(name)) and host.phase in COMING:
            _fail(state, host, f"{name} did not join in time")
    for name in command.idle:
        if (host := provided.get(name)) and host.phase is HostPhase.JOINED and is_idle(state, name):
            _give_back(state, host)
    room = {each.name: _room(state, each.name) for each in command.wanted}
    for wanted in command.wanted:
        if room[wanted.name] > 0:
            room[wanted.name] -= 1
            _want(state, wanted.name, wanted.value)
    return Done()


def _room(state: State, name: str) -> int:
    """A host counts until it has been returned."""
    provider = state.lending.providers.get(name)
    if provider is None or provider.not_before_ms > state.now_ms:
        return 0
    hosts = state.lending.hosts_of(name)
    return provider.supply.maximum - sum(each.phase is not HostPhase.RETURNED for each in hosts)


def _want(state: State, provider: str, template: str) -> None:
    while (name := f"{provider}-{state.lending.next_id()}") in state.workers:
        pass
    host = ProvidedHost(name, provider, template, HostPhase.WANTED, state.now_ms)
    state.lending.provided[name] = host
    _tell(state, host, NoticeKind.HOST_WANTED)


def _tell(state: State, host: ProvidedHost, kind: NoticeKind) -> None:
    if session := state.lending.sessions.for_site(SessionKind.PROVIDER, host.provider):
        tell(state, session.id, SessionNotice(kind, name=host.template, host=host.name))


def _move(state: State, host: ProvidedHost, phase: HostPhase) -> None:
    state.lending.provided[host.name] = replace(host, phase=phase, since_ms=state.now_ms)


def _fail(state: State, host: ProvidedHost, problem: str) -> None:
    """It may have come about after all, so it is returned. Failures of one batch count once."""
    provider = state.lending.providers[host.provider]
    if provider.not_before_ms <= host.since_ms:
        pause_ms = min(FIRST_PAUSE_MS << min(provider.failures, 20), LONGEST_PAUSE_MS)
        failures = min(provider.failures + 1, 2**31)
        provider = replace(provider, failures=failures, not_before_ms=state.now_ms + pause_ms)
    state.lending.providers[provider.name] = replace(provider, problem=problem)
    _give_back(state, host)


def _give_back(state: State, host: ProvidedHost) -> None:
    _move(state, host, HostPhase.UNWANTED)
    _tell(state, host, NoticeKind.HOST_UNWANTED)
    if worker := state.workers.get(host.name):
        _drain(state, worker, host)


def _drain(state: State, worker: Worker, host: ProvidedHost) -> None:
    reason = f"drained, to be returned to provider {host.provider}"
    if (worker.gate, worker.gate_reason) != (Gate.DRAINING, reason):
        state.put_worker(replace(worker, gate=Gate.DRAINING, gate_reason=reason, maintenance=None))


def _forget_if_gone(state: State, name: str) -> None:
    worker = state.workers.get(name)
    if worker and (worker.state is WorkerState.OK or state.jobs.count_on(name)):
        return
    if worker:
        state.remove_worker(worker)
    for loan in state.lending.loans.on(name, LoanKind.RESERVED, LoanKind.VOLUME):
        take_back(state, loan)
    forget_if_unused(state, state.lending.provided.pop(name).provider)


def forget_if_unused(state: State, name: str) -> None:
    lending = state.lending
    if not lending.sessions.for_site(SessionKind.PROVIDER, name) and not lending.hosts_of(name):
        lending.providers.pop(name, None)


def follow(state: State, name: str) -> None:
    """The worker of that name has just joined, fallen silent, been opened, or been forgotten."""
    host, worker = state.lending.provided.get(name), state.workers.get(name)
    if host is None:
        return
    if host.phase in COMING and worker:
        _move(state, host, HostPhase.JOINED)
        providers = state.lending.providers
        providers[host.provider] = Provider(host.provider, providers[host.provider].supply)
    elif host.phase not in KEPT and worker:
        _drain(state, worker, host)
    if host.phase is HostPhase.RETURNED:
        _forget_if_gone(state, name)

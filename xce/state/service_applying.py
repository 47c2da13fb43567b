"""Comparing a service with its file, and beginning the update that closes the gap."""

from collections.abc import Iterable

from msgspec.structs import replace

from xce.model import limits
from xce.model.commands import PutService
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.identity import Identity, Role
from xce.model.jobs import JobSpec
from xce.model.service_checks import check_message, check_minimum, check_service
from xce.model.service_messages import ServiceChanged, ServiceDiff
from xce.model.services import (
    NO_VERSION,
    Service,
    ServiceDefinition,
    Step,
    Undo,
    Update,
    UpdateEvent,
    UpdateState,
    Version,
)
from xce.state.grants import check_within_quota
from xce.state.lookup import may_be_root
from xce.state.named_table import full_name
from xce.state.service_table import name_of
from xce.state.submission import check_takes_jobs
from xce.state.tables import State
from xce.state.tending import fitted_for_service, tend
from xce.state.updates import with_latest


def runs_as_root(service: Service) -> bool:
    return any(each.may_be_root for each in service.versions)


def check_no_update(service: Service) -> None:
    if update := service.active_update:
        raise Refused(
            Status.CONFLICT,
            f"update {update.number} of {name_of(service)} has not ended "
            f"({update.state.name.lower()}): wait for it, or use `xce service abort`",
        )


def check_quota_for(state: State, service: Service, versions: Iterable[int]) -> None:
    """With an instance of each of these versions, beside its owner's other services."""
    jobs = [service.numbered(number).job for number in versions]
    for name in state.services.names_of(service.owner):
        if (other := state.services.rows[name]).id != service.id:
            jobs += _wanted_jobs(other)
    check_within_quota(state, service.owner, jobs, "its services")


def _wanted_jobs(service: Service) -> list[JobSpec]:
    versions = {each.number: each.version for each in service.instances if not each.is_stopped}
    if update := service.active_update:
        for step in update.steps:
            versions[step.instance] = step.before if update.is_backward else step.after
    jobs = {each.number: each.job for each in service.versions}
    return [jobs[number] for number in versions.values() if number]


class _Gap:
    """Between the author's service, which may not exist yet, and a definition."""

    def __init__(self, state: State, definition: ServiceDefinition, author: Identity) -> None:
        check_service(definition)
        place = (author.user, definition.environment, definition.name)
        self.name, services = full_name(*place), state.services
        self.is_new = self.name not in services.rows
        service = services.rows.get(self.name) or Service(
            services.last_id + 1, *place, definition.rules, NO_VERSION, (), 0
        )
        if runs_as_root(service) and author.role is not Role.ADMIN:
            raise Refused(Status.FORBIDDEN, f"{self.name} runs as root: ask an admin")
        wanted = Version(service.last_version + 1, definition.job, may_be_root(author))
        alike = (v for v in service.versions if replace(v, number=wanted.number) == wanted)
        if (version := next(alike, wanted)) is wanted:
            versions = (*service.versions, wanted)
            service = replace(service, versions=versions, last_version=wanted.number)
        self.service, self.version = service, version.number
        self.before = {each.number: each.version for each in service.instances if each.version}
        self.stopped = {each.number for each in service.instances if each.is_stopped}
        numbers = self.before.keys() | range(definition.instances)
        only = set(definition.update.only)
        if strays := only - numbers:
            raise InvalidInput(f"there is no instance {min(strays)}: correct `only`")
        steps = (
            Step(n, self.before.get(n, NO_VERSION), self.version * (n < definition.instances))
            for n in sorted(only or numbers)
        )
        self.steps = tuple(s for s in steps if s.before != s.after or s.instance in self.stopped)


def diff_service(state: State, definition: ServiceDefinition, author: Identity) -> ServiceDiff:
    gap = _Gap(state, definition, author)
    removed = [step.instance for step in gap.steps if not step.after]
    kept = [step for step in gap.steps if step.after]
    changed = [step for step in kept if step.before and step.instance not in gap.stopped]
    return ServiceDiff(
        gap.name,
        gap.is_new,
        tuple(sorted({step.instance for step in kept} - {step.instance for step in changed})),
        tuple(removed),
        tuple(step.instance for step in changed),
        tuple(sorted(gap.before.keys() - {step.instance for step in gap.steps})),
        tuple(gap.service.numbered(each).job for each in sorted({s.before for s in changed})),
        gap.service.rules,
    )


def put_service(state: State, command: PutService, author: Identity) -> ServiceChanged:
    definition, settings = command.definition, command.definition.update
    check_takes_jobs(state)
    check_message(command.message)
    gap = _Gap(state, definition, author)
    service = gap.service
    check_no_update(service)
    if gap.is_new:
        state.services.check_has_room(author.user)
    fitted_for_service(state, definition.job, author)
    after = gap.before | {step.instance: step.after for step in gap.steps}
    if len(set(after.values()) - {NO_VERSION}) > limits.VERSIONS:
        problem = f"{gap.name} would run more than {limits.VERSIONS} versions: update all instances"
        raise Refused(Status.CONFLICT, problem)
    check_quota_for(state, service, filter(None, after.values()))
    if settings.only and gap.before and any(not step.after for step in gap.steps):
        check_minimum(service.rules, sum(map(bool, after.values())))

    state.services.last_id = max(state.services.last_id, service.id)
    undo = Undo(service.version, service.rules) if gap.before else None
    if not settings.only or not gap.before:  # A canary leaves the service as a whole as it is.
        service = replace(service, version=gap.version, rules=definition.rules)
    service, number = replace(service, is_removed=False), 0
    if gap.steps:
        if not gap.before.keys() - gap.stopped:  # Nothing runs that groups could protect.
            settings = replace(settings, group_size=len(gap.steps))
        number = service.updates[-1].number + 1 if service.updates else 1
        began = UpdateEvent(state.now_ms, "began", user=author.user, message=command.message)
        update = Update(
            number,
            UpdateState.ROLLING_FORWARD,
            author.user,
            settings,
            gap.version,
            state.now_ms,
            gap.steps,
            (began,),
        )
        service = replace(with_latest(service, update), undo=undo)
    earlier = state.services.rows.get(gap.name)
    if earlier and not gap.steps and service.version == earlier.version:
        service = replace(service, versions=earlier.versions, last_version=earlier.last_version)
    if service == earlier:
        return ServiceChanged(gap.name, changed=False)
    tend(state, service, command.unheard)
    return ServiceChanged(gap.name, number)

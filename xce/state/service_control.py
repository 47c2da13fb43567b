"""What owners and operators do to a service and its update."""

from msgspec.structs import replace

from xce.model import limits
from xce.model.bounds import check_range
from xce.model.commands import ActOnService
from xce.model.errors import Refused, Status
from xce.model.identity import Identity, Role
from xce.model.service_checks import check_instance_numbers, check_message, check_minimum
from xce.model.service_messages import ServiceAction, ServiceChanged
from xce.model.services import NO_VERSION, Instance, Service, Update, UpdateEvent, UpdateState
from xce.state.lookup import check_controls
from xce.state.service_applying import check_no_update, check_quota_for, runs_as_root
from xce.state.service_table import name_of
from xce.state.tables import State
from xce.state.tending import tend
from xce.state.updates import ended, given_up, turned_back, with_events, with_latest

_STARTS_NOTHING = (
    ServiceAction.STOP,
    ServiceAction.REMOVE,
    ServiceAction.PAUSE,
    ServiceAction.ABORT,
)
_PULSED = "pulsed"


def act_on_service(state: State, command: ActOnService, author: Identity) -> ServiceChanged:
    check_message(command.message)
    check_instance_numbers(command.instances)
    name, action = state.services.resolve_for_change(command.name, author.user), command.action
    service = earlier = state.services.rows[name]
    queue = service.numbered(service.version).job.queue
    check_controls(state, author, name, service.owner, queue, runs_as_root(service))
    if action not in _STARTS_NOTHING:
        if runs_as_root(service) and author.role is not Role.ADMIN:
            raise Refused(Status.FORBIDDEN, f"{name} runs as root, so only an admin may do that")
        if service.is_removed:
            raise Refused(Status.CONFLICT, f"{name} is being removed: apply its file to keep it")
    event = UpdateEvent(state.now_ms, "", user=author.user, message=command.message)
    match action:
        case ServiceAction.SCALE:
            service = _scaled(state, service, command.count)
        case ServiceAction.RESTART:
            service = _restarted(state, service, command.instances)
        case ServiceAction.STOP:
            service = _stopped(service, command.instances, event)
        case ServiceAction.REMOVE:
            service = _stopped(service, (), event)
            going = tuple(replace(each, version=NO_VERSION) for each in service.instances)
            service = replace(service, instances=going, undo=None, is_removed=True)
        case ServiceAction.ROLL_BACK:
            service = _rolled_back(service, event)
        case ServiceAction.ABORT:
            service = _aborted(service, event)
        case _:
            service = with_latest(service, _steered(_active_update(service), action, event))
    tend(state, service, command.unheard)
    is_on_update = action >= ServiceAction.PAUSE
    number = service.updates[-1].number if is_on_update else 0
    return ServiceChanged(name, number, changed=service != earlier)


def _scaled(state: State, service: Service, count: int) -> Service:
    check_range("the number of instances", count, 0, limits.INSTANCES)
    check_minimum(service.rules, count)
    check_no_update(service)
    instances = {each.number: each for each in service.instances}
    for number in instances.keys() | range(count):
        instance = instances.get(number) or Instance(number, NO_VERSION)
        if number >= count:
            instances[number] = replace(instance, version=NO_VERSION)
        elif instance.version == NO_VERSION:
            instances[number] = replace(instance, version=service.version, is_stopped=False)
    scaled = tuple(instance for _, instance in sorted(instances.items()))
    if scaled == service.instances:
        return service
    if count > service.size:
        _check_quota(state, service, scaled)
    # The latest update's steps no longer say which instances there were before it.
    return replace(service, instances=scaled, undo=None)


def _check_quota(state: State, service: Service, instances: tuple[Instance, ...]) -> None:
    wanted = (each.version for each in instances if each.version and not each.is_stopped)
    check_quota_for(state, service, wanted)


def _chosen(service: Service, numbers: tuple[int, ...]) -> set[int]:
    existing = {each.number for each in service.instances if each.version}
    if strays := set(numbers) - existing:
        problem = f"{name_of(service)} has no instance {min(strays)}: see `xce service show`"
        raise Refused(Status.NOT_FOUND, problem)
    return set(numbers) or existing


def _restarted(state: State, service: Service, numbers: tuple[int, ...]) -> Service:
    check_no_update(service)
    chosen = _chosen(service, numbers)
    instances = tuple(
        replace(each, is_stopped=False, wants_restart=bool(each.job_id), flaps=0, not_before_ms=0)
        if each.number in chosen
        else each
        for each in service.instances
    )
    if any(each.is_stopped and each.number in chosen for each in service.instances):
        _check_quota(state, service, instances)
    return replace(service, instances=instances)


def _stopped(service: Service, numbers: tuple[int, ...], event: UpdateEvent) -> Service:
    if numbers:
        check_no_update(service)
    elif service.active_update:
        service = _aborted(service, event)
    chosen = _chosen(service, numbers)
    instances = (
        replace(each, is_stopped=True, problem="") if each.number in chosen else each
        for each in service.instances
    )
    return replace(service, instances=tuple(instances))


def _active_update(service: Service) -> Update:
    if update := service.active_update:
        return update
    problem = f"{name_of(service)} has no update under way: see `xce service updates`"
    raise Refused(Status.CONFLICT, problem)


def _aborted(service: Service, event: UpdateEvent) -> Service:
    why, event = f"aborted by {event.user}", replace(event, text="aborted")
    return given_up(service, ended(_active_update(service), UpdateState.ABORTED, why, event))


def _steered(update: Update, action: ServiceAction, event: UpdateEvent) -> Update:
    is_paused = update.state is UpdateState.PAUSED
    match action:
        case ServiceAction.PAUSE if not is_paused:
            reason = update.reason if update.is_backward else f"paused by {event.user}"
            update = replace(update, state=UpdateState.PAUSED, reason=reason)
            return with_events(update, replace(event, text="paused"))
        case ServiceAction.RESUME if is_paused:
            going = UpdateState.ROLLING_BACK if update.is_backward else UpdateState.ROLLING_FORWARD
            return with_events(replace(update, state=going), replace(event, text="resumed"))
        case ServiceAction.PULSE:
            return _pulsed(update, replace(event, text=_PULSED))
    return update


def _pulsed(update: Update, event: UpdateEvent) -> Update:
    if not update.settings.pulse_ms:
        problem = f"update {update.number} needs no pulse: to have one that does, set `pulse`"
        raise Refused(Status.CONFLICT, problem)
    events = update.events
    # Of like pulses in a row only the latest is kept, or they would push all else out.
    if events and replace(events[-1], at_ms=event.at_ms) == event:
        events = events[:-1]
    is_blocked = update.state is UpdateState.AWAITING_PULSE
    state = UpdateState.ROLLING_FORWARD if is_blocked else update.state
    return replace(update, state=state, pulsed_ms=event.at_ms, events=(*events, event))


def _rolled_back(service: Service, event: UpdateEvent) -> Service:
    if (update := service.active_update) and update.is_backward:
        return with_latest(service, _steered(update, ServiceAction.RESUME, event))
    if service.undo is None:
        raise Refused(
            Status.CONFLICT,
            f"{name_of(service)} has nothing to roll back to: it is new, or has been rolled back, "
            "scaled or restored since its last update. Apply the earlier file.",
        )
    why, event = f"rolled back by {event.user}", replace(event, text="rolling back")
    return turned_back(service, service.updates[-1], service.instances, why, event)

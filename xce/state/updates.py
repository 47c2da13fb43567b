"""Changing an update's record: its events, its end and its turning back."""

from collections.abc import Iterable

from msgspec.structs import replace

from xce.model import limits
from xce.model.services import (
    NO_VERSION,
    Instance,
    Service,
    Step,
    Update,
    UpdateEvent,
    UpdateState,
)


def with_events(update: Update, *events: UpdateEvent) -> Update:
    return replace(update, events=(*update.events, *events)) if events else update


def ended(update: Update, state: UpdateState, reason: str, event: UpdateEvent) -> Update:
    return with_events(replace(update, state=state, reason=reason, finished_ms=event.at_ms), event)


def with_latest(service: Service, update: Update) -> Service:
    """It replaces the update of its number, or follows the others."""
    earlier = [each for each in service.updates if each.number != update.number]
    kept, room = [], limits.UPDATE_EVENTS_KEPT
    for each in reversed([*earlier[1 - limits.UPDATES_KEPT :], update]):
        excess = len(each.events) - room
        kept.append(replace(each, events=each.events[excess:]) if excess > 0 else each)
        room -= len(kept[-1].events)
    return replace(service, updates=tuple(reversed(kept)))


def given_up(service: Service, update: Update) -> Service:
    """Its version must not spread to instances that are added later, nor its rules hold on."""
    if undo := service.undo:
        service = replace(service, version=undo.version, rules=undo.rules)
    return with_latest(service, update)


def turned_back(
    service: Service, update: Update, instances: Iterable[Instance], why: str, event: UpdateEvent
) -> Service:
    """Only the instances that it has changed have steps to take, the latest first."""
    assert service.undo
    versions = {each.number: each.version for each in instances}
    steps = tuple(
        Step(step.instance, step.before, step.after)
        for step in sorted(update.steps, key=lambda step: -step.instance)
        if versions.get(step.instance, NO_VERSION) != step.before
    )
    update = replace(
        update,
        state=UpdateState.ROLLING_BACK,
        steps=steps,
        is_backward=True,
        finished_ms=0,
        reason=why,
    )
    service = replace(service, version=service.undo.version, rules=service.undo.rules)
    return with_latest(service, with_events(update, event))


def without_unused_versions(service: Service) -> Service:
    used = {service.version}
    for instance in service.instances:
        used.update((instance.version, instance.job_version))
    if service.undo:
        used.add(service.undo.version)
    if service.undo or service.active_update:
        for step in service.updates[-1].steps:
            used.update((step.before, step.after))
    versions = tuple(each for each in service.versions if each.number in used)
    return service if versions == service.versions else replace(service, versions=versions)

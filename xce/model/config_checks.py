"""What one table of `cluster.toml` says of another must hold."""

from collections.abc import Collection

from xce.model import limits
from xce.model.config import Settings
from xce.model.config_entries import BUILT_IN_CAPS
from xce.model.config_values import write_number
from xce.model.errors import InvalidInput
from xce.model.groups import EVERYONE
from xce.model.site import Group, Members, Queue, Resource, ResourceKind, Threshold
from xce.model.text import quoted
from xce.model.toml_text import KeyPath, Table, nearest
from xce.model.values import LOAD_INDICES


def check_references(settings: Settings, document: Table) -> None:
    _check_nesting(settings.user_groups, "user_groups", document)
    _check_nesting(settings.host_groups, "host_groups", document)
    queues = {queue.name: queue for queue in settings.queues}
    resources = {resource.name: resource for resource in settings.resources}

    for queue in settings.queues:
        _check_thresholds(queue.thresholds, resources, ("queues", queue.name), document)
        with document.blaming("queues", queue.name, "preempts"):
            _check_preempts(queue, queues)
    for rule in settings.hosts:
        _check_thresholds(rule.thresholds, resources, ("hosts", rule.hosts), document)
        for label in rule.labels:
            if label.name in resources:
                with document.blaming("hosts", rule.hosts, "labels", label.name):
                    raise InvalidInput("a resource has this name too. Rename one of them.")
    for limit in settings.limits:
        with document.blaming("limits", limit.name, "queues"):
            _check_queues(limit.queues, queues)
        for cap in limit.caps:
            if cap.resource not in BUILT_IN_CAPS:
                with document.blaming("limits", limit.name, "resources", cap.resource):
                    if _numeric(cap.resource, resources).script and cap.percent:
                        raise InvalidInput(
                            "a script gives this resource, so it has no fixed total to take a "
                            "percentage of. Give a number."
                        )


def _check_nesting(groups: tuple[Group, ...], header: str, document: Table) -> None:
    members = {group.name: group.members for group in groups}
    heights: dict[str, int] = {}

    def height(name: str, trail: tuple[str, ...]) -> int:
        if name in trail:
            cycle = " -> ".join((*trail[trail.index(name) :], name))
            with document.blaming(header, name):
                raise InvalidInput(f"this group contains itself ({cycle}). Break the cycle.")
        if len(trail) + heights.get(name, 1) > limits.GROUP_DEPTH:
            with document.blaming(header, trail[0]):
                raise InvalidInput(
                    f"groups nest more than {limits.GROUP_DEPTH} deep. Flatten them."
                )
        if name not in heights:
            inner = (entry.removeprefix("!") for entry in members[name])
            below = (height(entry, (*trail, name)) for entry in inner if entry in members)
            heights[name] = 1 + max(below, default=0)
        return heights[name]

    for name in members:
        height(name, ())


def _check_queues(entries: Members, queues: Collection[str]) -> None:
    for entry in entries:
        name = entry.removeprefix("!")
        if name not in queues and name != EVERYONE and not any(mark in name for mark in "*?["):
            raise InvalidInput(
                f"there is no queue {quoted(name)}. The nearest is '{nearest(name, queues)}'."
            )


def _check_preempts(queue: Queue, queues: dict[str, Queue]) -> None:
    _check_queues(queue.preempts, queues)
    for name in queue.preempts:
        if name != EVERYONE and name in queues and queues[name].priority >= queue.priority:
            raise InvalidInput(
                f"queue '{name}' has priority {queues[name].priority}, and '{queue.name}' "
                f"({queue.priority}) can only preempt a lower one. Change a priority."
            )


def _check_thresholds(
    thresholds: tuple[Threshold, ...],
    resources: dict[str, Resource],
    path: KeyPath,
    document: Table,
) -> None:
    for threshold in thresholds:
        name, schedule, stop = threshold.name, threshold.schedule, threshold.stop
        with document.blaming(*path, "thresholds", name):
            high_is_good = LOAD_INDICES.get(name)
            if high_is_good is None:
                high_is_good = _numeric(name, resources, LOAD_INDICES).high_is_good
            if schedule is None or stop is None:
                continue
            if stop > schedule if high_is_good else stop < schedule:
                raise InvalidInput(
                    f"a {'low' if high_is_good else 'high'} {name} is bad, so with schedule at "
                    f"{write_number(schedule)} and stop at {write_number(stop)}, jobs would "
                    "start and be suspended at once. Swap the two."
                )


def _numeric(name: str, resources: dict[str, Resource], others: Collection[str] = ()) -> Resource:
    resource = resources.get(name)
    if resource is None:
        known = [*others, *resources]
        hint = f" The nearest known name is '{nearest(name, known)}'." if known else ""
        raise InvalidInput(
            f"there is no {'load index or ' if others else ''}resource {quoted(name)}.{hint} "
            "For a resource that only workers report, add a [resources.NAME] table."
        )
    if resource.kind != ResourceKind.NUMERIC:
        raise InvalidInput(f"this is a {resource.kind.name.lower()} resource. Name a numeric one.")
    return resource

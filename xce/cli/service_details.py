"""How services and their updates look to people."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from xce.cli.job_tables import counts_text, elapsed, local
from xce.cli.render import Row, change_line, pairs_text, print_fields, print_line, print_rows
from xce.client.service_results import Instance, Service, ServiceDiff
from xce.client.update_results import Update, UpdateSettings
from xce.model.text import counted
from xce.model.units import format_duration, format_size

_VALUE_CHARACTERS = 200  # Of a setting that is shown, such as a script.


def ranges_text(numbers: Iterable[int]) -> str:
    """Such as `0-2,5`."""
    parts = []
    for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(parts)


def _state_text(update: Update) -> str:
    return update.state.replace("_", " ")


def progress_text(update: Update) -> str:
    text = _state_text(update)
    if update.steps and not update.finished:
        states = [step.state for step in update.steps]
        text += f", {states.count('done')} of {counted(len(states), 'instance')} done"
        text += f", {states.count('failed')} failed" * ("failed" in states)
    if update.reason.startswith(f"{text} by "):
        return update.reason
    return text + f": {update.reason}" * bool(update.reason)


def service_row(service: Service) -> Row:
    update = service.update
    return {
        "OWNER": service.owner,
        "ENVIRONMENT": service.environment,
        "NAME": service.name,
        "RUNNING": f"{service.counts['running']}/{service.size}",
        "OTHERS": counts_text(service.counts | {"running": 0}),
        "VERSION": service.version,
        "TIER": service.tier,
        "CPUS": service.cpus_used,
        "MEMORY": format_size(service.mem_used) if service.mem_used else None,
        "GPUS": service.gpus_used or None,
        "UPDATE": "being removed" if service.removed else update and _state_text(update),
    }


def _instance_row(instance: Instance) -> Row:
    return {
        "INSTANCE": instance.number,
        "STATE": instance.state,
        "VERSION": instance.version,
        "JOB": instance.job_id,
        "WORKER": instance.worker,
        "ADDRESS": instance.address,
        "PORTS": pairs_text(instance.ports) if len(instance.ports) > 1 else None,
        "SINCE": local(instance.since),
        "RESTARTS": instance.restarts,
        "REASON": instance.reason,
    }


def print_settings(settings: Mapping[str, str]) -> None:
    print()
    for key, value in settings.items():
        print_line(f"{key} = {value[:_VALUE_CHARACTERS]}{'...' * (len(value) > _VALUE_CHARACTERS)}")


def print_service(service: Service) -> None:
    update = service.update
    print_fields(
        (
            ("Service", service.full_name + " (being removed)" * service.removed),
            ("Instances", f"{service.size} ({counts_text(service.counts) or 'none'})"),
            ("Version", service.version),
            ("Update", update and f"{update.number}, by {update.user}, {progress_text(update)}"),
        )
    )
    if service.instances:
        print()
        print_rows(list(map(_instance_row, service.instances)))
    links: list[Row] = [
        {"INSTANCE": instance.number, "LINK": name, "URL": url}
        for instance in service.instances
        for name, url in instance.links.items()
    ]
    if links:
        print()
        print_rows(links)
    print_settings(service.settings)


def print_diff(diff: ServiceDiff) -> None:
    print_fields(
        (
            ("Service", diff.full_name + " (new)" * diff.new),
            ("Added", ranges_text(diff.added)),
            ("Removed", ranges_text(diff.removed)),
            ("Changed", ranges_text(diff.changed)),
            ("Left alone", ranges_text(diff.unchanged)),
        )
    )
    if diff.keys:
        print()
    for change in diff.keys:
        print_line(change_line(change.key, change.old, change.new))


def update_row(update: Update) -> Row:
    return {
        "UPDATE": update.number,
        "STATE": _state_text(update),
        "VERSION": update.version,
        "BY": update.user,
        "STARTED": local(update.started_at),
        "TOOK": elapsed(update.started_at, update.finished_at),
        "REASON": update.reason,
    }


def _settings_text(settings: UpdateSettings) -> str:
    parts = [
        f"{settings.group_size} at a time" + " in strict groups" * settings.strict,
        f"watched for {format_duration(settings.watch_ms)}",
        "with rollback" if settings.rollback else "without rollback",
    ]
    if settings.only:
        parts.append(f"only {ranges_text(settings.only)}")
    if settings.pulse_ms:
        parts.append(f"a pulse every {format_duration(settings.pulse_ms)}")
    return ", ".join(parts)


def print_update(update: Update) -> None:
    print_fields(
        (
            ("Update", f"{update.number} of {update.service}, to version {update.version}"),
            ("State", progress_text(update)),
            ("By", update.user),
            ("Settings", _settings_text(update.settings)),
            ("Started", local(update.started_at)),
            ("Pulsed", local(update.pulsed_at)),
            ("Finished", local(update.finished_at)),
        )
    )
    steps: list[Row] = [
        {
            "INSTANCE": step.instance,
            "BEFORE": step.before or "none",
            "AFTER": step.after or "none",
            "STATE": step.state,
            "FAILURES": step.failures,
        }
        for step in update.steps
    ]
    for rows in filter(None, (steps, event_rows([update], with_numbers=False))):
        print()
        print_rows(rows)


def event_rows(updates: Sequence[Update], *, with_numbers: bool) -> list[Row]:
    return [
        {
            "UPDATE": update.number if with_numbers else None,
            "TIME": local(event.at),
            "INSTANCE": event.instance,
            "BY": event.user,
            "EVENT": event.text,
            "MESSAGE": event.message,
        }
        for update in updates
        for event in update.events
    ]

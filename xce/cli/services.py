"""`xce service`."""

from typing import Any

import click
from msgspec.structs import replace

from xce.cli import service_details
from xce.cli.definition_files import given
from xce.cli.job_values import Checked
from xce.cli.options import (
    as_usage_error,
    completed,
    connection_options,
    file_argument,
    json_option,
    with_client,
)
from xce.cli.render import print_json, print_results, print_rows
from xce.cli.service_changes import Outcome, changing
from xce.cli.service_waits import Wait
from xce.cli.update_flags import update_flags
from xce.client.blocking import Client
from xce.client.service_results import ServiceChange
from xce.client.service_values import parse_instances, parse_name
from xce.client.update_results import Update
from xce.model import limits
from xce.model.text import counted

_INSTANCES = Checked("instances", parse_instances)
_name_argument = click.argument(
    "name", type=Checked("name", parse_name), shell_complete=completed("services")
)


def _rolling(
    change: ServiceChange, done: str, old_jobs: dict[int, str | None] | None = None
) -> Outcome:
    if number := change.update:
        return Outcome(change, done, lambda wait: wait.for_update(number, "rolled_forward"))
    return Outcome(change, done, lambda wait: wait.for_running(old_jobs or {}))


@click.group()
@connection_options
def service() -> None:
    """Keep programs running, and update them a few instances at a time.

    NAME is NAME, ENVIRONMENT/NAME or OWNER/ENVIRONMENT/NAME. INSTANCES are numbers, as in 0,2-4.
    FILE may be - for standard input.
    """


@service.command()
@file_argument
@update_flags
@changing(waits=True)
def apply(client: Client, file: str, message: str | None, **update: Any) -> Outcome:
    """Make a service from a file, or start a rolling update of it.

    \b
      name = "web"
      command = ["python3", "-m", "http.server", "{port.http}"]
      ports = ["http"]
      instances = 3
    """
    change = client.apply_service(**given(file), update=update, message=message)
    return _rolling(change, "Applied {}")


@service.command()
@file_argument
@update_flags
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything would change.")
@json_option
@with_client
def diff(client: Client, /, file: str, exit_code: bool, as_json: bool, **update: Any) -> None:
    """Show the instances and the keys that applying a file would change."""
    found = client.diff_service(**given(file), update=update)
    if as_json:
        print_json(found.to_json())
    else:
        service_details.print_diff(found)
    differs = found.new or found.added or found.removed or found.changed or found.keys
    click.get_current_context().exit(1 if exit_code and differs else 0)


@service.command("list")
@click.option("--owner", "--user", metavar="NAME", help="Only this user's.")
@click.option("--environment", metavar="NAME", help="Only those in this environment.")
@json_option
@with_client
def list_services(
    client: Client, owner: str | None, environment: str | None, as_json: bool
) -> None:
    """List everyone's services, with what they hold."""
    with as_usage_error():
        found = client.services(owner=owner, environment=environment, with_instances=as_json)
    none = "There are no such services. Make one with: xce service apply FILE"
    print_results(found, as_json, service_details.service_row, none)


@service.command()
@_name_argument
@json_option
@with_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a service's instances, their addresses, and its latest update."""
    found = client.service(name)
    if as_json:
        print_json(found.to_json())
    else:
        service_details.print_service(found)


@service.command()
@_name_argument
@click.argument("number", type=click.IntRange(1, 2**31 - 1), required=False)
@click.option(
    "--instance",
    type=click.IntRange(0, limits.INSTANCES - 1),
    metavar="N",
    help="Only this instance's part.",
)
@json_option
@with_client
def updates(
    client: Client, name: str, number: int | None, instance: int | None, as_json: bool
) -> None:
    """List a service's updates, or show the steps and events of one."""
    if number:
        update = _narrowed(client.service_update(name, number), instance)
        if as_json:
            print_json(update.to_json())
        else:
            service_details.print_update(update)
        return
    found = client.service_updates(name)
    none = "It has had no update."
    if instance is not None:
        whole = (client.service_update(each.service, each.number) for each in found)
        found = [part for each in whole if (part := _narrowed(each, instance)).steps]
        none = f"No update that is kept has touched instance {instance}."
        if not as_json and (rows := service_details.event_rows(found, with_numbers=True)):
            print_rows(rows)
            return
    print_results(found, as_json, service_details.update_row, none)


def _narrowed(update: Update, instance: int | None) -> Update:
    if instance is None:
        return update
    return replace(
        update,
        steps=tuple(step for step in update.steps if step.instance == instance),
        events=tuple(event for event in update.events if event.instance == instance),
    )


@service.command()
@_name_argument
@click.argument("count", metavar="N", type=click.IntRange(0, limits.INSTANCES))
@changing(waits=True)
def scale(client: Client, name: str, count: int, message: str | None) -> Outcome:
    """Add or remove instances, so that it has N."""
    change = client.scale_service(name, count, message=message)
    return _rolling(change, f"Scaling {{}} to {counted(count, 'instance')}")


@service.command()
@_name_argument
@click.argument("instances", type=_INSTANCES, nargs=-1)
@changing(waits=True)
def restart(client: Client, name: str, instances: tuple[str, ...], message: str | None) -> Outcome:
    """Replace the jobs of some instances, or of all. Stopped ones start again."""
    numbers = parse_instances(instances) if instances else None
    before = client.service(name)
    old_jobs = {
        each.number: each.job_id if each.state != "pending" else None
        for each in before.instances
        if not numbers or each.number in numbers
    }
    change = client.restart_service(before.full_name, numbers, message=message)
    return _rolling(change, "Restarting {}", old_jobs)


@service.command()
@_name_argument
@changing(waits=True)
def stop(client: Client, name: str, message: str | None) -> Outcome:
    """End all instances. They stay down until a restart or an apply."""
    change = client.stop_service(name, message=message)
    return Outcome(change, "Stopping {}", lambda wait: wait.for_stopped(None))


@service.command()
@_name_argument
@click.argument("instances", type=_INSTANCES, nargs=-1, required=True)
@changing(waits=True)
def kill(client: Client, name: str, instances: tuple[str, ...], message: str | None) -> Outcome:
    """End some instances. They stay down until a restart or an apply."""
    numbers = parse_instances(instances)
    change = client.stop_service(name, numbers, message=message)
    done = f"Stopping {counted(len(numbers), 'instance')} of {{}}"
    return Outcome(change, done, lambda wait: wait.for_stopped(numbers))


@service.command()
@_name_argument
@changing(waits=True)
def remove(client: Client, name: str, message: str | None) -> Outcome:
    """End all instances, and forget the service and its updates."""
    return Outcome(client.remove_service(name, message=message), "Removing {}", Wait.for_removal)


@service.command()
@_name_argument
@changing(waits=False)
def pause(client: Client, name: str, message: str | None) -> Outcome:
    """Have the update change no further instance."""
    return Outcome(client.pause_update(name, message=message), "Paused {}")


@service.command()
@_name_argument
@changing(waits=True)
def resume(client: Client, name: str, message: str | None) -> Outcome:
    """Let a paused update go on."""
    before = client.service(name)
    change = client.resume_update(before.full_name, message=message)
    wanted = "rolled_back" if before.update and before.update.backward else "rolled_forward"
    return Outcome(change, "Resumed {}", lambda wait: wait.for_update(change.update, wanted))


@service.command()
@_name_argument
@changing(waits=False)
def abort(client: Client, name: str, message: str | None) -> Outcome:
    """End the update where it is. Each instance keeps the version that it has."""
    return Outcome(client.abort_update(name, message=message), "Aborted the update of {}")


@service.command()
@_name_argument
@changing(waits=True)
def rollback(client: Client, name: str, message: str | None) -> Outcome:
    """Bring back what ran before the latest update."""
    change = client.roll_back_update(name, message=message)
    return Outcome(
        change, "Rolling {} back", lambda wait: wait.for_update(change.update, "rolled_back")
    )


@service.command()
@_name_argument
@changing(waits=False)
def pulse(client: Client, name: str, message: str | None) -> Outcome:
    """Let an update that needs pulses go on for its interval."""
    return Outcome(client.pulse_update(name, message=message), "Pulsed {}")

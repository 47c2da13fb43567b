"""`xce volume`."""

import click

from xce.cli.job_tables import local
from xce.cli.lending_values import role_argument, warn_if_role_is_new, worker_argument
from xce.cli.options import as_usage_error, connection_options, json_option, with_client
from xce.cli.render import Row, print_json, print_notice, print_results
from xce.client.blocking import Client
from xce.client.offer_results import Loan
from xce.model import limits
from xce.model.offers import DISK
from xce.model.units import format_size


@click.group()
@connection_options
def volume() -> None:
    """List, create or destroy the directories that outlast frameworks' tasks."""


@volume.command("list")
@json_option
@with_client
def list_volumes(client: Client, as_json: bool) -> None:
    """List the persistent volumes."""
    found = [each for each in client.loans() if each.kind == "volume"]
    print_results(found, as_json, _row, "No volumes.")


def _row(found: Loan) -> Row:
    mebibytes = found.amounts.resources.get(DISK)
    return {
        "ROLE": found.role,
        "HOST": found.host,
        "NAME": found.name,
        "SIZE": mebibytes and format_size(mebibytes * limits.MIB),
        "USER": found.user,
        "STATE": "deleting" if found.deleting else "ok",
        "CREATED": local(found.since),
    }


@volume.command()
@role_argument
@worker_argument
@click.argument("name")
@click.option("--size", metavar="SIZE", help="Claim this much of the host's `disk`, such as 10G.")
@click.option("--user", metavar="NAME", help="Whose it is.  [default: the role's name]")
@json_option
@with_client
def create(
    client: Client,
    role_name: str,
    host: str,
    name: str,
    size: str | None,
    user: str | None,
    as_json: bool,
) -> None:
    """Make a volume for a role on a host."""
    known = client.roles()
    with as_usage_error():
        client.create_volume(role_name, host, name, size=size, user=user)
    warn_if_role_is_new(known, role_name)
    if as_json:
        print_json({"role": role_name, "host": host, "name": name})
    else:
        print_notice(f"Created the volume {name} of role {role_name} on {host}.")


@volume.command()
@role_argument
@worker_argument
@click.argument("name")
@json_option
@with_client
def destroy(client: Client, role_name: str, host: str, name: str, as_json: bool) -> None:
    """Have a volume that no task uses deleted, with all its files."""
    with as_usage_error():
        client.destroy_volume(role_name, host, name)
    if as_json:
        print_json({"role": role_name, "host": host, "name": name})
    else:
        print_notice(f"The volume {name} is listed as deleting until {host} has deleted it.")

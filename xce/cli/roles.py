"""`xce role`."""

from typing import Any

import click

from xce.cli.lending_values import (
    amount_options,
    amounts_text,
    loan_row,
    role_argument,
    warn_if_role_is_new,
    worker_argument,
)
from xce.cli.options import as_usage_error, connection_options, json_option, with_client
from xce.cli.render import Row, print_fields, print_json, print_notice, print_results, print_rows
from xce.client.blocking import Client
from xce.client.offer_results import Loan, Role
from xce.model.errors import Refused, Status
from xce.model.text import quoted


@click.group()
@connection_options
def role() -> None:
    """Set frameworks' weights and guarantees, and reserve for them on hosts."""


def _find(client: Client, name: str) -> Role | None:
    return next((each for each in client.roles() if each.name == name.strip()), None)


def _existing(client: Client, name: str) -> Role:
    if found := _find(client, name):
        return found
    raise Refused(Status.NOT_FOUND, f"there is no role {quoted(name)}: see `xce role list`")


def _reserved(client: Client, name: str) -> list[Loan]:
    return [e for e in client.loans() if e.kind == "reserved" and e.role == name.strip()]


def _terms(found: Role) -> str:
    return (
        f"weight {found.weight:g}; guarantee {amounts_text(found.guarantee) or 'none'}; "
        f"other users {','.join(found.users) or 'none'}"
    )


@role.command("set")
@role_argument
@click.option("--weight", metavar="N", default="1", help="Among other roles.  [default: 1]")
@amount_options
@click.option(
    "--user",
    "users",
    metavar="NAME",
    multiple=True,
    help="A user or group that may use it, beside the user of its own name. Repeatable.",
)
@json_option
@with_client
def set_role(
    client: Client, /, role_name: str, users: tuple[str, ...], as_json: bool, **terms: Any
) -> None:
    """Replace a role's weight, the amounts that it is guaranteed, and its users."""
    earlier = _find(client, role_name)
    names = [name for each in users for name in each.split(",")]
    with as_usage_error():
        client.set_role(role_name, users=names, **terms)
    found = _existing(client, role_name)
    if as_json:
        print_json(found.to_json())
        return
    print_notice(f"Set the role {found.name}: {_terms(found)}.")
    if earlier and _terms(earlier) != _terms(found):  # What was left out is gone.
        print_notice(f"That replaces: {_terms(earlier)}.")


@role.command("list")
@json_option
@with_client
def list_roles(client: Client, as_json: bool) -> None:
    """List the roles that are set or in use, with what they hold."""
    print_results(client.roles(), as_json, _row, "No roles. Make one with: xce role set ROLE")


def _row(found: Role) -> Row:
    return {
        "ROLE": found.name,
        "WEIGHT": f"{found.weight:g}",
        "GUARANTEE": amounts_text(found.guarantee),
        "USERS": ",".join(found.users),
        "FRAMEWORKS": found.frameworks,
        "HOLDS": amounts_text(found.holds),
        "SHARE": f"{found.share:.0%}",
    }


@role.command()
@role_argument
@json_option
@with_client
def show(client: Client, role_name: str, as_json: bool) -> None:
    """Show one, with what it has reserved on each host."""
    found, reserved = _existing(client, role_name), _reserved(client, role_name)
    if as_json:
        print_json(found.to_json() | {"reserved": [each.to_json() for each in reserved]})
        return
    print_fields((header.capitalize(), value) for header, value in _row(found).items())
    if reserved:
        print()
        print_rows(list(map(loan_row, reserved)))


@role.command()
@role_argument
@json_option
@with_client
def remove(client: Client, role_name: str, as_json: bool) -> None:
    """Drop a role's weight, guarantee and users. What it has reserved stays."""
    with as_usage_error():
        client.remove_role(role_name)
    if as_json:
        print_json({"name": role_name.strip()})
        return
    print_notice(f"Removed the role {role_name}.")
    if _reserved(client, role_name):
        print_notice(f"What it has reserved stays: see `xce role show {role_name}`.")


@role.command()
@role_argument
@worker_argument
@amount_options
@click.option("--user", metavar="NAME", help="Who is charged.  [default: the role's name]")
@json_option
@with_client
def reserve(client: Client, /, role_name: str, host: str, as_json: bool, **amounts: Any) -> None:
    """Keep some of what is free on a host for this role's frameworks alone."""
    _check_has_amount(amounts)
    known = client.roles()
    with as_usage_error():
        client.reserve_for_role(role_name, host, **amounts)
    warn_if_role_is_new(known, role_name)
    _report_reserved(client, role_name, host, as_json)


@role.command()
@role_argument
@worker_argument
@amount_options
@json_option
@with_client
def unreserve(client: Client, /, role_name: str, host: str, as_json: bool, **amounts: Any) -> None:
    """Give back some of what it has reserved on a host, and no task uses."""
    _check_has_amount(amounts)
    with as_usage_error():
        client.unreserve_for_role(role_name, host, **amounts)
    _report_reserved(client, role_name, host, as_json)


def _check_has_amount(given: dict[str, Any]) -> None:
    if all(given[key] is None for key in ("cpus", "mem", "gpus")):
        raise click.UsageError("Say how much: give --cpus, --mem or --gpus.")


def _report_reserved(client: Client, name: str, host: str, as_json: bool) -> None:
    found = [each for each in _reserved(client, name) if each.host == host.strip()]
    if as_json:
        print_json([each.to_json() for each in found])
    else:
        amounts = " and ".join(amounts_text(each.amounts) for each in found) or "nothing"
        print_notice(f"Role {name} now has {amounts} reserved on {host}.")

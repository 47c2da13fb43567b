"""`xce token` and `xce audit`."""

import os
import sys
from pathlib import Path

import click

from xce.cli.job_tables import local
from xce.cli.options import DURATION, as_usage_error, json_option, with_client
from xce.cli.render import print_json, print_notice, print_table
from xce.client.access_results import Token
from xce.client.blocking import Client
from xce.model.errors import XceError
from xce.model.identity import Role
from xce.model.tokens import ID_CHARACTERS, hash_token
from xce.net.role_files import connection_text, create_file

ROLES = click.Choice([role.name.lower() for role in Role], case_sensitive=False)


@click.group()
def token() -> None:
    """Make, list and revoke tokens."""


@token.command()
@click.option("--user", metavar="NAME", required=True, help="Whose it is. For a daemon, a label.")
@click.option(
    "--role",
    type=ROLES,
    default="user",
    show_default=True,
    help="A worker's token joins. A host's vouches for the users who are logged in there.",
)
@click.option("--ttl", type=DURATION, help="How long it lasts.  [default: 90d; for a daemon, 365d]")
@click.option(
    "--only", metavar="GLOB", help="The names that a worker may take, or a host may vouch for."
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a whole new file for that role, in place of printing the token.",
)
@json_option
@with_client
def create(
    client: Client,
    user: str,
    role: str,
    ttl: int | None,
    only: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Make a token, and print it. It can't be shown again."""
    if output and os.path.lexists(output):
        raise XceError(f"{output} already exists. Nothing was changed. Name another file.")
    with as_usage_error():
        made = client.create_token(
            user, role=role, ttl=None if ttl is None else ttl / 1000, only=only
        )
    shown = made.to_json()
    if output:
        try:
            create_file(output, connection_text(Role[role.upper()], client._settings, made.token))
        except OSError as error:
            client.revoke_token(made.id)
            raise XceError(
                f"Can't write {output}: {error.strerror}. The new token was revoked: "
                "name another file."
            ) from None
        if role == "worker":
            print_notice("To let its hosts' users in without tokens, add a `host_token` to it.")
        del shown["token"]
    if as_json:
        print_json(shown)
    elif not output:
        click.echo(made.token)
    print_notice(f"Token {made.id} for {made.user} ({role}) expires at {local(made.expires_at)}.")


@token.command("list")
@click.option("--all", "-a", "everything", is_flag=True, help="Also those that no longer count.")
@json_option
@with_client
def list_tokens(client: Client, everything: bool, as_json: bool) -> None:
    """List the tokens by their ids, with their connections to the primary."""
    found = client.tokens(all=everything)
    if as_json:
        print_json([each.to_json() for each in found])
    else:
        headers = ("ID", "USER", "ROLE", "ONLY", "STATE", "EXPIRES", "MADE BY", "CONNECTIONS")
        print_table(headers, map(_row, found))


def _row(each: Token) -> tuple[object, ...]:
    state = f"revoked by {each.revoked_by}" if each.revoked_by else each.state
    expires, maker = local(each.expires_at) or "never", each.created_by or "controller.toml"
    return each.id, each.user, each.role, each.only, state, expires, maker, each.connections


@token.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--user", metavar="NAME", help="Revoke all of this user's tokens.")
@json_option
@with_client
def revoke(client: Client, ids: tuple[str, ...], user: str | None, as_json: bool) -> None:
    """Revoke tokens, and close their connections. An ID of - reads a token from stdin."""
    if bool(ids) == bool(user):
        raise click.UsageError("Give ids from `xce token list`, or --user.")
    if user and not (ids := tuple(each.id for each in client.tokens() if each.user == user)):
        raise XceError(f"{user} has no valid token: see `xce token list`.")
    revoked = []
    own_id = hash_token(client._credentials.token)[:ID_CHARACTERS]
    for each in sorted(ids, key=lambda each: each.lower() == own_id):  # Nothing can follow that.
        with as_usage_error():
            text = sys.stdin.read(2048) if each == "-" else each
            revoked.append(gone := client.revoke_token(text))
        print_notice(f"Token {gone.id} of {gone.user} is revoked.")
    if as_json:
        print_json([each.to_json() for each in revoked])


@click.command()
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    default=50,
    show_default=True,
    help="How many to list.",
)
@json_option
@with_client
def audit(client: Client, limit: int, as_json: bool) -> None:
    """List who has changed the cluster, the latest first.

    `xce show` lists who has changed a job.
    """
    found = client.audit(limit=limit)
    if as_json:
        print_json([each.to_json() for each in found])
    elif found:
        rows = ((local(each.at), each.user, each.role, each.token, each.text) for each in found)
        print_table(("TIME", "USER", "ROLE", "TOKEN", "CHANGE"), rows)
    else:
        print_notice("Nobody has changed the cluster yet.")

"""`xce cluster`: resize the cluster, and check on it."""

import time

import click

from xce.cli.options import DURATION, completed, json_option, max_wait_option, with_client
from xce.cli.render import print_json, print_notice, print_table
from xce.client.blocking import Client
from xce.model.errors import XceError
from xce.model.units import format_duration, format_size

_POLL_SECONDS = 0.1


@click.group()
def cluster() -> None:
    """Add, remove and check controllers."""


@cluster.command()
@click.argument("member", metavar="NAME=HOST:PORT")
@click.option("--wait", is_flag=True, help="Return once it is a voter.")
@max_wait_option
@json_option
@with_client
def add(client: Client, member: str, wait: bool, max_wait: float | None, as_json: bool) -> None:
    """Add a controller. It is a learner until it has caught up, and then votes."""
    name, equals, address = (part.strip() for part in member.partition("="))
    if not equals:
        raise click.BadParameter("Give it as NAME=HOST:PORT, such as c4=host4:7301.")
    client.add_controller(name, address)
    wait, since = wait or max_wait is not None, time.monotonic()
    if not (votes := _votes(client, name)):
        standing = f"Waiting for {name} to catch up" if wait else f"{name} is a learner"
        print_notice(
            f"{standing}. If it is not running yet, start it on its host:\n"
            f"  xce controller --config controller.toml --name {name} --data-dir DIRECTORY"
        )
    while wait and not votes:
        if max_wait is not None and time.monotonic() - since > max_wait:
            raise XceError(
                f"{name} is still a learner after {format_duration(round(max_wait * 1000))}. "
                "It stays a member: check its log, and `xce ctrlstatus`."
            )
        time.sleep(_POLL_SECONDS)
        votes = _votes(client, name)
    if as_json:
        print_json({"name": name, "voter": votes})
    elif votes:
        print_notice(f"{name} is a voter.")


def _votes(client: Client, name: str) -> bool:
    controllers = client.status().controllers
    return any(each.name == name and each.role in ("standby", "primary") for each in controllers)


@cluster.command()
@click.argument("name")
@json_option
@with_client
def remove(client: Client, name: str, as_json: bool) -> None:
    """Remove a controller, dead or alive, unless the rest would have no quorum."""
    client.remove_controller(name)
    print_notice(
        f"{name} is no longer a member. Stop it, and list the remaining members in every "
        "controller.toml before you delete its data directory."
    )
    if (left := len(client.status().controllers)) % 2 == 0:
        print_notice(f"Warning: {left} controllers survive no more failures than {left - 1}.")
    if as_json:
        print_json({"removed": name, "controllers": left})


@cluster.command()
@click.argument("name")
@json_option
@with_client
def transfer(client: Client, name: str, as_json: bool) -> None:
    """Make NAME the primary, and return once it has taken over."""
    client.transfer_primary(name)
    if as_json:
        print_json({"primary": name})
    else:
        print_notice(f"{name} is the primary.")


@cluster.command()
@json_option
@with_client
def snapshot(client: Client, as_json: bool) -> None:
    """Have every controller take a snapshot now."""
    taken = client.snapshot()
    if as_json:
        print_json(taken.to_json())
    else:
        click.echo(f"The primary's snapshot at LSN {taken.lsn} has {format_size(taken.size)}.")


@cluster.command()
@json_option
@with_client
def verify(client: Client, as_json: bool) -> None:
    """Compare all controllers' states at one place in the log (LSN). Exits 1 unless all agree."""
    found = client.verify()
    if as_json:
        print_json(found.to_json())
    else:
        rows = ((each.name, found.lsn, each.digest, each.error) for each in found.controllers)
        print_table(("NAME", "LSN", "DIGEST", "PROBLEM"), rows)
    if not found.ok:
        raise XceError(
            "Not every controller showed the primary's state. If one differs from the majority, "
            "stop it, move its data directory aside and start it again."
        )


@cluster.command()
@click.argument("worker", required=False, shell_complete=completed("hosts"))
@json_option
@with_client
def reconcile(client: Client, worker: str | None, as_json: bool) -> None:
    """Compare what one worker, or each, runs with the state, and mend any difference."""
    count = client.reconcile(worker)
    if as_json:
        print_json({"workers": count})
    else:
        click.echo(f"Workers that are joining again, to be compared: {count}")


@click.command()
@click.option("--older-than", type=DURATION, required=True, help="Such as 10m, or 0 for all.")
@json_option
@with_client
def prune(client: Client, older_than: int, as_json: bool) -> None:
    """Forget finished jobs now, without waiting for `finished_retain`. The history keeps them."""
    count = client.prune(older_than / 1000)
    if as_json:
        print_json({"pruned": count})
    else:
        click.echo(f"Finished jobs forgotten: {count}")

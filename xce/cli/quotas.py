"""`xce quota`."""

from collections.abc import Iterator

import click

from xce.cli.options import as_usage_error, connection_options, json_option, with_client
from xce.cli.render import Row, print_json, print_notice, print_rows
from xce.client.blocking import Client
from xce.client.quota_results import Owner, TierUse
from xce.model.units import format_size

_UNUSED_QUOTA = TierUse("preferred", dedicated=False, jobs=0, cpus=0, mem=0, gpus=0)


@click.group()
@connection_options
def quota() -> None:
    """Set, show or remove what owners may hold in the preferred tier."""


def _report(client: Client, owner: str, done: str, as_json: bool) -> None:
    if as_json:
        print_json(client.quotas(owner)[0].to_json())
    else:
        print_notice(f"{done} the quota of {owner}.")


@quota.command("set")
@click.argument("owner")
@click.option("--cpus", metavar="N", help="CPUs, such as 64 or 0.5.  [default: no limit]")
@click.option("--mem", metavar="SIZE", help="Memory, such as 256G.  [default: no limit]")
@click.option("--gpus", metavar="N", help="GPUs.  [default: no limit]")
@json_option
@with_client
def set_quota(
    client: Client, owner: str, cpus: str | None, mem: str | None, gpus: str | None, as_json: bool
) -> None:
    """Replace an owner's whole quota, which counts preferred jobs on shared hosts."""
    with as_usage_error():
        client.set_quota(owner, cpus=cpus, mem=mem, gpus=gpus)
    _report(client, owner, "Set", as_json)
    if (cpus, mem, gpus) == (None, None, None) and not as_json:
        print_notice("It has no limits. For some, give --cpus, --mem or --gpus.")


@quota.command()
@click.argument("owner")
@json_option
@with_client
def remove(client: Client, owner: str, as_json: bool) -> None:
    """Take an owner's quota away."""
    with as_usage_error():
        client.remove_quota(owner)
    _report(client, owner, "Removed", as_json)


@quota.command()
@click.argument("owner", required=False)
@json_option
@with_client
def show(client: Client, owner: str | None, as_json: bool) -> None:
    """List owners' use by tier, on shared and dedicated hosts, beside their quotas."""
    with as_usage_error():
        found = client.quotas(owner)
    if as_json:
        print_json([each.to_json() for each in found])
    elif found:
        print_rows([row for each in found for row in _rows(each)])
    else:
        print_notice("Nobody has a quota, or holds anything. Give one with: xce quota set OWNER")


def _rows(owner: Owner) -> Iterator[Row]:
    uses = {(use.tier, use.dedicated): use for use in owner.use}
    if owner.quota:
        uses = {("preferred", False): _UNUSED_QUOTA} | uses
    parts = [_use_cells(use, owner) for use in uses.values()]
    blank: Row = dict.fromkeys(_use_cells(_UNUSED_QUOTA, owner))
    for position, part in enumerate(parts or [blank | {"JOBS": 0}]):
        totals = {"SERVICES": owner.services, "INSTANCES": owner.instances}
        totals["CRON"] = owner.cron_entries
        # They are the owner's, and not a tier's.
        shown = {name: count if count and not position else None for name, count in totals.items()}
        yield {"OWNER": owner.name, **part, **shown}


def _use_cells(use: TierUse, owner: Owner) -> Row:
    cpus, mem, gpus = str(use.cpus), format_size(use.mem), str(use.gpus)
    if (limit := owner.quota) and use.tier == "preferred" and not use.dedicated:
        cpus += f"/{'any' if limit.cpus is None else limit.cpus}"
        mem += f"/{'any' if limit.mem is None else format_size(limit.mem)}"
        gpus += f"/{'any' if limit.gpus is None else limit.gpus}"
    return {
        "TIER": use.tier,
        "HOSTS": "dedicated" if use.dedicated else "shared",
        "JOBS": use.jobs,
        "CPUS": cpus,
        "MEMORY": mem,
        "GPUS": gpus,
    }

"""`xce init`: the files for a new cluster."""

import os
import pwd
import shlex
from pathlib import Path

import click

from xce.cli.render import print_notice
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput
from xce.model.text import check_name
from xce.net.settings import parse_founders


def current_user() -> str:
    """The name that the system has for this process, whatever $USER says."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--controller",
    "entries",
    metavar="NAME=HOST:PORT",
    multiple=True,
    required=True,
    help="A controller, at the address that every other host dials. Give 1, 3 or 5.",
)
@click.option("--name", metavar="CLUSTER", default="xce", show_default=True, help="Its name.")
def init(directory: Path, entries: tuple[str, ...], name: str) -> None:
    """Write the keys and settings of a new cluster into DIR.

    Each role gets one file that holds all it needs. You become the cluster's admin.
    """
    from xce.net.founding import found_cluster

    try:
        check_name(name, "cluster")
        founders = parse_founders(part for entry in entries for part in entry.split(","))
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    admin = current_user()
    found_cluster(directory, name, founders, admin)
    for warning in _warnings(founders):
        print_notice(f"Warning: {warning}")
    print_notice(_next_steps(directory, name, founders, admin))


def _warnings(founders: dict[str, str]) -> list[str]:
    warnings = []
    if (count := len(founders)) % 2 == 0:
        warnings.append(
            f"{count} controllers survive no more failures than {count - 1}, since a majority "
            "must be up. An odd number is better."
        )
    hosts = {name: split_address(address)[0].lower() for name, address in founders.items()}
    local = [
        name
        for name, host in hosts.items()
        if host in ("localhost", "::1") or host.startswith("127.")
    ]
    if 0 < len(local) < count:
        warnings.append(
            f"other hosts can't reach the loopback address of {', '.join(local)}. "
            "Unless all run on one host, start again with addresses that they can dial."
        )
    return warnings


def _next_steps(directory: Path, name: str, founders: dict[str, str], admin: str) -> str:
    def path(file: str) -> str:
        return shlex.quote(str(directory / file))

    return "\n".join(
        [
            f"Wrote the files of cluster {name} to {directory}, with {admin} as its admin.",
            "All but cluster.toml hold secrets: keep them private.",
            "",
            "1. Copy controller.toml to each controller's host, and start every one of them:",
            *(
                f"     xce controller --config controller.toml --name {founder} "
                f"--data-dir /var/lib/xce/{founder}    # {address}"
                for founder, address in founders.items()
            ),
            "2. Copy worker.toml to each host that runs jobs, and start it:",
            "     xce worker --config worker.toml",
            "   As root, it runs each job as its owner, and that host's users need no token.",
            "   On a host that only submits, use: xce submit-host --config submit-host.toml",
            "3. Copy client.toml to ~/.config/xce/client.toml, or name it:",
            f"     xce status --config {path('client.toml')}",
            "4. To change queues or timers, edit cluster.toml and apply it:",
            f"     xce config apply {path('cluster.toml')} --config {path('client.toml')}",
        ]
    )

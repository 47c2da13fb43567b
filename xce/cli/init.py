"""`xce init`: the files for a new cluster."""

import os
import pwd
import shlex
import sys
from pathlib import Path

import click

from xce.cli.render import print_notice
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput
from xce.model.text import check_name
from xce.net.role_values import parse_founders
from xce.net.unit_files import UNITS, is_hidden, unit_texts, writing_units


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
@click.option(
    "--program",
    metavar="PATH",
    help="Where xce is on the cluster's hosts, for the systemd units.  [default: where it is here]",
)
def init(directory: Path, entries: tuple[str, ...], name: str, program: str | None) -> None:
    """Write the keys, settings and systemd units of a new cluster into DIR.

    Each role gets one file that holds all it needs. You become the cluster's admin.
    """
    from xce.net.founding import found_cluster

    try:
        check_name(name, "cluster")
        founders = parse_founders(part for entry in entries for part in entry.split(","))
        command = _own_command() if program is None else [program]
        units = unit_texts(command)
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    admin = current_user()
    with writing_units(directory / UNITS, units):
        found_cluster(directory, name, founders, admin)
    for warning in _warnings(founders):
        print_notice(f"Warning: {warning}")
    print_notice(_next_steps(directory, name, founders, admin, command[0]))


def _own_command() -> list[str]:
    script = Path(sys.executable).with_name("xce")
    return [str(script)] if script.exists() else [sys.executable, "-m", "xce"]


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


def _next_steps(
    directory: Path, name: str, founders: dict[str, str], admin: str, program: str
) -> str:
    def path(file: str) -> str:
        return shlex.quote(str(directory / file))

    hidden = "   Their sandbox hides that path: install XCE elsewhere, and edit their ExecStart."
    return "\n".join(
        [
            f"Wrote the files of cluster {name} to {directory}, with {admin} as its admin.",
            f"All but cluster.toml and {UNITS}/ hold secrets: keep them private.",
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
            "5. For the HTTP API and the dashboard, copy api.toml to any host, and start it:",
            "     xce api --config api.toml --listen 127.0.0.1:7300",
            "6. To run these under systemd instead, put each host's files in /etc/xce, copy",
            f"   {path(UNITS)}/* to /etc/systemd/system, and enable the units that it needs:",
            f"     systemctl enable --now xce-controller@{next(iter(founders))} xce-worker xce-api",
            f"   They run {program}.",
            *([hidden] if is_hidden(program) else []),
            "7. Check the result, on any host and with any of these files:",
            f"     xce doctor --config {path('client.toml')}",
        ]
    )

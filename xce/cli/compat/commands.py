"""`xce compat`: installing and running the commands of LSF and Slurm."""

import os
import shlex
import sys
from pathlib import Path

import click

from xce.cli.compat import installing
from xce.cli.compat.catalogue import COMMANDS
from xce.cli.options import connection_options, json_option, open_client
from xce.cli.render import print_json, print_notice
from xce.model.errors import InvalidInput
from xce.model.text import printable

_UNKNOWN_CLUSTER = "xce"


@click.group()
@connection_options
def compat() -> None:
    """Use XCE by the commands of LSF and Slurm, such as bsub and sbatch."""


@compat.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@json_option
@connection_options
def install(directory: Path, as_json: bool) -> None:
    """Write the commands to DIR/bin, and DIR/env.sh, which puts them on $PATH.

    Nothing changes for anyone who does not source that file. With --config, it also sets
    $XCE_CONFIG. Jobs that use srun or blaunch need DIR and XCE on their first host.

    \b
      xce compat install ~/xce-compat
      . ~/xce-compat/env.sh
      bsub -K hostname
    """
    directory, config = directory.absolute(), click.get_current_context().meta.get("xce.config")
    installing.install(
        directory, _cluster_name(config), Path(config).absolute() if config else None
    )
    script = str(directory / "env.sh")
    if as_json:
        print_json({"directory": str(directory), "env": script, "commands": list(COMMANDS)})
    else:
        print_notice(f"Wrote {len(COMMANDS)} commands. To use them in this shell, run:")
        print(f". {printable(shlex.quote(script))}")


def _cluster_name(config: str | None) -> str:
    """The commands may be installed before there is a cluster."""
    try:
        with open_client() as client:
            name = client.status().cluster
    except InvalidInput:
        if config:
            raise
        name = None
    return name if name and "/" not in name and name[0] != "." else _UNKNOWN_CLUSTER


@compat.command(context_settings={"allow_interspersed_args": False})
@click.argument("name", metavar="COMMAND", type=click.Choice(list(COMMANDS)))
@click.argument("words", metavar="[ARG]...", nargs=-1, type=click.UNPROCESSED)
@connection_options
def run(name: str, words: tuple[str, ...]) -> None:
    """Run one of the commands without installing it.

    \b
      xce compat run bjobs -a
      xce compat run sbatch --help
    """
    from xce.cli.compat import running

    context = click.get_current_context()
    if config := context.meta.get("xce.config"):
        os.environ["XCE_CONFIG"] = os.path.abspath(config)
    if timeout_ms := context.meta.get("xce.timeout"):
        os.environ["XCE_TIMEOUT"] = f"{timeout_ms}ms"
    program = Path(sys.argv[0]).resolve()
    home = program.parents[1] if program.name == name and installing.is_installed(program) else None
    context.exit(running.run(name, words, home))

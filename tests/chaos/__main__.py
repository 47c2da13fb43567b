"""The command line of scripts/chaos."""

import random
import signal
import tempfile
from pathlib import Path

import click

from tests.chaos.isolation import missing_requirement, run_isolated
from xce.model.units import parse_duration

LONGEST_SECONDS = 6 * 3600  # The history of calls is kept in memory.


def read_seconds(context, parameter, text):
    try:
        seconds = parse_duration(text) / 1000
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not 1 <= seconds <= LONGEST_SECONDS:
        raise click.BadParameter("give a duration from 1s to 6h")
    return seconds


def make_directory(keep):
    if keep is None:
        return Path(tempfile.mkdtemp(prefix="xce-chaos-"))
    try:
        keep.mkdir(parents=True, exist_ok=True)
        if any(keep.iterdir()):
            raise click.UsageError(f"{keep} is not empty: give --keep a new directory")
    except OSError as error:
        raise click.UsageError(f"can't use {keep}: {error.strerror}. Give --keep another") from None
    return keep


@click.command()
@click.option(
    "--duration",
    "seconds",
    default="30m",
    show_default=True,
    callback=read_seconds,
    help="How long to strike, up to 6h.",
)
@click.option("--once", is_flag=True, help="Instead, strike briefly with each kind of fault.")
@click.option("--seed", type=int, help="Decides the schedule of faults.  [default: random]")
@click.option("--controllers", type=click.Choice([3, 5]), default=3, show_default=True)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="Keep the logs and the schedule in this new directory. A failed run's are always kept.",
)
def main(seconds, once, seed, controllers, keep):
    """Run real controllers and workers under load and faults, and check them from outside.

    It needs root. All of it happens in namespaces of its own, which end with it.
    """
    if problem := missing_requirement():
        raise click.ClickException(problem)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    options = {
        "directory": str(make_directory(keep)),
        "keep": keep is not None,
        "seed": random.randrange(10**6) if seed is None else seed,
        "controllers": controllers,
        "seconds": None if once else seconds,
    }
    raise SystemExit(run_isolated("tests.chaos.run", options, (0 if once else seconds) + 600))


if __name__ == "__main__":
    main(prog_name="scripts/chaos")

"""`xce up` and `xce down`: a cluster on this machine, for trying things and for one user's work."""

import os
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from xce.cli.daemons import CPUS, DIRECTORY
from xce.cli.options import SIZE, json_option
from xce.cli.render import print_json_line, print_notice
from xce.model import limits
from xce.model.errors import InvalidInput, XceError
from xce.model.text import counted
from xce.net.client_search import find_client_file
from xce.net.local_paths import (
    current_local_directory,
    default_local_directory,
    remember_local_directory,
)

if TYPE_CHECKING:
    from xce.cli.local_cluster import LocalCluster

MOST_WORKERS = 64
WATCH_SECONDS = 0.25


@click.command()
@click.option(
    "--dir",
    "directory",
    type=DIRECTORY,
    help="Where its files, state and logs go.  [default: ~/.local/state/xce/local]",
)
@click.option(
    "--workers",
    type=click.IntRange(0, MOST_WORKERS),
    metavar="N",
    help="How many workers.  [default: as last time, or 1]",
)
@click.option(
    "--cpus", type=CPUS, metavar="N", help="CPUs of each worker.  [default: as last time, or all]"
)
@click.option("--mem", type=SIZE, help="Memory of each worker.  [default: as last time, or all]")
@click.option(
    "--gpus",
    type=click.IntRange(0, limits.GPUS),
    metavar="N",
    help="GPUs of each worker.  [default: as last time, or those that it finds]",
)
@click.option("--detach", "-d", is_flag=True, help="Return once it is ready, and leave it running.")
@json_option
def up(
    directory: Path | None,
    workers: int | None,
    cpus: int | None,
    mem: int | None,
    gpus: int | None,
    detach: bool,
    as_json: bool,
) -> None:
    """Run three controllers, workers and the dashboard on this machine.

    It prints a link that logs you in. If the cluster is already up, this starts whichever process
    is missing, prints a new link and returns.
    """
    from xce.cli.local_cluster import LocalCluster
    from xce.cli.local_processes import interrupt_on_stop_signals

    if mem == 0:
        raise click.BadParameter("Offer more than 0, or leave it out.", param_hint="'--mem'")
    cluster = LocalCluster(directory or Path(default_local_directory()))
    was_up = bool(cluster.running())
    interrupt_on_stop_signals()
    started = cluster.start(workers, cpus, mem, gpus, with_api=True)
    try:
        link = _announce(cluster, started, was_up)
        if as_json:
            api, _, token = link.partition("/#token=")
            found = {"directory": cluster.directory, "config": cluster.client_file}
            login = {"api": api or None, "token": token or None, "dashboard": link or None}
            print_json_line({name: str(path) for name, path in found.items()} | login)
        if detach or was_up:
            print_notice(f"Stop it with: {_command('down', cluster)}")
            return
        print_notice("Press Ctrl-C to stop it.")
        _watch(cluster)
    except KeyboardInterrupt:
        if detach or was_up:
            raise
        _stop(cluster, kill_jobs=False)


@click.command()
@click.option(
    "--dir", "directory", type=DIRECTORY, help="Its directory.  [default: of the latest `xce up`]"
)
@click.option("--kill-jobs", is_flag=True, help="End the running jobs too.")
def down(directory: Path | None, kill_jobs: bool) -> None:
    """Stop the cluster of `xce up`, and keep its state.

    Running jobs go on, and the next `xce up` picks them up.
    """
    from xce.cli.local_cluster import LocalCluster

    cluster = LocalCluster(directory or Path(current_local_directory()))
    if cluster.exists():
        _stop(cluster, kill_jobs=kill_jobs)
    elif directory is None:
        print_notice("No local cluster is running.")
    else:
        raise InvalidInput(f"{directory} holds no cluster of `xce up`. Check the path after --dir.")


def advice_if_stopped(config: str | None) -> str:
    """A line to add when no primary has answered, if the cluster is a stopped one of `xce up`."""
    from xce.cli.local_cluster import LocalCluster

    with suppress(OSError, XceError):
        if path := find_client_file(config):
            cluster = LocalCluster(Path(path).parent)
            if cluster.exists() and not cluster.running():
                start = _command("up --detach", cluster)
                return f"\nThe cluster in {cluster.directory} is stopped. Start it with: {start}"
    return ""


def _announce(cluster: "LocalCluster", started: list[str], was_up: bool) -> str:
    """Return the link to the dashboard, which is empty if there is none."""
    from xce.cli.local_cluster import LOGIN_TTL

    controllers = counted(len(cluster.members), "controller")
    size = f"{controllers} and {counted(len(cluster.worker_names()), 'worker')}"
    if not was_up:
        print_notice(f"The cluster in {cluster.directory} is ready: {size}.")
    elif started:
        print_notice(f"The cluster in {cluster.directory} is ready: started {', '.join(started)}.")
    else:
        print_notice(f"The cluster in {cluster.directory} is already up: {size}.")
    for name, address in cluster.removed().items():
        print_notice(
            f"{name} runs, but is not a member. To take it back: xce cluster add {name}={address}"
        )
    try:
        remember_local_directory(cluster.directory)
        found = os.path.samefile(find_client_file(None) or "", cluster.client_file)
    except (OSError, InvalidInput):  # Such as a home directory that can't be written to.
        found = False
    if not found:
        print_notice(
            "For commands to use this cluster, run: "
            f"export XCE_CONFIG={shlex.quote(str(cluster.client_file))}"
        )
    elif not was_up and cluster.worker_names():
        print_notice("Try it with: xce run -- hostname")
    try:
        link = cluster.login_link()
    except XceError as error:  # The cluster runs all the same.
        print_notice(f"Warning: there is no link to the dashboard: {error}")
        return ""
    print_notice(f"The dashboard, logged in for {LOGIN_TTL}: {link}")
    return link


def _watch(cluster: "LocalCluster") -> None:
    """Report the processes that end, until all have. People kill them to see a failover."""
    before = cluster.running()
    while before:
        time.sleep(WATCH_SECONDS)
        with cluster.locked():  # Waits out an `xce down`, whose processes end on purpose.
            now = cluster.running()
        for name in before:
            if now and name not in now:
                print_notice(f"{name} has ended. Start it again with: {_command('up', cluster)}")
        before = now
    print_notice("The cluster has stopped.")


def _stop(cluster: "LocalCluster", *, kill_jobs: bool) -> None:
    from xce.cli.local_cluster import LocalCluster

    outcome = "has stopped" if cluster.running() else "was not running"
    jobs = cluster.stop(kill_jobs=kill_jobs)
    print_notice(f"The cluster in {cluster.directory} {outcome}. Its state stays for `xce up`.")
    if jobs and kill_jobs:
        print_notice(f"Ended {counted(jobs, 'running job')}.")
    elif jobs:
        print_notice(
            f"Left {counted(jobs, 'job')} running, for the next `xce up` to pick up. "
            f"To end that too: {_command('down', cluster)} --kill-jobs"
        )
    default = LocalCluster(Path(default_local_directory()))
    if Path(current_local_directory()) == cluster.directory and default.running():
        remember_local_directory(default.directory)


def _command(name: str, cluster: "LocalCluster") -> str:
    implied = {default_local_directory(), current_local_directory()}
    if {Path(directory).resolve() for directory in implied} == {cluster.directory}:
        return f"xce {name}"
    return f"xce {name} --dir {shlex.quote(str(cluster.directory))}"

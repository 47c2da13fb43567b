"""`xce controller` and `xce worker`: the daemons, which stay in the foreground."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from xce.cli.daemon_logs import log_options, log_to_stderr
from xce.cli.options import SIZE
from xce.model import limits
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput
from xce.model.text import check_name
from xce.model.tokens import hash_token
from xce.net.local_paths import state_directory
from xce.net.settings import (
    ConnectionSettings,
    load_controller_settings,
    load_host_settings,
    load_worker_settings,
)

DIRECTORY = click.Path(file_okay=False, path_type=Path)
CPUS = click.IntRange(1, limits.MILLICPUS // 1000)
GPUS = click.IntRange(0, limits.GPUS)

Given = TypeVar("Given")
Parsed = TypeVar("Parsed")


@click.command()
@click.option("--config", metavar="FILE", required=True, help="The cluster's controller.toml.")
@click.option("--name", metavar="NAME", required=True, help="Which of its controllers this is.")
@click.option(
    "--data-dir",
    type=DIRECTORY,
    required=True,
    help="Where its log and snapshots go: on a local disk, and for this controller alone.",
)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="The address to bind, if not the one that others dial, such as 0.0.0.0:7301.",
)
@click.option(
    "--await-restore",
    is_flag=True,
    help="If this founds the cluster, take no jobs until a backup has been committed.",
)
@log_options
def controller(
    config: str,
    name: str,
    data_dir: Path,
    listen: str | None,
    await_restore: bool,
    log_level: str,
    log_format: str,
) -> None:
    """Run a controller, until SIGTERM or Ctrl-C."""
    try:
        if listen is not None:
            split_address(listen)
    except InvalidInput as error:
        raise click.BadParameter(str(error), param_hint="'--listen'") from None
    settings = load_controller_settings(config)

    from xce.controller.daemon import run_controller

    log_to_stderr(log_level, log_format)
    run_controller(
        settings,
        name=name,
        data_dir=data_dir.absolute(),
        listen=listen,
        await_restore=await_restore,
    )


@click.command()
@click.option("--config", metavar="FILE", required=True, help="The cluster's worker.toml.")
@click.option("--name", metavar="NAME", help="Its name in the cluster.  [default: the host's]")
@click.option(
    "--data-dir",
    type=DIRECTORY,
    help="Where its journal and jobs' output go.  "
    "[default: ~/.local/state/xce/workers/CLUSTER/NAME]",
)
@click.option("--cpus", type=CPUS, metavar="N", help="The CPUs to offer.  [default: all]")
@click.option("--mem", type=SIZE, help="The memory to offer.  [default: all]")
@click.option("--gpus", type=GPUS, metavar="N", help="The GPUs to offer.  [default: all]")
@click.option("--label", multiple=True, metavar="K=V", help="A fact that jobs can select hosts by.")
@click.option("--resource", multiple=True, metavar="K=N", help="An amount that jobs can claim.")
@click.option("--taint", multiple=True, metavar="K=V", help="Take only jobs that tolerate this.")
@click.option(
    "--ports",
    metavar="FIRST-LAST",
    help="The ports to give to jobs that ask for one, or `none`.  [default: 20000-24999]",
)
@click.option(
    "--address",
    metavar="HOST",
    help="Where others reach those ports.  [default: the one that it dials the controllers from]",
)
@click.option(
    "--systemd-unit",
    metavar="NAME",
    default="",
    help="The service that runs this, as root. Jobs then get a scope of their own beside it.",
)
@log_options
def worker(
    config: str,
    name: str | None,
    data_dir: Path | None,
    cpus: int | None,
    mem: int | None,
    gpus: int | None,
    label: tuple[str, ...],
    resource: tuple[str, ...],
    taint: tuple[str, ...],
    ports: str | None,
    address: str | None,
    systemd_unit: str,
    log_level: str,
    log_format: str,
) -> None:
    """Run jobs on this host, until SIGTERM or Ctrl-C.

    Jobs keep running when the worker stops, and it picks them up when it starts again.
    """
    name = os.uname().nodename if name is None else name
    try:
        check_name(name, "worker", limits.HOST_NAME_CHARACTERS)
    except InvalidInput as error:
        raise click.BadParameter(str(error), param_hint="'--name'") from None
    if mem == 0:
        raise click.BadParameter("Offer more than 0, or leave it out.", param_hint="'--mem'")
    if systemd_unit and not re.fullmatch(r"[A-Za-z0-9:_.@\\-]{1,247}\.service", systemd_unit):
        problem = "Give a service's whole name, such as xce-worker.service."
        raise click.BadParameter(problem, param_hint="'--systemd-unit'")

    from xce.worker.network import DEFAULT_PORTS
    from xce.worker.offer_text import (
        parse_address,
        parse_labels,
        parse_ports,
        parse_resources,
        parse_taints,
    )

    labels, taints = _parse(parse_labels, label, "--label"), _parse(parse_taints, taint, "--taint")
    resources = _parse(parse_resources, resource, "--resource")
    if shared := {each.name for each in labels} & {each.name for each in resources}:
        raise click.UsageError(f"{min(shared)} is both a label and a resource. Rename one of them.")
    port_range = DEFAULT_PORTS if ports is None else _parse(parse_ports, ports, "--ports")
    address = None if address is None else _parse(parse_address, address, "--address")
    settings = load_worker_settings(config)

    from xce.worker.agent import run_worker
    from xce.worker.host import Offer

    log_to_stderr(log_level, log_format)
    data_dir = data_dir.absolute() if data_dir else _default_data_directory(settings, name)
    offer = Offer(cpus, mem, gpus, labels, taints, resources, address, port_range)
    run_worker(settings, name=name, data_dir=data_dir, offer=offer, unit=systemd_unit)


@click.command("submit-host")
@click.option("--config", metavar="FILE", required=True, help="The cluster's submit-host.toml.")
@log_options
def submit_host(config: str, log_level: str, log_format: str) -> None:
    """Let this host's users in without tokens, and run no jobs.

    A worker does the same on its own host. It runs until SIGTERM or Ctrl-C.
    """
    settings = load_host_settings(config)

    from xce.worker.login_service import run_submit_host

    log_to_stderr(log_level, log_format)
    run_submit_host(settings)


def _parse(parse: Callable[[Given], Parsed], given: Given, option: str) -> Parsed:
    try:
        return parse(given)
    except InvalidInput as error:
        raise click.BadParameter(str(error), param_hint=f"'{option}'") from None


def _default_data_directory(settings: ConnectionSettings, name: str) -> Path:
    """Apart by name too, since hosts often share a home directory."""
    cluster = settings.cluster_id or hash_token(settings.ca)
    return Path(state_directory(), "workers", cluster[:12], name)

"""`xce provider`."""

import getpass
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from xce.cli.daemon_logs import log_options, log_to_stderr
from xce.cli.executor import short_id
from xce.cli.job_tables import local
from xce.cli.options import (
    DURATION,
    SIZE,
    Function,
    as_usage_error,
    connect,
    connection_options,
    decorated,
    json_option,
    with_client,
)
from xce.cli.render import Row, print_fields, print_json, print_results, print_rows
from xce.client.blocking import Client
from xce.client.operations.providers import parse_template
from xce.client.provider_results import Provider
from xce.client.result_base import label_texts
from xce.model import limits
from xce.model.errors import Refused, Status
from xce.model.providers import Supply, Template
from xce.model.text import check_name, quoted
from xce.model.units import format_duration, format_size
from xce.net.local_paths import state_directory
from xce.net.settings import load_worker_settings

if TYPE_CHECKING:
    from xce.bridges.provider.errands import Hosts

HOSTS = click.IntRange(0, limits.PROVIDED_HOSTS)
FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def _duration_option(name: str, default: str, help: str) -> Callable[[Function], Function]:
    return click.option(name, type=DURATION, default=default, show_default=True, help=help)


script_timeout_option = _duration_option(
    "--script-timeout", "2m", "Kill a script that runs this long."
)


def supply_options(function: Function) -> Function:
    """Add the keywords of `_serve`."""
    flags = [
        click.option("--max", "most", type=HOSTS, metavar="N", required=True, help="Most hosts."),
        click.option(
            "--min",
            "fewest",
            type=HOSTS,
            metavar="N",
            default=0,
            show_default=True,
            help="Hosts to keep when idle.",
        ),
        _duration_option("--idle", "10m", "Return a host that has had no job for this long."),
        _duration_option("--join-timeout", "10m", "Return one whose worker is away this long."),
        log_options,
        connection_options,
    ]
    return decorated(function, flags)


@click.group()
@connection_options
def provider() -> None:
    """Start hosts for waiting jobs, and return idle ones."""


@provider.command()
@click.option("--name", metavar="NAME", required=True, help="Its hosts' names start with this.")
@click.option("--script", type=FILE, required=True, help="The program that starts and ends them.")
@script_timeout_option
@supply_options
def run(name: str, script: Path, script_timeout: int, **options: Any) -> None:
    """Provide hosts through your own script, until SIGTERM or Ctrl-C."""
    from xce.bridges.provider.script import ScriptedHosts

    _serve(name, ScriptedHosts(name, script, script_timeout), **options)


@provider.command("local")
@click.option("--name", metavar="NAME", default="local", help="Its name.  [default: local]")
@click.option("--worker-config", type=FILE, required=True, help="The cluster's worker.toml.")
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where its workers' files go.  [default: ~/.local/state/xce/providers/CLUSTER/NAME]",
)
@click.option("--cpus", type=int, metavar="N", default=1, help="Of each worker.  [default: 1]")
@click.option("--mem", type=SIZE, default="1G", show_default=True, help="Of each worker.")
@click.option("--label", multiple=True, metavar="K=V", help="A fact that jobs can select them by.")
@click.option("--resource", multiple=True, metavar="K=N", help="An amount that jobs can claim.")
@click.option("--taint", multiple=True, metavar="K=V", help="Take only jobs that tolerate this.")
@click.option(
    "--ports",
    metavar="FIRST-LAST",
    default="61000-64999",
    show_default=True,
    help="The ports for jobs, which the workers share out, or `none`.",
)
@supply_options
def run_local(
    name: str,
    worker_config: Path,
    directory: Path | None,
    cpus: int,
    mem: int,
    label: tuple[str, ...],
    resource: tuple[str, ...],
    taint: tuple[str, ...],
    ports: str,
    **options: Any,
) -> None:
    """Provide workers on this machine, until SIGTERM or Ctrl-C."""
    from xce.bridges.provider.local import LocalHosts
    from xce.model.session_checks import check_supply
    from xce.worker.offer_text import parse_labels, parse_ports

    with as_usage_error():
        fields = {"name": "worker", "cpus": cpus, "mem": f"{mem}B", "resources": resource}
        fields |= {"labels": label_texts(parse_labels(label)), "taints": taint}
        template = parse_template(fields | {"user": getpass.getuser() if os.getuid() else ""})
        check_supply(Supply((template,)))
        whole = parse_ports(ports)
    size = max(1, len(whole) // max(1, options["most"]))
    shares = [whole[start : start + size] for start in range(0, len(whole), size)]
    cluster = short_id(load_worker_settings(worker_config))
    directory = directory or Path(state_directory(), "providers", cluster, name)
    hosts = LocalHosts(directory.absolute(), worker_config.absolute(), template, shares)
    _serve(name, hosts, **options)


def _serve(
    name: str,
    hosts: "Hosts",
    *,
    most: int,
    fewest: int,
    idle: int,
    join_timeout: int,
    log_level: str,
    log_format: str,
) -> None:
    with as_usage_error():
        check_name(name, "provider")
    if fewest > most:
        raise click.UsageError("--min is above --max. Lower the one, or raise the other.")

    import uvloop

    from xce.bridges.provider.daemon import run_provider
    from xce.client.asynchronous import AsyncClient

    client, bounds = connect(AsyncClient), Supply((), fewest, most, idle, join_timeout)
    log_to_stderr(log_level, log_format)
    uvloop.run(run_provider(client, name, hosts, bounds))


@provider.command()
@click.argument("script", type=FILE)
@script_timeout_option
@json_option
def check(script: Path, script_timeout: int, as_json: bool) -> None:
    """Ask a script for its templates, and list them. It needs no cluster."""
    import asyncio

    from xce.bridges.provider.script import ScriptedHosts

    templates = asyncio.run(ScriptedHosts("check", script, script_timeout).templates())
    if as_json:
        print_json(list(map(_template_json, templates)))
    else:
        print_rows(list(map(_template_row, templates)))


def _template_json(template: Template) -> dict[str, object]:
    return {
        "name": template.name,
        "cpus": template.cpus,
        "mem": template.memory_bytes,
        "gpus": template.gpus,
        "labels": {each.name: each.value for each in template.labels},
        "taints": label_texts(template.taints),
        "resources": {each.name: each.amount for each in template.resources},
        "user": template.user or None,
    }


def _template_row(template: Template) -> Row:
    return {
        "TEMPLATE": template.name,
        "CPUS": template.cpus,
        "MEM": format_size(template.memory_bytes) if template.memory_bytes else None,
        "GPUS": template.gpus or None,
        "LABELS": ",".join(label_texts(template.labels)),
        "TAINTS": ",".join(label_texts(template.taints)),
        "RESOURCES": ",".join(f"{each.name}={each.amount}" for each in template.resources),
        "USER": template.user,
    }


@provider.command("list")
@json_option
@with_client
def list_providers(client: Client, as_json: bool) -> None:
    """List the providers, and count their hosts."""
    print_results(client.providers(), as_json, _row, "No providers.")


@provider.command()
@click.argument("name")
@json_option
@with_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a provider, and each of its hosts."""
    found = next((each for each in client.providers(name) if each.name == name), None)
    if found is None:
        problem = f"There is no provider {quoted(name)}. See `xce provider list`."
        raise Refused(Status.NOT_FOUND, problem)
    if as_json:
        print_json(found.to_json())
        return
    fields = {header.capitalize(): value for header, value in _row(found).items()}
    fields["Idle"] = format_duration(found.idle_ms)
    fields["Join timeout"] = format_duration(found.join_timeout_ms)
    fields["Paused until"] = local(found.paused_until)
    print_fields(fields.items())
    if found.hosts:
        print()
        print_rows(
            [
                {"HOST": e.name, "TEMPLATE": e.template, "STATE": e.state, "SINCE": local(e.since)}
                for e in found.hosts
            ]
        )


def _row(found: Provider) -> Row:
    counts = Counter(each.state for each in found.hosts)
    return {
        "NAME": found.name,
        "STATE": "connected" if found.connected else "silent",
        "TEMPLATES": ",".join(found.templates),
        "MIN": found.minimum,
        "MAX": found.maximum,
        "HOSTS": ", ".join(f"{count} {state}" for state, count in counts.items()) or 0,
        "FAILURES": found.failures or None,
        "PROBLEM": found.problem,
    }

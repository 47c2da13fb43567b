"""`xce executor`."""

import click

from xce.cli.daemon_logs import log_options, log_to_stderr
from xce.cli.options import (
    DURATION,
    SIZE,
    Parsed,
    as_usage_error,
    completed,
    connect,
    connection_options,
)
from xce.client.values import parse_cpus
from xce.model.text import check_name
from xce.model.tokens import hash_token
from xce.net.settings import ConnectionSettings

SHORTEST_LEASE_MS = 1000


@click.command()
@click.option("--name", metavar="NAME", required=True, help="The site's name in this cluster.")
@click.option(
    "--site-config",
    metavar="FILE",
    required=True,
    shell_complete=completed("files"),
    help="The other cluster's client.toml. All jobs run there as its token's user.",
)
@click.option(
    "--pool", metavar="NAME", default="remote", show_default=True, help="The pool of its nodes."
)
@click.option(
    "--site-queue", metavar="NAME", help="The queue to use there.  [default: the site's default]"
)
@click.option(
    "--site-pool",
    metavar="NAME",
    multiple=True,
    help="Offer only the site's workers in this pool. Repeatable.  [default: all]",
)
@click.option(
    "--lease",
    type=DURATION,
    default="2m",
    show_default=True,
    help="How long a lease lasts. Jobs outlive the executor by half of it.",
)
@click.option(
    "--start-timeout",
    type=DURATION,
    default="1m",
    show_default=True,
    help="Return a job that waits this long at the site.",
)
@click.option(
    "--smallest-cpus", type=Parsed("cpus", parse_cpus), default=0, help="Take no job of fewer CPUs."
)
@click.option("--smallest-mem", type=SIZE, default=0, help="Take no job of less memory.")
@click.option("--allow-root", is_flag=True, help="Accept a token that runs jobs as root there.")
@log_options
@connection_options
def executor(
    name: str,
    site_config: str,
    pool: str,
    site_queue: str | None,
    site_pool: tuple[str, ...],
    lease: int,
    start_timeout: int,
    smallest_cpus: int,
    smallest_mem: int,
    allow_root: bool,
    log_level: str,
    log_format: str,
) -> None:
    """Lease jobs from this cluster, and run them on another.

    It needs an operator's token here, and runs until SIGTERM or Ctrl-C. Only a queue whose `pools`
    has its pool sends it jobs.
    """
    with as_usage_error():
        check_name(name, "site")
        check_name(pool, "pool")
    for option, duration_ms in (("--lease", lease), ("--start-timeout", start_timeout)):
        if duration_ms < SHORTEST_LEASE_MS:
            raise click.BadParameter("Give 1s or more.", param_hint=f"'{option}'")

    import uvloop

    from xce.bridges.executor.daemon import run_executor
    from xce.bridges.executor.translation import Charter
    from xce.client.asynchronous import AsyncClient

    home = connect(AsyncClient)
    site = AsyncClient(site_config, timeout=home.timeout)
    if home._settings.ca == site._settings.ca:
        raise click.UsageError("--site-config names this same cluster. Give the other's file.")
    charter = Charter(
        name,
        short_id(home._settings),
        pool,
        site_queue or "",
        site_pool,
        lease,
        start_timeout,
        smallest_cpus,
        smallest_mem,
        allow_root,
    )
    log_to_stderr(log_level, log_format)
    uvloop.run(run_executor(home, site, charter))


def short_id(settings: ConnectionSettings) -> str:
    return (settings.cluster_id or hash_token(settings.ca))[:12]

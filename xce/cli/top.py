"""`xce top`: the cluster at a glance."""

import os
import sys

import click

from xce.cli.options import DURATION, connect, connection_options, json_option
from xce.model.limits import TREND_MS

_SHORTEST_INTERVAL_MS = 100


@click.command()
@click.option("--once", is_flag=True, help="Print one frame, as it does into a pipe.")
@click.option(
    "--interval",
    "interval_ms",
    type=DURATION,
    default="2s",
    show_default=True,
    help="How often to read the cluster. Each 1,000 workers add a second.",
)
@click.option(
    "--span",
    "span_ms",
    type=DURATION,
    default="15m",
    show_default=True,
    help="How far back the trends go, up to 24h.",
)
@json_option
@connection_options
def top(once: bool, interval_ms: int, span_ms: int, as_json: bool) -> None:
    """Watch the controllers, hosts, queues and latest jobs. Press q to leave."""
    if interval_ms < _SHORTEST_INTERVAL_MS:
        raise click.BadParameter("Give 100ms or more.", param_hint="'--interval'")
    if not 0 < span_ms <= TREND_MS:
        raise click.BadParameter(
            "Give up to 24h. For longer, use `xce usage`.", param_hint="'--span'"
        )
    # `xce --help` and completion import every command's module, and need none of this.
    import asyncio

    from xce.cli.top_overview import Overview
    from xce.cli.top_screen import show_live, show_once
    from xce.client.asynchronous import AsyncClient

    overview = Overview(connect(AsyncClient), interval_ms, span_ms)
    can_redraw = sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
    if once or as_json or not can_redraw:
        asyncio.run(show_once(overview, as_json))
    else:
        click.get_current_context().exit(asyncio.run(show_live(overview)))

"""`xce api`: HTTP and the dashboard. It stays in the foreground."""

import os
import sys

import click

from xce.cli.daemon_logs import log_options, log_to_stderr
from xce.cli.options import TIMEOUT
from xce.client.timeouts import default_timeout_ms
from xce.model.addresses import split_address
from xce.model.errors import InvalidInput
from xce.net.settings import load_api_settings
from xce.net.text_files import blaming_file

FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@click.option("--config", metavar="FILE", required=True, help="The cluster's api.toml.")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    required=True,
    help="The address to bind. Loopback gets plain HTTP, and any other HTTPS.",
)
@click.option("--https", is_flag=True, help="Serve HTTPS on loopback too.")
@click.option(
    "--tls-certificate",
    type=FILE,
    help="Serve HTTPS with this PEM chain.  [default: the self-signed one in api.toml]",
)
@click.option("--tls-key", type=FILE, help="Its key.  [default: in the same file]")
@click.option(
    "--timeout",
    type=TIMEOUT,
    help="How long a request looks for a primary.  [default: $XCE_TIMEOUT, or 10s]",
)
@click.option(
    "--client-timeout",
    type=TIMEOUT,
    default="30s",
    show_default=True,
    help="How long a client may take to send a request, or may leave an answer unread.",
)
@log_options
def api(
    config: str,
    listen: str,
    https: bool,
    tls_certificate: str | None,
    tls_key: str | None,
    timeout: int | None,
    client_timeout: int,
    log_level: str,
    log_format: str,
) -> None:
    """Serve the HTTP API and the dashboard, until SIGTERM or Ctrl-C.

    It keeps no state, so any number can run. Each request is made with its caller's own token.
    """
    try:
        split_address(listen)
    except InvalidInput as error:
        raise click.BadParameter(str(error), param_hint="'--listen'") from None
    if tls_key and not tls_certificate:
        raise click.UsageError("--tls-key needs its certificate. Give --tls-certificate too.")
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # Or this host's locale would decide how callers' text becomes a job's bytes.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    settings = load_api_settings(config)

    from xce.api import listening

    with listening.bind(listen) as listener:
        context = None
        if tls_certificate:
            context = listening.site_context(tls_certificate, tls_key)
        elif https or not listening.is_loopback(listener):
            with blaming_file(config):
                context = listening.own_context(settings)

        from xce.api.server import run_api

        log_to_stderr(log_level, log_format)
        run_api(
            settings.cluster,
            listener,
            context,
            timeout_ms=timeout or default_timeout_ms(),
            patience_seconds=client_timeout / 1000,
        )

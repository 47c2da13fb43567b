"""Options and value types that several commands share."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, TypeVar

import click

from xce.client.timeouts import default_timeout_ms, parse_timeout
from xce.model.errors import InvalidInput
from xce.model.units import parse_duration, parse_size

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from xce.client.base import BaseClient
    from xce.client.blocking import Client

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Kind = TypeVar("Kind", bound="BaseClient")
Function = TypeVar("Function", bound=Callable[..., Any])


class Parsed(click.ParamType):  # type: ignore[type-arg]  # Not generic in click 8.2.
    """A value read by one of our own parsers, whose complaint becomes a usage error."""

    def __init__(self, name: str, parse: Callable[[str], int]) -> None:
        self.name = name
        self._parse = parse

    def convert(
        self, value: str | int, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        if isinstance(value, int):  # Click also passes defaults and converted values through here.
            return value
        try:
            return self._parse(value)
        except InvalidInput as error:
            self.fail(str(error), param, ctx)


SIZE = Parsed("size", parse_size)  # Gives bytes.
DURATION = Parsed("duration", parse_duration)  # Gives milliseconds.
TIMEOUT = Parsed("duration", parse_timeout)  # Likewise, and takes bare seconds too.

file_argument = click.argument("file", type=click.Path(allow_dash=True, readable=False))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
max_wait_option = click.option(
    "--max-wait",
    type=DURATION,
    callback=lambda context, option, value: None if value is None else value / 1000,
    help="Give up after this long, and exit 1.  [default: never]",
)  # Gives seconds.


def completed(
    kind: Literal[
        "files",
        "hosts",
        "queues",
        "states",
        "services",
        "cron",
        "reservations",
        "sessions",
        "roles",
    ],
) -> Callable[[click.Context, click.Parameter, str], list["CompletionItem"]]:
    """For a parameter's `shell_complete`. What that needs is imported only once Tab is pressed."""

    def complete(context: click.Context, _: click.Parameter, typed: str) -> list["CompletionItem"]:
        from xce.cli.completion import offers

        return offers(kind, context, typed)

    return complete


def decorated(command: Function, flags: Sequence[Callable[[Function], Function]]) -> Function:
    """Apply decorators as if they were written above the command in this order."""
    for flag in reversed(flags):
        command = flag(command)
    return command


@contextmanager
def as_usage_error() -> Iterator[None]:
    """What the client refuses to send came from the command line, so the exit code is 2."""
    try:
        yield
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    # All contexts share `meta`, so a value after the command replaces one before it.
    if value is not None:
        context.meta[f"xce.{option.name}"] = value


def connection_options(function: Function) -> Function:
    """Accept `--config` and `--timeout`, and keep them for `open_client`."""
    timeout = click.option(
        "--timeout",
        type=TIMEOUT,
        callback=_remember,
        expose_value=False,
        help="How long to look for a primary.  [default: $XCE_TIMEOUT, or 10s]",
    )
    config = click.option(
        "--config",
        metavar="FILE",
        shell_complete=completed("files"),
        callback=_remember,
        expose_value=False,
        help="The cluster's client.toml.  [default: $XCE_CONFIG, or the usual places]",
    )
    return config(timeout(function))


def open_client() -> "Client":
    """A client for the cluster that the running command's options name."""
    from xce.client.blocking import Client

    return connect(Client)


def connect(kind: type[Kind]) -> Kind:
    context = click.get_current_context()
    try:
        timeout_ms = context.meta.get("xce.timeout") or default_timeout_ms()
    except InvalidInput as error:
        context.fail(str(error))
    return kind(context.meta.get("xce.config"), timeout=timeout_ms / 1000)


def with_client(
    command: Callable[Concatenate["Client", Parameters], Result],
) -> Callable[Parameters, Result]:
    """Add `--config` and `--timeout`, and pass an open client as the first argument.

    Put it below the command's other options, next to the function.
    """

    @functools.wraps(command)
    def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        with open_client() as client:
            return command(client, *arguments, **options)

    return connection_options(run)

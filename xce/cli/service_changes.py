"""What the commands that change a service share: their options, and their report."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from xce.cli.job_values import Checked
from xce.cli.options import (
    Function,
    decorated,
    json_option,
    max_wait_option,
    with_client,
)
from xce.cli.render import print_json, print_notice
from xce.cli.service_waits import Wait
from xce.client.blocking import Client
from xce.client.service_results import ServiceChange
from xce.client.service_values import parse_message
from xce.model.errors import XceError

_message_option = click.option(
    "--message", "-m", type=Checked("text", parse_message), help="Why, for the history."
)


class Outcome(NamedTuple):
    """What a command that changes a service has done, and how to wait for the rest."""

    change: ServiceChange
    done: str  # With `{}` for the service's name.
    wait: Callable[[Wait], str] | None = None


def changing(*, waits: bool) -> Callable[[Callable[..., Outcome]], Callable[..., None]]:
    """Add the options that such commands share, and report the outcome."""
    wait_flag: Callable[[Function], Function] = click.option(
        "--wait", is_flag=True, help="Show progress, and exit 1 unless it ends as wanted."
    )

    def decorate(command: Callable[..., Outcome]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(client: Client, /, as_json: bool, **options: Any) -> None:
            timeout = options.pop("max_wait", None)
            is_waiting = options.pop("wait", False) or timeout is not None
            outcome = command(client, **options)
            wait = Wait(client, outcome.change.full_name, timeout) if is_waiting else None
            _report(outcome, wait, as_json)

        flags = [_message_option, *([wait_flag, max_wait_option] if waits else []), json_option]
        return decorated(with_client(run), flags)

    return decorate


def _report(outcome: Outcome, wait: Wait | None, as_json: bool) -> None:
    change = outcome.change
    if not as_json:
        text = outcome.done if change.changed else "Nothing changed for {}"
        update = f" (update {change.update})" if change.update else ""
        print_notice(f"{text.format(change.full_name)}{update}.")
    problem = ""
    if wait and outcome.wait:
        try:
            problem = outcome.wait(wait)
        except KeyboardInterrupt:
            print_notice(f"The change goes on. See `xce service show {change.full_name}`.")
            raise
    if as_json:
        print_json(change.to_json() | ({"problem": problem or None} if wait else {}))
    if problem:
        raise XceError(problem)

"""`xce message`, for a framework's task that is a shell script."""

import os
import sys

import click

from xce.cli.job_values import JOB_ID
from xce.cli.options import (
    as_usage_error,
    connection_options,
    json_option,
    max_wait_option,
    with_client,
)
from xce.cli.render import print_json, print_line
from xce.client.base import monotonic_ms
from xce.client.blocking import Client
from xce.client.errors import WaitTimeout
from xce.client.session_results import Notice
from xce.model import limits
from xce.model.units import format_size

job_option = click.option(
    "--job", "job_id", metavar="ID", type=JOB_ID, help="The task's job.  [default: $XCE_JOB_ID]"
)


@click.group()
@connection_options
def message() -> None:
    """In a framework's task: send the framework a message, or receive one."""


def _check_is_named(job_id: str | None) -> None:
    if job_id is None and "XCE_JOB_ID" not in os.environ:
        raise click.UsageError("This is not a framework's task. Run it in one, or give --job.")


@message.command()
@click.argument("text", metavar="TEXT|-")
@job_option
@with_client
def send(client: Client, text: str, job_id: str | None) -> None:
    """Send TEXT, or all of stdin, as it is."""
    _check_is_named(job_id)
    most = limits.TASK_MESSAGE_BYTES
    data = sys.stdin.buffer.read(most + 1) if text == "-" else os.fsencode(text)
    if len(data) > most:
        raise click.UsageError(f"The message is over {format_size(most)}. Send it in parts.")
    with as_usage_error():
        client.send_to_framework(data, job_id=job_id)


@message.command()
@job_option
@max_wait_option
@json_option
@with_client
def receive(client: Client, job_id: str | None, max_wait: float | None, as_json: bool) -> None:
    """Wait for the oldest unread message, and print it as it is."""
    _check_is_named(job_id)
    with as_usage_error():
        notice = _oldest(client, job_id, max_wait)
    if as_json:
        print_json(notice.to_json())
    elif sys.stdout.isatty():
        print_line(os.fsdecode(notice.data or b""))
    else:
        sys.stdout.buffer.write(notice.data or b"")
    # One that could not be written stays unread.
    sys.stdout.flush()
    client.task_messages(acknowledge=notice.number, job_id=job_id)


def _oldest(client: Client, job_id: str | None, max_wait: float | None) -> Notice:
    deadline_ms = None if max_wait is None else monotonic_ms() + round(max_wait * 1000)
    while True:
        left_ms = (
            limits.LONG_POLL_MS if deadline_ms is None else max(0, deadline_ms - monotonic_ms())
        )
        if notices := client.task_messages(wait=left_ms / 1000, job_id=job_id):
            return notices[0]
        if not left_ms:
            raise WaitTimeout("No message has come. Try again, or give a longer --max-wait.")

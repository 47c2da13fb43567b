"""`xce host` and `xce queue`: what operators open and close."""

import click

from xce.cli.options import as_usage_error, completed, json_option, max_wait_option, with_client
from xce.cli.render import print_json, print_notice
from xce.client.blocking import Client
from xce.model.text import counted, printable

host_argument = click.argument("name", shell_complete=completed("hosts"))
_queue_argument = click.argument("name", shell_complete=completed("queues"))
reason_option = click.option("--reason", metavar="TEXT", help="Why, for the users to see.")


@click.group()
def host() -> None:
    """Open, close or drain hosts.

    NAME is a worker's name, a glob such as 'gpu*', a host group, or `all`.
    """


def report_hosts(count: int, done: str, as_json: bool) -> None:
    if as_json:
        print_json({"count": count})
    else:
        print_notice(f"{done} {counted(count, 'host')}.")


@host.command("open")
@host_argument
@json_option
@with_client
def open_host(client: Client, name: str, as_json: bool) -> None:
    """Let hosts take jobs again."""
    with as_usage_error():
        report_hosts(client.open_host(name), "Opened", as_json)


@host.command("close")
@host_argument
@reason_option
@json_option
@with_client
def close_host(client: Client, name: str, reason: str | None, as_json: bool) -> None:
    """Give hosts no new jobs. Those that run there go on."""
    with as_usage_error():
        report_hosts(client.close_host(name, reason), "Closed", as_json)


@host.command()
@host_argument
@reason_option
@click.option("--requeue", is_flag=True, help="Stop their jobs, and run those again elsewhere.")
@click.option("--wait", is_flag=True, help="Return only when they have no jobs left.")
@max_wait_option
@json_option
@with_client
def drain(
    client: Client,
    name: str,
    reason: str | None,
    requeue: bool,
    wait: bool,
    max_wait: float | None,
    as_json: bool,
) -> None:
    """Close hosts, and list each as `drained` once it has no jobs."""
    wait = wait or max_wait is not None
    with as_usage_error():
        count = client.drain_host(name, reason, requeue=requeue, wait=wait, timeout=max_wait)
    report_hosts(count, "Drained" if wait else "Began to drain", as_json)


@click.group()
def queue() -> None:
    """Open, close, activate or inactivate a queue.

    An open queue accepts jobs, and an active one starts them.
    """


def _report_queue(client: Client, name: str, as_json: bool) -> None:
    for found in client.queues():
        if found.name != name:
            continue
        if as_json:
            print_json(found.to_json())
        else:
            accepts = "open" if found.open else "closed"
            starts = "active" if found.active else "inactive"
            reason = f" ({printable(found.reason)})" if found.reason else ""
            print_notice(f"The queue {name} is {accepts} and {starts}{reason}.")


@queue.command("open")
@_queue_argument
@json_option
@with_client
def open_queue(client: Client, name: str, as_json: bool) -> None:
    """Accept jobs again."""
    with as_usage_error():
        client.open_queue(name)
    _report_queue(client, name, as_json)


@queue.command("close")
@_queue_argument
@reason_option
@json_option
@with_client
def close_queue(client: Client, name: str, reason: str | None, as_json: bool) -> None:
    """Refuse new jobs. Those that it has still start."""
    with as_usage_error():
        client.close_queue(name, reason)
    _report_queue(client, name, as_json)


@queue.command()
@_queue_argument
@json_option
@with_client
def activate(client: Client, name: str, as_json: bool) -> None:
    """Start its jobs again."""
    with as_usage_error():
        client.activate_queue(name)
    _report_queue(client, name, as_json)


@queue.command()
@_queue_argument
@reason_option
@json_option
@with_client
def inactivate(client: Client, name: str, reason: str | None, as_json: bool) -> None:
    """Start none of its jobs. Those that run go on."""
    with as_usage_error():
        client.inactivate_queue(name, reason)
    _report_queue(client, name, as_json)

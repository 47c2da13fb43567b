"""The flags that pick jobs. Their names are the keywords of the client's filters."""

from collections.abc import Callable
from typing import Any

import click

from xce.cli.job_values import STATES, Checked
from xce.cli.options import Function, completed, decorated
from xce.cli.render import print_notice
from xce.client.blocking import Client
from xce.client.option_values import parse_labels
from xce.model.text import quoted

# By keyword: the flag's word, and its settings.
FILTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "state": (
        "state",
        {
            "type": STATES,
            "multiple": True,
            "shell_complete": completed("states"),
            "help": "Only in these states, such as pending,held.",
        },
    ),
    "user": ("user", {"metavar": "NAME|all", "help": "Only this user's, or everyone's."}),
    "queue": (
        "queue",
        {"metavar": "NAME", "shell_complete": completed("queues"), "help": "Only in this queue."},
    ),
    "name": ("name", {"metavar": "GLOB", "help": "Only with such a name, as in 'build-*'."}),
    "project": ("project", {"metavar": "NAME", "help": "Only in this project."}),
    "set": ("set", {"metavar": "NAME", "help": "Only in this job set."}),
    "labels": (
        "label",
        {
            "metavar": "K[=V]",
            "type": Checked("label", parse_labels),
            "multiple": True,
            "help": "Only with this label. Repeatable.",
        },
    ),
    "worker": (
        "worker",
        {"metavar": "NAME", "shell_complete": completed("hosts"), "help": "Only on this worker."},
    ),
}
WHERE = "where_"
_ALSO_OPTIONS = ("queue", "name", "project", "set", "labels")


def job_filters(command: Function) -> Function:
    flags: list[Callable[[Function], Function]] = [
        click.option(f"--{word}", keyword, **settings)
        for keyword, (word, settings) in FILTERS.items()
    ]
    return decorated(command, flags)


def where_filters(command: Function) -> Function:
    """For `modify`, where `--queue` gives a new value and `--where-queue` picks jobs."""
    flags: list[Callable[[Function], Function]] = []
    for keyword, (word, settings) in FILTERS.items():
        plain = [] if keyword in _ALSO_OPTIONS else [f"--{word}"]
        flags.append(click.option(f"--where-{word}", *plain, WHERE + keyword, **settings))
    return decorated(command, flags)


def warn_of_unknown_queue(client: Client, queue: str | None) -> None:
    """For a filter that has matched nothing."""
    if queue and queue not in (each.name for each in client.queues()):
        print_notice(f"Warning: there is no queue {quoted(queue)}. `xce queues` lists them.")

"""The flags of `xce service apply` and `diff` that override a file's `[update]`."""

from collections.abc import Callable
from functools import partial

import click

from xce.cli.job_values import Checked
from xce.cli.options import Function, decorated

# By key: what the value looks like, if it takes one, and what it means.
_HELP = {
    "group_size": ("N", "Change this many instances at a time."),
    "strict": ("", "End each group before the next begins."),
    "watch": ("DURATION", "How long an instance must stay up to count as updated."),
    "start_timeout": ("DURATION", "How long an instance may take to come up."),
    "instance_failures": ("N", "Failures allowed for each instance."),
    "total_failures": ("N", "Failed instances allowed."),
    "rollback": ("", "Go back if the update fails."),
    "only": ("INSTANCES", "Change only these, such as 0 or 0,2-4."),
    "pulse": ("DURATION", "Go on only this long after each `xce service pulse`."),
}


def _check(key: str, value: str) -> None:
    from xce.client.definitions.service_file import TABLES  # Most commands read no file.

    TABLES["update"][key][1](value)


def _flag(key: str) -> Callable[[Function], Function]:
    metavar, meaning = _HELP[key]
    word = key.replace("_", "-")
    if not metavar:
        return click.option(f"--{word}/--no-{word}", default=None, help=meaning)
    kind = Checked(key, partial(_check, key))
    return click.option(f"--{word}", metavar=metavar, type=kind, help=meaning)


def update_flags(command: Function) -> Function:
    """Each gives its key, with None if it is left out."""
    return decorated(command, list(map(_flag, _HELP)))

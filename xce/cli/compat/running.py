"""Runs one command by its scheduler's conventions for options, errors and exit codes."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from xce.cli.compat.call import Call, Command
from xce.cli.compat.catalogue import COMMANDS
from xce.cli.compat.options import Given, Option, Options, help_text
from xce.cli.main import describe_os_error
from xce.cli.render import print_notice
from xce.model.errors import XceError
from xce.model.text import without_secrets


class Conventions(NamedTuple):
    """Each front end has one, as `CONVENTIONS` in its module `conventions`."""

    # From the words, the table, and whether options end at the first other word.
    parse: Callable[[Sequence[str], Sequence[Option], bool], tuple[list[Given], list[str]]]
    help: Option
    version: Option
    version_text: str
    error_prefix: str
    failure_code: int


def run(name: str, words: Sequence[str], home: Path | None) -> int:
    module = f"xce.cli.compat.{COMMANDS[name]}"
    command: Command = getattr(import_module(module), name.upper())
    conventions: Conventions = import_module(f"{module.rpartition('.')[0]}.conventions").CONVENTIONS
    call = Call(name, home)
    try:
        return _run(call, command, conventions, words)
    except BrokenPipeError:
        raise
    except (XceError, OSError) as error:
        message = str(error) if isinstance(error, XceError) else describe_os_error(error)
        for line in without_secrets(message).split("\n"):
            print_notice(f"{name}: {conventions.error_prefix}{line}")
        return conventions.failure_code
    finally:
        call.close()


def _run(call: Call, command: Command, conventions: Conventions, words: Sequence[str]) -> int:
    # A command's own spelling, such as the -h of squeue, wins over these two.
    table = [conventions.help, conventions.version, *command.table]
    given, operands = conventions.parse(words, table, command.ends_at_operand)
    options = Options(given)
    if conventions.help.name in options:
        print(help_text(f"{call.name} {command.usage}", command.summary, command.table))
        return 0
    if conventions.version.name in options:
        print(conventions.version_text)
        return 0
    options.judge(call.warn)
    return command.run(call, options, operands)

"""The entry point: finds the command, and turns every error into a message and an exit code."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple, NoReturn

import click

from xce.cli.options import connection_options
from xce.cli.render import print_notice
from xce.model.errors import NoPrimary, XceError
from xce.model.text import without_secrets
from xce.model.version import RELEASE

EXIT_FAILED = 1
EXIT_NO_PRIMARY = 3
# What a shell reports for a program that SIGINT or SIGPIPE ended.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


class Entry(NamedTuple):
    module: str
    attribute: str
    section: str


JOBS = "Jobs"
CONTROL = "Controlling jobs"
SERVICES = "Services and cron"
LENDING = "Reservations and other schedulers"
CLUSTER = "The cluster"
ACCESS = "Who may do what"
UPKEEP = "Resizing, repairing and restoring"
SET_UP = "Running a cluster"

# A module is imported only when its command is used, which keeps `xce submit` quick to start.
COMMANDS = {
    "submit": Entry("xce.cli.submit", "submit", JOBS),
    "run": Entry("xce.cli.run", "run", JOBS),
    "launch": Entry("xce.cli.launch", "launch", JOBS),
    "jobs": Entry("xce.cli.jobs", "jobs", JOBS),
    "show": Entry("xce.cli.jobs", "show", JOBS),
    "why": Entry("xce.cli.jobs", "why", JOBS),
    "logs": Entry("xce.cli.logs", "logs", JOBS),
    "files": Entry("xce.cli.files", "files", JOBS),
    "wait": Entry("xce.cli.jobs", "wait", JOBS),
    "set": Entry("xce.cli.job_sets", "job_set", JOBS),
    "history": Entry("xce.cli.history", "history", JOBS),
    "usage": Entry("xce.cli.history", "usage", JOBS),
    "events": Entry("xce.cli.monitoring", "events", JOBS),
    "kill": Entry("xce.cli.control", "kill", CONTROL),
    "hold": Entry("xce.cli.control", "hold", CONTROL),
    "release": Entry("xce.cli.control", "release", CONTROL),
    "suspend": Entry("xce.cli.control", "suspend", CONTROL),
    "resume": Entry("xce.cli.control", "resume", CONTROL),
    "requeue": Entry("xce.cli.control", "requeue", CONTROL),
    "modify": Entry("xce.cli.control", "modify", CONTROL),
    "checkpoint": Entry("xce.cli.control", "checkpoint", CONTROL),
    "service": Entry("xce.cli.services", "service", SERVICES),
    "cron": Entry("xce.cli.cron", "cron", SERVICES),
    "reserve": Entry("xce.cli.reserving", "reserve", LENDING),
    "reservation": Entry("xce.cli.reservations", "reservation", LENDING),
    "session": Entry("xce.cli.sessions", "session", LENDING),
    "role": Entry("xce.cli.roles", "role", LENDING),
    "volume": Entry("xce.cli.volumes", "volume", LENDING),
    "message": Entry("xce.cli.messages", "message", LENDING),
    "ctrlstatus": Entry("xce.cli.status", "ctrlstatus", CLUSTER),
    "status": Entry("xce.cli.status", "ctrlstatus", CLUSTER),
    "top": Entry("xce.cli.top", "top", CLUSTER),
    "workers": Entry("xce.cli.inventory", "workers", CLUSTER),
    "queues": Entry("xce.cli.inventory", "queues", CLUSTER),
    "load": Entry("xce.cli.inventory", "load", CLUSTER),
    "resources": Entry("xce.cli.inventory", "resources", CLUSTER),
    "limits": Entry("xce.cli.inventory", "limits", CLUSTER),
    "shares": Entry("xce.cli.inventory", "shares", CLUSTER),
    "host": Entry("xce.cli.site_control", "host", CLUSTER),
    "queue": Entry("xce.cli.site_control", "queue", CLUSTER),
    "quota": Entry("xce.cli.quotas", "quota", CLUSTER),
    "maintenance": Entry("xce.cli.maintenance", "maintenance", CLUSTER),
    "config": Entry("xce.cli.config", "config", CLUSTER),
    "whoami": Entry("xce.cli.monitoring", "whoami", ACCESS),
    "token": Entry("xce.cli.access", "token", ACCESS),
    "certificate": Entry("xce.cli.certificate", "certificate", ACCESS),
    "audit": Entry("xce.cli.access", "audit", ACCESS),
    "cluster": Entry("xce.cli.cluster", "cluster", UPKEEP),
    "backup": Entry("xce.cli.backup", "backup", UPKEEP),
    "prune": Entry("xce.cli.cluster", "prune", UPKEEP),
    "log-level": Entry("xce.cli.monitoring", "log_level", UPKEEP),
    "doctor": Entry("xce.cli.doctor", "doctor", UPKEEP),
    "wal": Entry("xce.cli.wal", "wal", UPKEEP),
    "demo": Entry("xce.cli.demo", "demo", SET_UP),
    "up": Entry("xce.cli.local", "up", SET_UP),
    "down": Entry("xce.cli.local", "down", SET_UP),
    "init": Entry("xce.cli.init", "init", SET_UP),
    "controller": Entry("xce.cli.daemons", "controller", SET_UP),
    "worker": Entry("xce.cli.daemons", "worker", SET_UP),
    "submit-host": Entry("xce.cli.daemons", "submit_host", SET_UP),
    "executor": Entry("xce.cli.executor", "executor", SET_UP),
    "provider": Entry("xce.cli.provider", "provider", SET_UP),
    "compat": Entry("xce.cli.compat.commands", "compat", SET_UP),
    "completion": Entry("xce.cli.completion", "completion", SET_UP),
    "api": Entry("xce.cli.api", "api", SET_UP),
}

# What other tools call the same thing.
OTHER_NAMES = {
    **dict.fromkeys(("cancel", "stop", "signal"), "kill"),
    **dict.fromkeys(("ls", "list", "ps"), "jobs"),
    **dict.fromkeys(("hosts", "nodes"), "workers"),
    **dict.fromkeys(("rerun", "restart"), "requeue"),
    "drain": "host",
    "crontab": "cron",
    **dict.fromkeys(("framework", "frameworks", "offers"), "session"),
}
NOT_COMMANDS = {
    "help": "Use `xce --help`, or `xce COMMAND --help`.",
    "version": "Use `xce --version`.",
    "dashboard": "`xce up` prints a link to it, and `xce api` serves it for any cluster.",
    **dict.fromkeys(("bsub", "sbatch"), "`xce compat install DIR` writes LSF's and Slurm's."),
}


def _load(entry: Entry) -> click.Command:
    # What a module defines lasts until exit, so collecting it, now or then, only costs time.
    gc.disable()
    try:
        command: click.Command = getattr(import_module(entry.module), entry.attribute)
    finally:
        gc.freeze()
        gc.enable()
    return command


def _no_such_command(name: str) -> str:
    from difflib import get_close_matches

    if answer := NOT_COMMANDS.get(name.lower()):
        return f"No such command {name!r}. {answer}"
    wanted = OTHER_NAMES.get(name.lower(), name.lower())
    near = [wanted] if wanted in COMMANDS else get_close_matches(wanted, COMMANDS, n=3)
    hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
    return f"No such command {name!r}.{hint}"


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            ctx.fail(_no_such_command(name))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names: dict[Entry, list[str]] = {}
        for name, entry in COMMANDS.items():
            names.setdefault(entry, []).append(name)
        width = max(len(", ".join(aliases)) for aliases in names.values())
        sections: dict[str, list[tuple[str, str]]] = {}
        for entry, aliases in names.items():
            summary = _load(entry).get_short_help_str(limit=120)
            row = (", ".join(aliases).ljust(width), summary)
            sections.setdefault(entry.section, []).append(row)
        for section, rows in sections.items():
            with formatter.section(section):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                # Left to the interpreter's exit, a failure to write would print a traceback.
                sys.stdout.flush()
        except BrokenPipeError:
            _discard_output()
            ctx.exit(EXIT_BROKEN_PIPE)
        except NoPrimary as error:
            from xce.cli.local import advice_if_stopped

            advice = advice_if_stopped(ctx.meta.get("xce.config"))
            raise NoPrimary(f"{error}{advice}", error.may_have_taken_effect) from None


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done; 1 refused, or what was waited for failed; 2 wrong usage; "
    "3 no primary answered in time. `xce status` has codes of its own.",
)
@connection_options
@click.version_option(RELEASE, "--version", message="xce %(version)s")
def xce() -> None:
    """Run jobs on a cluster that keeps going when a controller dies.

    Start with `xce demo`, or with `xce up` and then `xce run -- hostname`.
    """


def _discard_output() -> None:
    """Point stdout at nothing, so that what is still buffered can't fail again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, code: int) -> NoReturn:
    print_notice(f"Error: {without_secrets(message)}")
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()
    sys.exit(code)


def describe_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{os.fsdecode(error.filename)}: {cause}." if error.filename else f"{cause}."


def _fill_closed_streams() -> None:
    """Or else a socket would take the number of stdout or stderr, and be sent what they are."""
    if None not in (sys.stdin, sys.stdout, sys.stderr):
        return
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    sys.stdin = sys.stdin or os.fdopen(descriptor, closefd=False)
    sys.stdout = sys.stdout or os.fdopen(descriptor, "w", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(descriptor, "w", closefd=False)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    _fill_closed_streams()
    try:
        code = xce.main(arguments, prog_name="xce", standalone_mode=False)
    except click.ClickException as error:
        error.show(text := io.StringIO())
        click.echo(without_secrets(text.getvalue()), err=True, nl=False)
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        print_notice("Interrupted.")
        sys.exit(EXIT_INTERRUPTED)
    except NoPrimary as error:
        _fail(str(error), EXIT_NO_PRIMARY)
    except XceError as error:
        _fail(str(error), EXIT_FAILED)
    except OSError as error:
        _fail(describe_os_error(error), EXIT_FAILED)
    sys.exit(code or 0)

"""How a daemon logs to stderr: plain lines for people, or JSON for a collector."""

import functools
import json
import logging
import sys
import threading
import traceback
from datetime import datetime
from types import TracebackType
from typing import Any, cast

import click

from xce.cli.options import Function, decorated
from xce.model.errors import XceError
from xce.model.text import printable, without_secrets

# Of one message, and of one traceback.
TEXT_CHARACTERS = 16_000


def log_options(function: Function) -> Function:
    """Pass `log_level` and `log_format`, for `log_to_stderr`."""
    level = click.option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default="info",
        show_default=True,
        help="The least that is logged to stderr.",
    )
    form = click.option(
        "--log-format",
        type=click.Choice(["plain", "json"], case_sensitive=False),
        default="plain",
        show_default=True,
        help="With json, each line is one object.",
    )

    @functools.wraps(function)
    def run(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except (XceError, OSError) as error:
            if options["log_format"] != "json":
                raise
            # Why a daemon ended is the line that a collector can least afford to drop.
            log_to_stderr("error", "json")
            logging.error("%s", error)
            click.get_current_context().exit(1)

    return decorated(cast(Function, run), [level, form])


def log_to_stderr(level: str, log_format: str) -> None:
    """Python's own warnings and uncaught exceptions become records too."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if log_format == "json" else PlainFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda thread: _log_uncaught(
        thread.exc_type, thread.exc_value, thread.exc_traceback
    )


class PlainFormatter(logging.Formatter):
    """Only a record's first line starts at the margin, so that no text can forge another."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{_time(record)} {record.levelname:<7} {printable(_message(record))}"]
        if exception := _exception(record):
            lines += (f"    {printable(line)}" for line in exception.split("\n"))
        return "\n".join(lines)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "message": _message(record),
        }
        if exception := _exception(record):
            fields["exception"] = exception
        # Strict parsers refuse a lone surrogate, even as an escape.
        return json.dumps(
            {key: text.encode(errors="backslashreplace").decode() for key, text in fields.items()}
        )


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")


def _message(record: logging.LogRecord) -> str:
    return _shortened(record.getMessage())


def _exception(record: logging.LogRecord) -> str:
    if not record.exc_info or not record.exc_info[1]:
        return ""
    return _shortened("".join(traceback.format_exception(record.exc_info[1])).rstrip("\n"))


def _shortened(text: str) -> str:
    """Both ends stay, since a traceback's cause is in its last line."""
    text = without_secrets(text)
    half = TEXT_CHARACTERS // 2
    return text if len(text) <= TEXT_CHARACTERS else f"{text[:half]} ... {text[-half:]}"


def _log_uncaught(
    kind: type[BaseException], error: BaseException | None, trace: TracebackType | None
) -> None:
    logging.error("an error was not handled: %s", kind.__name__, exc_info=error)

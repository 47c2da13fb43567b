"""What a check reports."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

NAMES_SHOWN = 10

Verdict = Literal["ok", "skipped", "warning", "problem"]


class Finding(NamedTuple):
    status: Verdict
    subject: str
    message: str
    fix: str | None = None


def ok(subject: str, message: str) -> Finding:
    return Finding("ok", subject, message)


def skipped(subject: str, message: str) -> Finding:
    return Finding("skipped", subject, message)


def warning(subject: str, message: str, fix: str) -> Finding:
    return Finding("warning", subject, message, fix)


def problem(subject: str, message: str, fix: str) -> Finding:
    return Finding("problem", subject, message, fix)


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more

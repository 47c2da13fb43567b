"""The base of all that the clients return, and the units that results are in."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, dataclass_transform

import msgspec

from xce.model.values import Label

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass_transform(frozen_default=True)  # Type checkers miss that subclasses inherit `frozen`.
class Result(msgspec.Struct, frozen=True):
    def to_json(self) -> dict[str, Any]:
        """A dict for `json.dumps`, with times in RFC 3339."""
        return {name: _plain(getattr(self, name)) for name in self.__struct_fields__}


def _plain(value: object) -> object:
    if isinstance(value, Result):
        return value.to_json()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, bytes):
        return os.fsdecode(value)
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value


def to_time(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def optional_time(milliseconds: int) -> datetime | None:
    return to_time(milliseconds) if milliseconds else None


def to_cpus(millicpus: int) -> float:
    return millicpus / 1000 if millicpus % 1000 else millicpus // 1000


def label_texts(labels: Iterable[Label]) -> tuple[str, ...]:
    return tuple(f"{each.name}={each.value}" if each.value else each.name for each in labels)

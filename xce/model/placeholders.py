"""`{port.NAME}`, `{instance}` and `{host}`. Any other text in braces stays as it is."""

import re
from collections.abc import Mapping

PORT_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")
# `${host}` is a shell's own.
_PLACEHOLDER = re.compile(rb"(?<!\$)\{(port\.[A-Za-z0-9_-]{1,64}|instance|host)\}")


def count_placeholders(text: bytes) -> int:
    return len(_PLACEHOLDER.findall(text))


def ports_named(text: bytes) -> list[str]:
    names = (each.decode() for each in _PLACEHOLDER.findall(text))
    return [name.removeprefix("port.") for name in names if name.startswith("port.")]


def values_for(host: str, ports: Mapping[str, int], instance: int | None) -> dict[str, str]:
    values = {"host": host} | {f"port.{name}": str(number) for name, number in ports.items()}
    return values if instance is None else values | {"instance": str(instance)}


def filled(text: bytes, values: Mapping[str, str]) -> bytes:
    def value_of(match: re.Match[bytes]) -> bytes:
        value = values.get(match[1].decode())
        return match[0] if value is None else value.encode()

    return _PLACEHOLDER.sub(value_of, text)

"""Network addresses as people write them: `host:port`, with an IPv6 host in brackets."""

import re

from xce.model.errors import InvalidInput

_ADDRESS = re.compile(r"(?:\[(?P<bracketed>[^\[\]\s]+)\]|(?P<plain>[^\[\]\s:/]+)):(?P<port>[0-9]+)")
_HOST_CHARACTERS = 255
_LARGEST_PORT = 65535


def split_address(text: str) -> tuple[str, int]:
    """The host, without brackets, and the port."""
    stripped = text.strip()
    found = _ADDRESS.fullmatch(stripped)
    if found is None or not stripped.isprintable():
        if stripped.count(":") > 1 and not set(stripped) & set("[]/"):
            advice = "Put an IPv6 host in brackets, as in [::1]:7301."
        else:
            advice = "Write HOST:PORT, as in node1:7301."
        raise InvalidInput(f"{text[:300]!r} is not an address. {advice}")
    host, digits = found["bracketed"] or found["plain"], found["port"]
    if len(host) > _HOST_CHARACTERS:
        raise InvalidInput(
            f"The host in {text[:40]!r}... is too long. Use at most {_HOST_CHARACTERS} characters."
        )
    if len(digits) > len(str(_LARGEST_PORT)) or not 1 <= int(digits) <= _LARGEST_PORT:
        raise InvalidInput(
            f"The port in {text[:300]!r} is out of range. Use one from 1 to {_LARGEST_PORT}."
        )
    return host, int(digits)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

"""Users' text: making it safe to show, and checking names."""

import re

from xce.model import limits
from xce.model.errors import InvalidInput

# Controls, bidirectional marks and overrides, line separators, the BOM, and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)
_SHORT_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


def printable(text: str | bytes) -> str:
    """Return one line that can't steer a terminal or forge a line of a log."""
    if isinstance(text, bytes):
        text = text.decode("utf-8", "surrogateescape")
    return _UNSAFE.sub(_escape, text)


def quoted(text: str | bytes, longest: int = 80) -> str:
    """Return the start of a user's text, in quotes, for an error message."""
    more = "..." if len(text) > longest else ""
    return f"'{printable(text[:longest])}{more}'"


def shortened(text: str, most_bytes: int) -> str:
    data = text.encode()
    if len(data) <= most_bytes:
        return text
    return data[: most_bytes - 3].decode(errors="ignore") + "..."


def without_secrets(text: str) -> str:
    """A token that is typed in the wrong place would be repeated by the error."""
    return re.sub(r"(xce-(?:client|worker|host|api|ticket)-)[0-9a-f.]{8,}", r"\1...", text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def check_name(name: str, what: str, longest: int = limits.NAME_CHARACTERS) -> None:
    """Refuse a name that would need quoting in a shell, a path or a URL."""
    if len(name) > longest or not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{quoted(name)} can't be a {what} name. Use 1 to {longest} of A-Z, a-z, 0-9, "
            "'.', '_' and '-', starting with a letter or a digit."
        )


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:  # How Python carries a byte that is not UTF-8.
        return f"\\x{code - 0xDC00:02x}"
    if code < 0x80:
        return _SHORT_ESCAPES.get(match[0], f"\\x{code:02x}")
    return f"\\u{code:04x}"


def with_last_line(problem: str, output: bytes, most_bytes: int = 150) -> str:
    """A command's last words are the likeliest to say why it failed."""
    said = output.strip().rpartition(b"\n")[2][-most_bytes:]
    return f"{problem}: {quoted(said, most_bytes)}" if said else problem

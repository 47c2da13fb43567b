"""The `#BSUB` or `#SBATCH` lines at the top of a script."""

import io
import re
from collections.abc import Callable, Sequence

from xce.cli.compat.options import Given
from xce.client.scripts import split_words
from xce.model.errors import InvalidInput
from xce.model.text import quoted

_NO_BREAK_SPACE = b"\xc2\xa0"
# Word processors turn one hyphen or two into a dash.
_LONG_DASH = re.compile("^[\u2010-\u2015]")


def has_directives(script: bytes, marker: str) -> bool:
    return re.search(rb"(?im)^[ \t]*#%b(?=[\s-])" % marker.encode(), script) is not None


def read_directives(
    script: bytes,
    marker: str,
    parse: Callable[[Sequence[str]], tuple[list[Given], list[str]]],
    warn: Callable[[str], None],
    *,
    may_follow_commands: bool = False,
) -> list[Given]:
    """`script` is as `as_plain_text` gives it."""
    pattern = re.compile(rb"(?i)#%b(?=[\s-]|$)(.*)" % marker.encode())
    found: list[Given] = []
    in_header = True
    for number, written in enumerate(io.BytesIO(script), start=1):
        line = written.replace(_NO_BREAK_SPACE, b" ").strip()
        if (directive := pattern.match(line)) is None:
            # What follows a here-document's start may be another job's script.
            ends_header = b"<<" in line or not may_follow_commands
            in_header = in_header and not (line[:1] not in (b"", b"#") and ends_header)
            continue
        if not in_header:
            where = "a here-document" if may_follow_commands else "the first command"
            warn(f"line {number} is ignored: #{marker} lines count only before {where}.")
            break
        try:
            words = list(split_words(directive[1]))
            if words and _LONG_DASH.match(words[0]):
                raise InvalidInput(f"{quoted(words[0])} starts with a dash. Type it with hyphens.")
            given, others = parse(words)
            if others:
                raise InvalidInput(
                    f"{quoted(others[0])} is not an option. Quote a value that has spaces."
                )
        except InvalidInput as error:
            raise InvalidInput(f"line {number}: {error}") from None
        found += (each._replace(where=f"line {number}") for each in given)
    return found

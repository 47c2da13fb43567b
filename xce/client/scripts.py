"""Reads job scripts as editors save them, and the `#XCE` option lines at their top."""

import io
import os
import re
import shlex
from collections import deque
from difflib import get_close_matches
from typing import IO, Any, NamedTuple

from xce.client.job_options import OPTIONS, REPEATABLE, check_option, flag_of, split_variable
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.units import format_size

LINE_BYTES = 16 * limits.KIB

_FILE_BYTES = 2 * limits.SCRIPT_BYTES + 2  # The largest script, saved as UTF-16.
_BOM = b"\xef\xbb\xbf"
_NO_BREAK_SPACE = b"\xc2\xa0"
_DASH = rb"(?:-|\xe2\x80[\x90-\x95])"  # Word processors turn hyphens into dashes.
# After "# " it takes an option to make one, since a comment may well begin with the word.
_DIRECTIVE = re.compile(rb"(?i)\s*#(?:xce(?=[\s:-]|$):?|\s+xce:?(?=\s*%b\S))(.*)" % _DASH)
_FOREIGN_DIRECTIVE = re.compile(rb"#(?:BSUB|SBATCH|PBS)(?=\s+-)")
# They curl quotes too, which would then end up in the value.
_CURLED_QUOTE = re.compile(rb"(?:[\w-]*=)*\xe2\x80[\x98-\x9f]")
_OPTION_CHARACTERS = 128  # More than `--option=NAME=` takes.
_FLAGS = ("hold", "dedicated", "clean_env")
_KEYWORDS = {flag_of(keyword)[2:]: keyword for keyword in (*OPTIONS, "env", "clean_env")}


class Script(NamedTuple):
    text: bytes
    options: dict[str, Any]  # By keyword, as written.
    warning: str


def read_source(file: IO[bytes]) -> bytes:
    """No more of it than `read_script` needs to refuse one that is too large."""
    source = file.read(_FILE_BYTES + 1)
    return source if len(source) <= _FILE_BYTES else b"#" * len(source)


def read_script(source: bytes, *, minds_foreign: bool = True) -> Script:
    text = as_plain_text(source)
    if not text.strip():
        raise InvalidInput("The script is empty. Write the commands to run in it.")
    if len(text) > limits.SCRIPT_BYTES:
        raise InvalidInput(
            f"The script is over {format_size(limits.SCRIPT_BYTES)}. Keep its data in other files."
        )
    if text.startswith(b"\x7fELF"):
        raise InvalidInput("This is a program, not a script. Run it with `xce submit -- PROGRAM`.")
    options: dict[str, Any] = {}
    in_header, foreign = True, ""
    for number, written in enumerate(io.BytesIO(text), start=1):
        line = written.replace(_NO_BREAK_SPACE, b" ").strip()
        directive = _DIRECTIVE.match(line)
        if directive is None:
            in_header = in_header and line[:1] in (b"", b"#")
            if in_header and not foreign and (found := _FOREIGN_DIRECTIVE.match(line)):
                foreign = (
                    f"The script's {found[0].decode()} lines are ignored, from line {number} on. "
                    "Give those options on #XCE lines, or submit it by the commands of "
                    "`xce compat install`."
                )
        elif not in_header:
            # It may belong to another script that this one writes, so it is no error.
            warning = (
                f"Line {number} of the script is ignored: #XCE lines count only before the first "
                "command."
            )
            return Script(text, options, warning)
        else:
            try:
                _read_options(directive[1], options)
            except InvalidInput as error:
                raise InvalidInput(f"Line {number}: {error}") from None
    # A script with both kinds of line is written for both schedulers.
    return Script(text, options, foreign if minds_foreign and not options else "")


def as_plain_text(script: bytes) -> bytes:
    """Undo what editors add that a kernel or a shell would take for part of a command."""
    if script.startswith((b"\xff\xfe", b"\xfe\xff")):
        try:
            script = script.decode("utf-16").encode()
        except UnicodeError:
            raise InvalidInput("The script is damaged UTF-16. Save it as UTF-8.") from None
    script = script.removeprefix(_BOM)
    if b"\0" in script.partition(b"\n")[0] and not script.startswith(b"\x7fELF"):
        raise InvalidInput("Line 1: it holds a NUL byte. Save the script as UTF-8 text.")
    # A script that carries an archive after its commands must keep every byte.
    if b"\0" not in script:
        line_end = rb"\r{1,2}\n" if b"\n" in script else rb"\r"
        script = re.sub(line_end, b"\n", script)
    # The kernel sees a `#!` line only at the very start.
    blank = len(script) - len(script.lstrip())
    if blank and script.startswith(b"#!", blank):
        first, _, rest = script[blank:].partition(b"\n")
        script = first + b"\n" * (1 + script.count(b"\n", 0, blank)) + rest
    return script


def split_words(line: bytes) -> deque[str]:
    if len(line) > LINE_BYTES:
        raise InvalidInput(f"It is over {format_size(LINE_BYTES)} long. Split it.")
    text = os.fsdecode(line)
    stream = io.StringIO(text)
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: deque[str] = deque()
    # As in a shell, `#` starts a comment only where a word could start.
    while (rest := text[stream.tell() :].lstrip(lexer.whitespace))[:1] not in ("", "#"):
        if _CURLED_QUOTE.match(os.fsencode(rest[:_OPTION_CHARACTERS])):
            raise InvalidInput("A value starts with a curly quote. Use a straight one, ' or \".")
        try:
            words.append(lexer.get_token() or "")
        except ValueError:
            raise InvalidInput("A quote or a backslash is left open. Close it.") from None
    return words


def _read_options(line: bytes, options: dict[str, Any]) -> None:
    words = split_words(line)
    while words:
        written, equals, value = words.popleft().partition("=")
        keyword = _keyword(written)
        if keyword in _FLAGS:
            if equals:
                raise InvalidInput(f"{written} takes no value. Write it alone, or leave it out.")
            options[keyword] = True
            continue
        if not equals and words and words[0].startswith("="):
            value = words.popleft()[1:]
        if not value:
            if not words or words[0].startswith("--"):
                raise InvalidInput(f"{written} needs a value. Write one after it.")
            value = words.popleft()
        if keyword == "env":
            options.setdefault("env", {}).update([split_variable(value)])
            continue
        check_option(keyword, value)
        if keyword in REPEATABLE:
            options.setdefault(keyword, []).append(value)
        else:
            options[keyword] = value


def _keyword(written: str) -> str:
    word = written.lower().lstrip("-\u2010\u2011\u2012\u2013\u2014\u2015").replace("_", "-")
    has_dashes = len(word) < len(written)
    if word in _KEYWORDS and has_dashes:
        return _KEYWORDS[word]
    if near := get_close_matches(word, _KEYWORDS, n=1):
        advice = f"Did you mean --{near[0]}?"
    else:
        advice = "See `xce submit --help`." if has_dashes else "Quote a value that has spaces."
    raise InvalidInput(f"{quoted(written)} is not an option that a script can set. {advice}")

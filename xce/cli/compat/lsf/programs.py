"""What `bsub` runs: a line of shell or a script, and in which environment."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from xce.cli.compat.call import Call
from xce.cli.compat.directives import has_directives
from xce.cli.compat.options import Options
from xce.client.scripts import as_plain_text, read_source
from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted

MARKER = "BSUB"

_NAME = re.compile(r"~?[A-Za-z_][A-Za-z0-9_]*")
# A comma within quotes belongs to a value.
_LISTED = re.compile(r"""(?:[^,'"]|'[^']*'|"[^"]*"|['"])+""")
_SHELLS = re.compile(rb"#!.*\b(ba|da|k|z)?sh\b.*\n")
_OWN_PATH = re.compile(rb"\$\{?(0|BASH_SOURCE)\b|__file__")
_NAME_CHARACTERS = 200


class Program(NamedTuple):
    line: str = ""
    script: bytes = b""
    arguments: Sequence[str] = ()
    name: str = ""  # For a job that has no other.
    header: bytes = b""  # Of a script that runs where it is, for its options.


def shell_line(words: Sequence[str]) -> str:
    """As in LSF, a shell reads the words again, but a later one with blanks stays whole."""
    rest = (word if word.split() == [word] else shlex.quote(word) for word in words[1:])
    return " ".join((words[0], *rest))


def read_program(words: Sequence[str], *, spools: bool) -> Program:
    if not words:
        if sys.stdin.isatty():
            print("bsub: type the job's commands, and then Ctrl-D.", file=sys.stderr)
        script = as_plain_text(read_source(sys.stdin.buffer))
        lines = (line.strip() for line in script[: 64 * 1024].split(b"\n"))
        commands = (line for line in lines if line and not line.startswith(b"#"))
        if not script.strip():
            raise InvalidInput("There is nothing to run. Give a command, or a script on stdin.")
        return Program(script=script, name=_name(b";".join(commands)))
    line = shell_line(words)
    if (copy := _script_in(words[0], spools)) is None:
        return Program(line, name=_name(line))
    # LSF itself never copies one, so these count on a shell to read their words, or on their path.
    if not spools and shutil.which(words[0]) and (words[1:] or _OWN_PATH.search(copy)):
        return Program(line, name=_name(line), header=copy)
    return Program(script=copy, arguments=words[1:], name=_name(line))


def _name(text: str | bytes) -> str:
    return printable(text[:_NAME_CHARACTERS])[:_NAME_CHARACTERS]


def _script_in(path: str, spools: bool) -> bytes | None:
    """A file is copied if it has options, or could not be run as a command. Tools delete theirs."""
    if os.path.isdir(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        if file.peek(4).startswith(b"\x7fELF"):
            return None
        source = read_source(file)
    is_command = shutil.which(path) is not None
    try:
        script = as_plain_text(source)
    except InvalidInput:
        if is_command:
            return None
        raise
    return script if spools or not is_command or has_directives(script, MARKER) else None


def program_keywords(program: Program, options: Options) -> dict[str, Any]:
    redirection = ""
    if (path := options.text("-i")) is not None:
        codes = {"%J": '"$LSB_JOBID"', "%I": '"$LSB_JOBINDEX"'}
        parts = filter(None, re.split(r"(%[JI])", os.path.expanduser(path)))
        redirection = f"exec <{''.join(codes.get(each) or shlex.quote(each) for each in parts)}; "
    if not program.script:
        return {"shell": redirection + program.line}
    script, start = program.script, 0
    if redirection and script.startswith(b"#!"):
        if (first_line := _SHELLS.match(script)) is None:
            raise InvalidInput("-i works only with sh, bash, ksh or zsh. Redirect in the script.")
        start = first_line.end()
    # After the comments, so that #XCE lines still count and line numbers stay as they are.
    header = re.compile(rb"(?:[ \t]*(?:#.*)?\n)*").match(script, start)
    start = header.end() if header else start
    script = script[:start] + os.fsencode(redirection) + script[start:]
    return {"script": script, "command": program.arguments}


def environment_keywords(call: Call, options: Options) -> dict[str, Any]:
    given = options.all("-env")
    is_all, removed = not given, []
    variables: dict[str, str] = {}
    for each in given:
        name = ""
        for item in _LISTED.findall(each.value):
            word, equals, value = item.strip().partition("=")
            if word.lower() in ("all", "none") and not equals:
                is_all = word.lower() == "all"
            elif name and not _is_own_item(word, equals):
                variables[name] += f",{item}"  # A list of its own, as in DEVICES=0,1.
            elif not _NAME.fullmatch(word) or (equals and word[0] == "~"):
                raise InvalidInput(
                    f"{each.label}: {quoted(item)} is no variable. Write NAME=VALUE."
                )
            elif word[0] == "~":
                removed.append(word[1:])
            elif equals:
                is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
                name, variables[word] = word, value[1:-1] if is_quoted else value
            elif word in os.environ:
                variables[word] = os.environ[word]
    if not is_all:
        return {"env": call.bare_environment() | variables, "clean_env": True}
    if removed:
        call.client  # noqa: B018  # It may need one of them to find the cluster.
    for name in removed:
        os.environ.pop(name, None)
    return {"env": variables}


def _is_own_item(word: str, equals: str) -> bool:
    return bool(_NAME.fullmatch(word) and (equals or word[0] == "~" or word in os.environ))

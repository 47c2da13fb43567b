"""A job's environment and command line, worked out as a shell would."""

import os
import stat
from contextlib import suppress

from xce.worker.core.variables import NEVER_INHERITED, VOLUME_PREFIX
from xce.worker.keeper.failure import NOT_EXECUTABLE, NOT_FOUND, CannotStart, shown

SHELL = b"/bin/sh"
DEFAULT_PATH = b"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def environment_from(packed: bytes, user: str, home: bytes, directory: bytes) -> dict[bytes, bytes]:
    entries = (entry.partition(b"=") for entry in packed.split(b"\0"))
    variables = {name: value for name, equals, value in entries if name and equals}
    if b"PATH" not in variables:  # It is no shell's environment, but a few chosen variables.
        name = os.fsencode(user)
        basics = {b"PATH": DEFAULT_PATH, b"HOME": home, b"USER": name, b"LOGNAME": name}
        variables = basics | variables
    for name in NEVER_INHERITED.intersection(variables):
        del variables[name]
    if VOLUME_PREFIX in packed:
        variables = {
            name: value for name, value in variables.items() if not name.startswith(VOLUME_PREFIX)
        }
    # `make` and others trust PWD, which is the submitter's even if the job runs elsewhere.
    if not _is_same_directory(variables.get(b"PWD", directory), directory):
        variables[b"PWD"] = directory
    return variables


def script_command(script: bytes, path: bytes) -> list[bytes]:
    """We name its interpreter ourselves, since its file system may be mounted noexec."""
    line = script[2:].partition(b"\n")[0] if script.startswith(b"#!") else b""
    # As the kernel does, pass all that follows the interpreter as one argument.
    return [*(line.strip().split(maxsplit=1) or [SHELL]), path]


def find_program(name: bytes, search_path: bytes, directory: bytes) -> bytes:
    """Return the path to execute, which may be relative to `directory`."""
    if b"/" in name:
        return name
    not_executable = b""
    for entry in search_path.split(b":") if name else ():
        candidate = os.path.join(entry or b".", name)
        absolute = os.path.join(directory, candidate)
        with suppress(OSError):
            if stat.S_ISREG(os.stat(absolute).st_mode):
                if os.access(absolute, os.X_OK):
                    return candidate
                not_executable = not_executable or candidate
    if not_executable:
        raise CannotStart(NOT_EXECUTABLE, f"{shown(not_executable)} is not executable")
    advice = " (for a command line, use --shell)" if b" " in name else ""
    raise CannotStart(NOT_FOUND, f"{shown(name)}: command not found in the job's PATH{advice}")


def is_text(path: bytes) -> bool:
    """Whether a shell would take a file that the kernel can't run for a script."""
    with open(path, "rb") as file:
        return b"\0" not in file.readline(256)


def _is_same_directory(first: bytes, second: bytes) -> bool:
    try:
        return first == second or os.path.samefile(first, second)
    except OSError:
        return False

"""Writes the commands, `env.sh`, and the files of LSF's that workflow tools read."""

import os
import shlex
import sys
from pathlib import Path

from xce.cli.compat.catalogue import COMMANDS
from xce.model.errors import InvalidInput
from xce.model.text import quoted

LSF_FOLDER = "lsf"

_MARK = "Written by `xce compat install`"
_SHEBANG_BYTES = 127  # Older kernels read no more.

# No shell stands between the user and the job, since dash would drop exported functions such as
# `module`. And it uses only the public command, so that it outlasts an upgrade.
_PROGRAM = """\
{start}
# {mark}.
import runpy
import sys

sys.argv[1:1] = ["compat", "run", "{name}"]
runpy.run_module("xce", run_name="__main__")
"""
_ENVIRONMENT = """\
# {mark}. Source it to use XCE by LSF's and Slurm's commands.
case "$PATH" in {bin}:*) ;; *) PATH={bin}:$PATH ;; esac
export PATH
export LSF_ENVDIR={lsf}
"""
_LSF_SETTINGS = """\
# For tools that read it. XCE's commands read the unit, of sizes that are written without one.
LSF_UNIT_FOR_LIMITS=MB
LSB_JOB_MEMLIMIT=Y
"""
_LSF_PARAMETERS = f"""\
# {_MARK}, for tools that read it. XCE does not.
Begin Parameters
End Parameters
"""


def install(directory: Path, cluster: str, config: Path | None) -> None:
    """It replaces what it wrote before, and nothing else."""
    if ":" in str(directory) or "\n" in str(directory):
        raise InvalidInput(f"$PATH can't hold {quoted(str(directory))}. Choose another directory.")
    environment = _ENVIRONMENT.format(
        mark=_MARK,
        bin=shlex.quote(str(directory / "bin")),
        lsf=shlex.quote(str(directory / LSF_FOLDER)),
    )
    if config:
        environment += f"export XCE_CONFIG={shlex.quote(str(config))}\n"
    start = _first_lines()
    programs = {
        directory / "bin" / name: _PROGRAM.format(start=start, mark=_MARK, name=name)
        for name in COMMANDS
    }
    files = programs | {
        directory / "env.sh": environment,
        directory / LSF_FOLDER / "lsbatch" / cluster / "configdir" / "lsb.params": _LSF_PARAMETERS,
    }
    for path in files:
        if os.path.lexists(path) and not is_installed(path):
            raise InvalidInput(
                f"{quoted(str(path))} exists and is not XCE's, so nothing was written. "
                "Choose a directory of its own."
            )
    if not os.path.lexists(settings := directory / LSF_FOLDER / "lsf.conf"):  # It is for editing.
        files[settings] = _LSF_SETTINGS
    for path, text in files.items():
        _write(path, text, 0o777 if path in programs else 0o666)


def is_installed(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return _MARK.encode() in file.read(8192)


def _first_lines() -> str:
    # With -E and -P, a job's own PYTHONPATH or directory can't replace XCE's modules.
    line = f"#!{sys.executable} -EP"
    if len(os.fsencode(line)) <= _SHEBANG_BYTES and len(sys.executable.split()) == 1:
        return line
    # The second line is a command to a shell, and with the third a string to Python.
    return f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} -EP \"$0\" \"$@\"\n'''"


def _write(path: Path, text: str, mode: int) -> None:
    """Atomically, since a tool may be running the old one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(os.fsencode(text))
    partial.replace(path)

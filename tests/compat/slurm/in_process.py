"""Runs Slurm's commands in the test's own process, which costs a fraction of even a fork."""

import contextlib
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from xce.cli.compat import running

NAMES = ("sbatch", "squeue", "sacct", "scancel", "sinfo", "scontrol", "finish")
# A shell asks for one command at a time. `srun` has threads and signals, so it keeps its process.
_HELPERS = r"""
ask() {
    { printf '%s\0' "$PWD" $# "$@"; env -0; } > $ASKING/call
    if [ $1 = sbatch ]; then cat; fi > $ASKING/input
    echo > $ASKING/asked
    read code < $ASKING/answered
    cat $ASKING/output
    return $code
}
srun() { xce compat run srun "$@"; }
account() { :; }
""" + "".join(f'{name}() {{ ask {name} "$@"; }}\n' for name in NAMES)


def run(words, directory, environment, data=b""):
    output, errors = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(directory),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(errors),
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(data))),
    ):
        code = running.run(words[0], words[1:], None)
    return subprocess.CompletedProcess(words, code, output.getvalue(), errors.getvalue())


def _answer(client, folder):
    directory, count, *rest = (folder / "call").read_text().split("\0")[:-1]
    words, variables = rest[: int(count)], dict(each.split("=", 1) for each in rest[int(count) :])
    if words[0] == "finish":
        client.wait_all(words[1:])
        return "", 0
    done = run(words, directory, variables, (folder / "input").read_bytes())
    print(done.stderr, end="", file=sys.stderr)
    return done.stdout, done.returncode


def serve(client, folder, run_shell):
    """`run_shell` gets the functions that stand for the commands, and its result is returned."""
    with contextlib.ExitStack() as stack:
        pipes = []
        for name in ("asked", "answered"):
            os.mkfifo(folder / name)
            pipes.append(stack.enter_context(open(folder / name, "r+b", buffering=0)))
        asked, answered = pipes
        shell = ThreadPoolExecutor(1).submit(run_shell, f"ASKING={folder}\n{_HELPERS}")
        shell.add_done_callback(lambda _: asked.write(b"."))
        while asked.read(1) == b"\n":
            output, code = _answer(client, folder)
            (folder / "output").write_text(output)
            answered.write(b"%d\n" % code)
        return shell.result()

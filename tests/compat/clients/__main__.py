"""Run real workflow tools against XCE's commands. See scripts/clients and docs/tools.md."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.compat.clients import checks
from tests.compat.clients.tools import PAIRS, TOOLS, table
from tests.compat.clients.trial import Trial
from tests.processes.cluster import Cluster

INTERRUPTED = 130


def choose(_context, _parameter, words):
    def names(pair):
        return {*pair, ":".join(pair)}

    wanted = {word.strip().lower() for word in words}
    if unknown := wanted.difference(*map(names, PAIRS)):
        known = ", ".join(map(":".join, PAIRS))
        raise click.BadParameter(f"{min(unknown)!r} is none of {known}, nor a half of one.")
    return [pair for pair in PAIRS if not wanted or wanted & names(pair)]


@click.command()
@click.argument(
    "pairs", nargs=-1, callback=choose, metavar="[TOOL | FRONT_END | TOOL:FRONT_END]..."
)
@click.option("--python", required=True, hidden=True)  # That of the tools' environment.
def main(pairs, python):
    """Run workflow tools, unpatched, on a cluster of three controllers on loopback.

    The tools are dask, parsl, psij, snakemake and submitit, and the front ends are lsf and slurm.
    Without names, it runs every pair. If a check fails, it keeps the logs and exits with 1.
    """
    directory, began = Path(tempfile.mkdtemp(prefix="xce-clients-")), time.monotonic()
    results, code = {}, 0
    try:
        with running_cluster(directory / "cluster") as cluster:
            for tool, front_end in pairs:
                for check in checks.COMMON + TOOLS[tool].further_checks:
                    place = directory / f"{tool}-{front_end}-{check.__name__}"
                    passed = attempt(check, Trial(cluster, python, tool, front_end, place))
                    results.setdefault((tool, front_end), {})[check] = passed
                    code = code or int(not passed)
    except KeyboardInterrupt:
        code = INTERRUPTED
    finally:
        print(table(results, lambda package: version(python, package)))
        print(f"\nIt took {time.monotonic() - began:.0f} s.")
        if code or sys.exception():
            print(f"The logs are in {directory}", file=sys.stderr)
        else:
            shutil.rmtree(directory)
    sys.exit(code)


@contextlib.contextmanager
def running_cluster(directory):
    cluster = Cluster(directory)
    try:
        cluster.start(workers=2)
        cluster.xce("compat", "install", directory / "compat")
        yield cluster
    finally:
        with contextlib.redirect_stdout(None):  # It would print the daemons' logs.
            cluster.close()


def attempt(check, trial):
    began, problem = time.monotonic(), None
    try:
        check(trial)
    except AssertionError as error:
        problem = f"FAILED: {error}"
    trial.restore_cluster()
    took = time.monotonic() - began
    print(f"{trial.directory.name} ({took:.0f} s): {problem or 'passed'}", file=sys.stderr)
    return problem is None


def version(python, package):
    code = "import importlib.metadata, sys; print(importlib.metadata.version(sys.argv[1]))"
    return subprocess.check_output([python, "-I", "-c", code, package], text=True).strip()


if __name__ == "__main__":
    main(prog_name="scripts/clients")

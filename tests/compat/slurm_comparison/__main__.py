"""Gives Debian's Slurm and XCE the command lines of transcript.txt, in a namespace of their own.

It compares stdout and exit codes, and fails on a difference for which the file gives no reason.
"""

import argparse
import contextlib
import difflib
import io
import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.chaos.isolation import UNSHARE, missing_requirement
from tests.compat.slurm_comparison import reference, transcript
from tests.processes.cluster import Cluster


def judge(line, theirs, ours):
    if theirs == ours:
        verdict = "no longer different" if line.why else "same"
    else:
        verdict = "known" if line.why else "different"
    if verdict != "same":
        print(f"{verdict.upper()}: $ {line.command}" + (line.why and f"\n  {line.why}"))
        for text in list(difflib.unified_diff(theirs, ours, lineterm="", n=0))[2:]:
            if not text.startswith("@@"):
                print(f"  {'Slurm' if text[0] == '-' else '  XCE'} {text[1:]}", flush=True)
    return verdict


def close_quietly(cluster):
    with contextlib.redirect_stdout(io.StringIO()):  # It prints its logs.
        cluster.close()


def compare(sections, directory):
    verdicts = Counter()
    with contextlib.ExitStack() as stack:
        slurm = stack.enter_context(
            reference.running_slurm(directory / "slurm", transcript.FIRST_ID)
        )
        cluster = Cluster(directory / "xce")
        stack.callback(close_quietly, cluster)
        cluster.start(workers=2, settings=transcript.SETTINGS)
        cluster.xce("compat", "install", directory / "compat")
        transcript.skip_early_ids(cluster.client())
        shared = {"HOME": str(directory), "PATH": "/usr/bin:/bin"}
        xce = {"XCE_CONFIG": str(cluster.config), "PATH": f"{directory}/compat/bin:/usr/bin:/bin"}
        systems = [(transcript.FOR_SLURM, slurm | shared), (transcript.FOR_XCE, shared | xce)]
        pool = stack.enter_context(ThreadPoolExecutor(len(systems)))
        for number, (title, lines) in enumerate(sections.items()):
            print(f"## {title}", flush=True)
            runs = [
                pool.submit(
                    transcript.run, lines, helpers, directory / f"{number}-{side}", variables
                )
                for side, (helpers, variables) in enumerate(systems)
            ]
            (theirs, _), (ours, errors) = (each.result() for each in runs)
            assert "Traceback" not in errors, errors
            for line, expected, got in zip(lines, theirs, ours, strict=True):
                verdicts[judge(line, expected, got)] += 1
                line.expected, line.instead = expected, got if line.why else []
    return verdicts


def main():
    parser = argparse.ArgumentParser(prog="scripts/compare-slurm", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the sections whose titles have one of these")
    parser.add_argument("--record", action="store_true", help="write Slurm's output to the file")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if problem := missing_requirement():
        sys.exit(f"Slurm is kept in a network namespace, and {problem}.")
    if not all(map(shutil.which, (*reference.PROGRAMS, "mpicc"))):
        sys.exit(f"Install Debian's {reference.PACKAGES} openmpi-bin libopenmpi-dev.")
    if not options.inside:
        # Slurm waits for orphans to be reaped, which a shell does as a namespace's first process.
        again = [sys.executable, "-m", __package__, "--inside", *sys.argv[1:]]
        os.execvp(UNSHARE[0], [*UNSHARE, "bash", "-c", '"$@"; exit', "bash", *again])
    sections = transcript.read()
    chosen = {
        title: lines
        for title, lines in sections.items()
        if any(word in title for word in options.words or [""])
    }
    if not chosen:
        sys.exit(f"No section has such a title. There are: {', '.join(sections)}.")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)  # munged insists.
        verdicts = compare(chosen, Path(directory))
    if options.record:
        transcript.write(sections)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{verdicts.total()} command lines: {counts}.")
    sys.exit(not verdicts.keys() <= {"same", "known"})


if __name__ == "__main__":
    main()

"""Snakemake with its plugins for LSF and Slurm, by its command line, with a job for each piece."""

import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.compat.clients import work

LOG = Path("snakemake.log")
FAILURE = {
    "lsf": r"LSF-job '(\d+)' failed, LSF status is: 'EXIT'",
    "slurm": r"SLURM-job '(\d+)' failed, SLURM status is: 'FAILED'",
}


def start(front_end, *words):
    options = ["--executor", front_end, "--jobs", "4", "--seconds-between-status-checks", "1"]
    if front_end == "slurm":
        options += ["--slurm-init-seconds-before-status-checks", "1"]
    snakefile = Path(__file__).with_name("Snakefile")
    with LOG.open("w") as log:
        return subprocess.Popen(
            [Path(sys.executable).with_name("snakemake"), "-s", snakefile, *options, *words],
            stdout=log,
            stderr=log,
        )


def count(front_end):
    assert start(front_end).wait() == 0, f"see {LOG}"
    return int(Path("total").read_text())


def fail(front_end):
    pieces = (work.ERROR, work.DEATH)
    code = start(front_end, "--keep-going", *(f"{piece}.count" for piece in pieces)).wait()
    failed = set(re.findall(FAILURE[front_end], LOG.read_text()))
    expected = {job_id for piece in pieces for job_id in work.starts(".", piece)}
    assert (code, failed) == (1, expected), f"it exited with {code}, and {failed} failed: see {LOG}"


def cancel(front_end):
    snakemake = start(front_end, f"{work.EARLY[0]}.count")
    work.until(lambda: work.starts(".", work.EARLY[0]) or snakemake.poll() is not None)
    snakemake.send_signal(signal.SIGINT)
    assert snakemake.wait() == 1, f"see {LOG}"


if __name__ == "__main__":
    # A shell's background job ignores SIGINT, and Snakemake would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    work.drive(count, fail, cancel)

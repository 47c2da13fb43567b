"""The work, and the files by which a driver and its trial keep in step.

Drivers and their jobs import this in the tools' environment, so it uses only Python's own modules.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

PROGRAM = str(Path(__file__).with_name("piece.sh"))
# Each counts the primes among 25,000 numbers. The late ones are submitted once PROCEED exists.
EARLY, LATE = ("0", "1"), ("2", "3")
PRIMES_BELOW_100_000 = 9592
ERROR, ERROR_CODE, DEATH = "error", 3, "death"
STARTED, PROCEED, FINISH, REPORT = "started", "proceed", "finish", "report.json"


def command(piece):
    return [PROGRAM, str(Path.cwd()), piece]


def run(words):
    return int(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)


def starts(directory, piece):
    """The id of the job, for each time that the piece has started."""
    path = Path(directory, STARTED, piece)
    return path.read_text().split() if path.exists() else []


def until(condition, pause=0.05):
    """It has no deadline, since the trial has one for the whole driver."""
    while not (value := condition()):
        time.sleep(pause)
    return value


def await_start(piece):
    until(lambda: starts(".", piece))


def await_proceed():
    until(Path(PROCEED).exists)


def drive(*parts):
    """Run the function that the command line names, and report what it returns."""
    name, front_end = sys.argv[1:]
    result = {part.__name__: part for part in parts}[name](front_end)
    Path(REPORT).write_text(json.dumps(result))

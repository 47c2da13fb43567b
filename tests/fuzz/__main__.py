"""Fuzzes each target in turn. Inputs that reach new code are kept in .fuzz/, for the next run."""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.fuzz.targets import TARGETS

KEPT = Path(__file__).resolve().parents[2] / ".fuzz"


def fuzz(name, seconds):
    """Return whether all was well. libFuzzer ends its process, so each target gets its own."""
    directory = KEPT / name
    found, log = directory / "found", directory / "log"
    found.mkdir(parents=True, exist_ok=True)
    before = {path: path.stat().st_mtime_ns for path in found.iterdir()}
    arguments = (name, directory, str(seconds), "structured" if TARGETS[name].mutate else "bytes")
    command = [sys.executable, "-P", "-m", "tests.fuzz.engine", *arguments]
    with log.open("wb") as output:
        status = subprocess.run(command, stdout=output, stderr=output, check=False).returncode
    text = log.read_text(errors="replace")
    new = sorted(path for path in found.iterdir() if before.get(path) != path.stat().st_mtime_ns)
    if done := re.search(r"^Done (\d+) runs in (\d+) second", text, re.MULTILINE):
        print(f"{name}: {done[1]} executions in {done[2]} s, {len(new)} found")
    if status or not done:
        print(f"{name}: the fuzzer stopped early, with status {status}. See {log}")
    for path in new:
        print(f"  To replay: scripts/fuzz {name} --replay {shlex.quote(str(path))}")
    sys.stdout.flush()
    return bool(done) and not status and not new


def replay(name, data):
    target = TARGETS[name]
    print(target.show(data), flush=True)
    target.run(data)
    print("This input passes.")


def main():
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help=f"{', '.join(TARGETS)} (default: all)"
    )
    parser.add_argument("--seconds", type=int, default=60, help="for each target (default: 60)")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="show one input, and run it")
    options = parser.parse_intermixed_args()
    names = [name.lower() for name in options.targets]
    if unknown := [name for name in names if name not in TARGETS]:
        parser.error(f"there is no target {unknown[0]!r}: choose from {', '.join(TARGETS)}")
    if not 1 <= options.seconds <= 10**6:
        parser.error("--seconds must be from 1 to 1000000")
    if options.replay is None:
        results = [fuzz(name, options.seconds) for name in names or TARGETS]
        return 0 if all(results) else 1
    if len(names) != 1:
        parser.error("--replay needs the one target that the input is for")
    try:
        data = options.replay.read_bytes()
    except OSError as error:
        parser.error(f"{options.replay} can't be read: {error.strerror}. Check the path.")
    replay(names[0], data)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

"""Runs one target under atheris: TARGET DIRECTORY SECONDS structured|bytes.

It goes on after a fault, and keeps one input for each place at which something was raised.
"""

import signal
import sys
import traceback
from pathlib import Path
from random import Random

import atheris
from atheris.import_hook import HookManager

INPUT_BYTES = 64 * 1024
CPU_SECONDS_PER_INPUT = 10
MEMORY_MIB = 2048


class TooSlow(BaseException):
    """No handler in the code under test may take it for an error of its own."""


def give_up(number, frame):
    raise TooSlow


def fault_of(target, data):
    """A name for what goes wrong, or None."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_INPUT)
    try:
        target.run(data)
    except TooSlow:
        return "TooSlow"
    except Exception as error:
        cause = error.__cause__ or error
        frames = traceback.extract_tb(cause.__traceback__)
        last = [each for each in frames if not each.filename.startswith(sys.prefix)][-1]
        return f"{type(cause).__name__}-{Path(last.filename).stem}-{last.lineno}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def main(name, directory, seconds, is_structured):
    # Only libFuzzer's own mutations learn from comparisons, and tracing those is slow.
    with HookManager({"xce", "wal"}, set(), True, trace_dataflow=not is_structured):
        from tests.fuzz.targets import TARGETS

    target, corpus, found, seen = TARGETS[name], directory / "corpus", directory / "found", set()
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    def run(data):
        if (fault := fault_of(target, data)) and fault not in seen:
            seen.add(fault)
            (found / fault).write_bytes(data)

    def mutate(data, most_bytes, seed):
        changed = target.mutate(data, Random(seed))
        return changed if len(changed) <= most_bytes else data

    structured = {"custom_mutator": mutate} if is_structured else {}
    options = [
        f"-max_total_time={seconds}",
        f"-max_len={INPUT_BYTES}",
        f"-rss_limit_mb={MEMORY_MIB}",
        f"-artifact_prefix={found}/",
        f"-report_slow_units={10 * CPU_SECONDS_PER_INPUT}",
    ]
    signal.signal(signal.SIGPROF, give_up)
    atheris.Setup([sys.argv[0], *options, str(corpus)], run, **structured)
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "structured")

"""One cluster's life, inside namespaces that have only loopback and end with it."""

import dataclasses
import json
import os
import sys
import traceback
from pathlib import Path

from tests.benchmark.systems import SYSTEMS
from tests.benchmark.workloads import STEPS, Sizes
from tests.chaos.isolation import receive_options, system


def run(options):
    """Yield each step's record. After a failure or a cap, the rest need a new cluster."""
    directory, steps = Path(options["directory"]), options["steps"]
    cluster = SYSTEMS[options["system"]](directory, options["settings"] == "tuned")
    step = "start"
    try:
        system("ip", "link", "set", "lo", "up")
        cluster.start(has_worker=STEPS[steps[0]].cluster == "worker")
        version = cluster.version()
        for step in steps:
            outcome = STEPS[step].run(cluster, Sizes(**options["sizes"]))
            cluster.check_logs()
            yield {"step": step, "version": version, **dataclasses.asdict(outcome)}
            if outcome.is_capped:
                return
    except Exception as error:
        (directory / "failure.log").write_text(traceback.format_exc())
        yield {"step": step, "failure": f"{type(error).__name__}: {error}"}


def main():
    options = receive_options()
    with Path(options["directory"], "records.jsonl").open("w", buffering=1) as records:
        for record in run(options):
            print(json.dumps(record), file=records)
    sys.stderr.flush()
    os._exit(0)  # A peer's threads would hold up an ordinary exit.


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        os._exit(130)

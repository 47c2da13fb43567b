"""Measure XCE beside its peers. See scripts/bench and docs/benchmarks.md."""

import json
import sys
from pathlib import Path

import click

from tests.benchmark.chart import chart
from tests.benchmark.figures import TARGETS, judge
from tests.benchmark.report import report
from tests.benchmark.rounds import Run, missing_requirement
from tests.benchmark.systems import SYSTEMS
from tests.benchmark.workloads import Sizes
from tests.chaos.isolation import INTERRUPTED

WORKLOADS = ("W1", "W2", "W3", "W4", "W5")
COUNT, SECONDS = click.IntRange(1, 1_000_000), click.FloatRange(0.01, 3600)
# For each: its type, its default, its value with --tiny, and its help.
SIZES = {
    "rounds": (COUNT, 3, 1, "How often each system takes its turn."),
    "seconds": (SECONDS, 1.0, 0.1, "W1: how long each way of submitting lasts."),
    "jobs": (COUNT, 2000, 20, "W2: how many jobs. W1: how many in one call, up to 5,000."),
    "slow_jobs": (COUNT, 48, 4, "W2: how many jobs for Nomad and Slurm."),
    "cap_seconds": (SECONDS, 4.0, 4.0, "W2: when Nomad and Slurm are stopped. W3 gets half."),
    "starts": (COUNT, 15, 1, "W3: how many jobs a round."),
    "failovers": (COUNT, 20, 1, "W4: how many of each kind in all, for XCE and etcd."),
    "commands": (COUNT, 5, 1, "W5: how many commands a round."),
    "idle_seconds": (SECONDS, 2.0, 0.1, "W5: how long idle servers are watched."),
}


def size_options(command):
    for name, (kind, default, _, text) in reversed(SIZES.items()):
        flag = "--" + name.replace("_", "-")
        command = click.option(flag, type=kind, help=f"{text} Default: {default}.")(command)
    return command


def list_option(flag, names):
    def choose(_context, _parameter, text):
        words = {word.strip().lower() for word in text.split(",")}
        if unknown := words - {name.lower() for name in names}:
            raise click.BadParameter(f"{min(unknown)!r} is not one of {', '.join(names)}.")
        return [name for name in names if name.lower() in words]

    text = f"Some of {', '.join(names)}, with commas. Default: all."
    return click.option(flag, default=",".join(names), callback=choose, metavar="LIST", help=text)


def output_option(flag, name, text):
    def check(_context, _parameter, path):
        if path and not path.parent.is_dir():
            raise click.BadParameter(f"there is no directory {path.parent}. Make it first.")
        return path

    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(flag, name, type=kind, callback=check, help=text)


@click.command()
@list_option("--systems", list(SYSTEMS))
@list_option("--workloads", WORKLOADS)
@size_options
@click.option("--tiny", is_flag=True, help="Only show that it works. The figures mean nothing.")
@output_option("--json", "json_path", "Write every sample and verdict here.")
@output_option("--chart", "chart_path", "Draw an SVG chart here.")
@click.option("--load", type=click.File("rb"), help="Measure nothing: use an earlier --json file.")
def main(systems, workloads, tiny, json_path, chart_path, load, **given):
    """Measure XCE and its peers in turn, each in a network namespace that has only loopback.

    Run it as root on an idle machine. It installs HyperQueue and PySyncObj itself, and looks for
    the other peers on $PATH. One that is missing is named and skipped.

    \b
      micromamba create -p ~/peers -c conda-forge nomad etcd; PATH=~/peers/bin:$PATH
      apt install slurmctld slurmd slurm-client munge

    The exit code is 1 if a workload failed, and 0 if a target was merely missed.
    """
    code = 0
    if load:
        results = read(load)
    else:
        if problem := missing_requirement():
            raise click.ClickException(problem)
        sizes = {name: given[name] or row[2 if tiny else 1] for name, row in SIZES.items()}
        run = Run(
            [SYSTEMS[name] for name in systems], workloads, sizes.pop("rounds"), Sizes(**sizes)
        )
        results = run.results
        try:
            run.measure()
        except KeyboardInterrupt:
            print("Interrupted. These are the figures so far.", file=sys.stderr)
            code = INTERRUPTED
    results["targets"] = [judge(results, target) for target in TARGETS]
    print(report(results))
    if json_path:
        json_path.write_text(json.dumps(results, indent=1) + "\n")
    if chart_path:
        chart_path.write_text(chart(results))
    sys.exit(code or int(bool(results["failures"])))


def read(file):
    try:
        results = json.load(file)
        report(results)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise click.ClickException(f"{file.name} is not a file that --json wrote.") from None
    return results


if __name__ == "__main__":
    main(prog_name="scripts/bench")

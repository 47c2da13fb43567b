"""Measure XCE at a large site's size. See scripts/scale."""

import json
import traceback

import click

from tests.scale import backlog, fleet, flood, shapes, slow
from tests.scale.report import Report, growth

SCENARIOS = {
    "backlog": backlog.run,
    "shapes": shapes.run,
    "shapes-free-cpus": shapes.run_with_free_cpus,
    "fleet": fleet.run,
    "slow": slow.run,
    "flood": flood.run,
}
METHOD = """\
Three controllers on loopback, with TLS and real syncs. Times of requests are medians.
A stall is the longest wait for a ping, which another process sends every 4 ms. It includes any
wait for a CPU: beside it, "prober" is the longest that such a pause took in that process."""


def run(name, size):
    report = Report(name, size)
    try:
        SCENARIOS[name](report)
    except Exception:  # The other scenarios' figures are still wanted.
        report.failure = traceback.format_exc()
        print(f"FAILED: {report.failure}", flush=True)
    return report


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option(
    "--size",
    "sizes",
    multiple=True,
    default=(0.1, 1.0),
    type=click.FloatRange(0, 1, min_open=True),
    help="The part of the full size. Repeat it to see the growth. By default 0.1 and 1.",
)
@click.option("--json", "output", type=click.Path(dir_okay=False), help="Write the figures here.")
def main(scenarios, sizes, output):
    """Run the scenarios, by default all, and print each figure beside its target.

    It exits with 1 if a scenario's result is wrong. A missed target is only reported.
    """
    reports = []

    def save():
        if output:
            with click.open_file(output, "w", lazy=True) as file:
                json.dump([vars(each) for each in reports], file, indent=1)

    save()  # A bad path fails before the work.
    print(METHOD)
    for name in scenarios or SCENARIOS:
        earlier = None
        for size in sorted(set(sizes)):
            reports.append(report := run(name, size))
            if earlier and any(each["grows"] for each in report.figures.values()):
                reports.append(growth(earlier, report))
            earlier = report
            save()
    verdicts = [figure["met"] for each in reports for figure in each.figures.values()]
    print(f"\n{verdicts.count(True)} targets met, {verdicts.count(False)} missed.")
    if failed := [f"{each.scenario} at {each.size:g}" for each in reports if each.failure]:
        raise click.ClickException(f"These failed, as shown above: {', '.join(failed)}.")


if __name__ == "__main__":
    main(prog_name="scripts/scale")

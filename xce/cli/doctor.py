"""`xce doctor`: what is wrong with this host or the cluster, and how to fix it."""

from pathlib import Path

import click

from xce.cli.options import TIMEOUT, as_usage_error, json_option
from xce.cli.render import print_json, print_notice, print_table
from xce.model import limits
from xce.model.text import check_name, counted, without_secrets


@click.command()
@click.option(
    "--config",
    metavar="FILE",
    help="Any of the cluster's role files.  [default: $XCE_CONFIG, or the usual places]",
)
@click.option("--name", metavar="NAME", help="Which controller or worker this host is to run.")
@click.option(
    "--data-dir",
    metavar="DIRECTORY",
    type=click.Path(path_type=Path, readable=False),
    help="Measure syncs on this directory's disk.",
)
@click.option("--timeout", type=TIMEOUT, help="How long to wait for each answer.  [default: 3s]")
@json_option
def doctor(
    config: str | None, name: str | None, data_dir: Path | None, timeout: int | None, as_json: bool
) -> None:
    """Check this host and the cluster, and say how to fix what is wrong.

    It checks ports, clocks, sync latency, certificates, tokens, versions and cgroups, and changes
    nothing. It exits 1 if it finds a problem, and 0 if it has only warnings.
    """
    from xce.cli.doctor_checks.examination import examine

    if name is not None:
        with as_usage_error():
            check_name(name, "controller or worker", limits.HOST_NAME_CHARACTERS)
    context = click.get_current_context()
    config = context.meta.get("xce.config") if config is None else config
    report = examine(config, name, data_dir, timeout or context.meta.get("xce.timeout"))
    findings = [
        (check, each._replace(message=without_secrets(each.message)))
        for check, found in report.items()
        for each in found
    ]
    statuses = [each.status for _, each in findings]
    problems, warnings = statuses.count("problem"), statuses.count("warning")
    if as_json:
        listed = [{"check": check, **each._asdict()} for check, each in findings]
        print_json({"problems": problems, "warnings": warnings, "findings": listed})
    else:
        rows: list[tuple[str, ...]] = []
        for check, each in findings:
            rows.append((each.status, check, each.subject, each.message))
            if each.fix:
                rows.append((" ", " ", " ", f"Fix: {each.fix}"))
        print_table(("STATUS", "CHECK", "OF", "FINDING"), rows)
        print_notice(f"Found {counted(problems, 'problem')} and {counted(warnings, 'warning')}.")
    context.exit(1 if problems else 0)

"""`xce certificate`: replace the cluster's authority while the cluster runs."""

from datetime import timedelta
from pathlib import Path

import click

from xce.cli.options import DURATION, json_option
from xce.cli.render import print_json, print_notice

LONGEST_MS = 50 * 365 * 24 * 3_600_000
_EVERYWHERE = (
    "Copy them to every host, and put the new `ca` in each user's own client.toml. Then restart "
    "the controllers one at a time, and then the other daemons. Running jobs go on."
)

directory_argument = click.argument(
    "directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path)
)


@click.group()
def certificate() -> None:
    """Replace the cluster's certificate: add, use, then retire.

    Each step edits the role files in DIR, and says what to do before the next.
    """


@certificate.command()
@directory_argument
@json_option
@click.option("--ttl", type=DURATION, help="How long it lasts.  [default: 20 years]")
def add(directory: Path, ttl: int | None, as_json: bool) -> None:
    """Make a new certificate, and trust it beside the old one."""
    from xce.net.certificates import LIFETIME
    from xce.net.rotation import add_authority

    if ttl is not None and not 0 < ttl <= LONGEST_MS:
        raise click.BadParameter("Give more than 0, and 50 years at most.", param_hint="'--ttl'")
    changed = add_authority(directory, timedelta(milliseconds=ttl) if ttl else LIFETIME)
    _report(changed, f"{_EVERYWHERE} After that, run `xce certificate use`.", as_json)


@certificate.command()
@directory_argument
@json_option
def use(directory: Path, as_json: bool) -> None:
    """Have the controllers show the new certificate."""
    from xce.net.rotation import use_authority

    _report(
        use_authority(directory),
        "Copy it to the controllers, and restart them one at a time. "
        "After that, run `xce certificate retire`.",
        as_json,
    )


@certificate.command()
@directory_argument
@json_option
def retire(directory: Path, as_json: bool) -> None:
    """Stop trusting the old certificate, and delete its key."""
    from xce.net.rotation import retire_authority

    _report(retire_authority(directory), _EVERYWHERE, as_json)


def _report(changed: list[str], next_step: str, as_json: bool) -> None:
    if as_json:
        print_json({"changed": changed})
    print_notice(f"Changed {', '.join(changed) or 'nothing'}. {next_step}")

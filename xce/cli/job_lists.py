"""`xce submit --each`: one job for each line of a file."""

import warnings
from typing import Any

import click

from xce.cli.options import open_client
from xce.cli.render import print_json, print_notice
from xce.client.scripts import as_plain_text
from xce.model import limits
from xce.model.errors import InvalidInput, XceError
from xce.model.text import counted, printable
from xce.model.units import format_size


def submit_lines(path: str, options: dict[str, Any], *, as_json: bool) -> None:
    jobs = [{"shell": line} for line in _read_lines(path)]
    job_ids: list[str] = []
    try:
        with (
            open_client() as client,
            warnings.catch_warnings(record=True, action="always") as caught,
        ):
            job_ids = client.submit_many(jobs, **options)
    except XceError as error:
        if job_ids := list(error.submitted):
            print_notice(
                f"Only the first {counted(len(job_ids), 'job')} are known to be submitted."
            )
        raise
    except KeyboardInterrupt:
        print_notice("Some jobs may have been submitted: look for them with `xce jobs --all`.")
        raise
    finally:
        if job_ids and as_json:
            print_json([{"id": job_id} for job_id in job_ids])
        elif job_ids:
            print("\n".join(job_ids))
    for warning in caught or ():
        print_notice(f"Warning: {warning.message}")


def _read_lines(path: str) -> list[bytes]:
    shown = "stdin" if path == "-" else printable(path)
    try:
        with click.open_file(path, "rb") as file:
            source: bytes = file.read(limits.JOB_LIST_BYTES + 1)
        if len(source) > limits.JOB_LIST_BYTES:
            raise InvalidInput(f"It is over {format_size(limits.JOB_LIST_BYTES)}. Split it.")
        lines = [line.strip() for line in as_plain_text(source).split(b"\n")]
    except OSError as error:
        raise InvalidInput(f"{shown}: {error.strerror}. Give --each a file to read.") from None
    except InvalidInput as error:
        raise InvalidInput(f"{shown}: {error}") from None
    if commands := [line for line in lines if line and not line.startswith(b"#")]:
        return commands
    raise InvalidInput(f"{shown} has no command. Write one on each line.")

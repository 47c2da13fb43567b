"""`xce files`."""

import click

from xce.cli.job_tables import local
from xce.cli.job_values import job_id_argument
from xce.cli.logs import STDOUT, copy_chunks
from xce.cli.options import as_usage_error, json_option, with_client
from xce.cli.render import print_json, print_notice, print_table
from xce.client.blocking import Client


@click.command()
@job_id_argument
@click.argument("path", default="")
@click.option("--read", is_flag=True, help="Print the file PATH, in place of listing a directory.")
@json_option
@with_client
def files(client: Client, job_id: str, path: str, read: bool, as_json: bool) -> None:
    """List or read the files in your job's directory, on its worker."""
    if read and (as_json or not path):
        raise click.UsageError("--read takes a PATH, and prints its bytes and no JSON.")
    with as_usage_error():
        if read:
            copy_chunks(client.read_file(job_id, path), STDOUT)
            return
        found = client.files(job_id, path)
    if as_json:
        print_json([each.to_json() for each in found])
    elif found:
        rows = (
            (
                each.name + "/" * (each.kind == "directory"),
                each.size if each.kind == "file" else None,
                local(each.modified_at),
            )
            for each in found
        )
        print_table(("NAME", "BYTES", "MODIFIED"), rows)
    else:
        print_notice("The directory is empty.")

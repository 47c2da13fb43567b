"""`xce backup`: make backups, and restore one step by step."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import wal
from xce.cli.filters import job_filters
from xce.cli.job_tables import print_jobs
from xce.cli.job_values import job_ids_argument
from xce.cli.options import connection_options, json_option, open_client, with_client
from xce.cli.render import print_json, print_notice, print_table
from xce.cli.wal import explaining_newer_data
from xce.client.admin_results import Backup, Restore, backup_result
from xce.client.backup_file import check_new
from xce.client.blocking import Client
from xce.model.text import counted
from xce.model.units import format_size
from xce.storage.backup_files import write_backup
from xce.storage.inspection import check_is_controllers, salvage


@click.group()
def backup() -> None:
    """Make backups, and restore one."""


@backup.command()
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also copy it to this new file.",
)
@click.option(
    "--from",
    "data_dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DATA_DIR",
    help="With no quorum: make it from a stopped controller's files. Needs --output.",
)
@json_option
@connection_options
def create(output: Path | None, data_dir: Path | None, as_json: bool) -> None:
    """Back up jobs, services, cron entries, quotas and the configuration. Prints the id.

    Every controller keeps a copy.
    """
    if data_dir is None:
        with open_client() as client:
            made = client.create_backup(output)
    elif output is None:
        raise click.UsageError("--from needs --output, the file to write.")
    else:
        made = _create_offline(data_dir, output)
    if as_json:
        print_json(made.to_json())
    else:
        click.echo(made.id)


def _create_offline(data_dir: Path, output: Path) -> Backup:
    check_new(output)
    check_is_controllers(data_dir)
    with explaining_newer_data(), wal.lock_directory(data_dir):
        info, image, damage = salvage(data_dir)
        for each in damage:
            print_notice(f"Warning: {each}. The backup may stop short of the latest changes.")
        print_notice(
            f"This controller's log reaches LSN {info.lsn}. The others may have acknowledged "
            "more: compare them with `xce wal verify`."
        )
        return backup_result(info, write_backup(output.absolute(), info, image, wal.OS_FILES))


@backup.command("list")
@json_option
@with_client
def list_backups(client: Client, as_json: bool) -> None:
    """List the backups that the primary holds, and the staged one."""
    found = client.backups()
    if as_json:
        print_json([each.to_json() for each in found])
    elif found:
        _print_backups(found)
    else:
        print_notice("No backups. `xce backup create` makes one.")


def _print_backups(found: Iterable[Backup]) -> None:
    print_table(
        ("ID", "CLUSTER", "JOBS", "SIZE", "STAGED"),
        (
            (
                each.id,
                each.cluster,
                each.jobs,
                each.size and format_size(each.size),
                "yes" * each.staged,
            )
            for each in found
        ),
    )


def _report(state: Restore, as_json: bool, verb: str, advice: str) -> None:
    if as_json:
        print_json(state.to_json())
    else:
        counts = f"{counted(state.jobs, 'job')}, {state.held} of them held; {state.dropped} dropped"
        print_table((f"{verb} backup {state.backup} of {state.cluster}: {counts}.",), ())
    print_notice(advice)


_NEXT = "No live job has changed. Go on with `xce backup query`, `drop`, and `commit` or `abort`."


@backup.command()
@click.argument("source", metavar="ID|FILE")
@json_option
@with_client
def stage(client: Client, source: str, as_json: bool) -> None:
    """Load a backup beside the live jobs, to look at before it is committed."""
    _report(client.stage_backup(source), as_json, "Staged", _NEXT)


@backup.command()
@job_filters
@json_option
@with_client
def query(client: Client, /, as_json: bool, **filters: Any) -> None:
    """List the staged backup's jobs, as they will be after a commit."""
    found = client.jobs(all=True, staged=True, **filters)
    if as_json:
        print_json([job.to_json() for job in found])
    elif found:
        print_jobs(found)
    else:
        print_notice("No jobs.")


@backup.command()
@job_ids_argument
@json_option
@with_client
def drop(client: Client, job_ids: tuple[str, ...], as_json: bool) -> None:
    """Leave jobs of the staged backup out of the restore."""
    _report(client.drop_staged(*job_ids), as_json, "Staged", _NEXT)


@backup.command()
@click.argument("backup_id", metavar="[ID]", required=False)
@click.option(
    "--new-cluster",
    is_flag=True,
    help="Seed this new cluster from a backup of one whose quorum is gone for good.",
)
@json_option
@with_client
def commit(client: Client, backup_id: str | None, new_cluster: bool, as_json: bool) -> None:
    """Stop all that runs, and replace all that a backup holds with the staged one's.

    With ID, it is refused unless that is the backup which is staged.
    """
    state = client.commit_backup(backup_id, new_cluster=new_cluster)
    advice = (
        "Workers are stopping what they ran. Held jobs may have run since the backup: check each, "
        f"then `xce release` or `xce kill` it. The next job's id is {state.next_job_id}."
    )
    if new_cluster:
        advice = (
            "WARNING: this cluster replaces the backup's. Whatever that one acknowledged after the "
            f"backup is lost, and its controllers' data directories can never rejoin.\n{advice}"
        )
    _report(state, as_json, "Restored", advice)


@backup.command()
@json_option
@with_client
def abort(client: Client, as_json: bool) -> None:
    """Discard the staged backup."""
    _report(client.abort_backup(), as_json, "Discarded the staged", "No live job has changed.")

"""A whole `slurm.conf`, and its settings for the cluster."""

from pathlib import Path

from xce.cli.importing.draft import Draft
from xce.cli.importing.report import Fields, Report
from xce.cli.importing.slurm.advice import for_file
from xce.cli.importing.slurm.nodes import convert_nodes
from xce.cli.importing.slurm.partitions import convert_partitions
from xce.cli.importing.slurm.records import SYNTAX, count, duration, items, read_records
from xce.cli.importing.sources import Sources
from xce.cli.importing.values import whole_number


def convert(path: Path, sources: Sources, draft: Draft) -> None:
    general, records = read_records(sources.lines(path, SYNTAX), draft.report)
    _convert_general(general, draft)
    convert_nodes(records, draft)
    convert_partitions(general, records, draft)
    for fields in (*records["DOWNNODES"], *records["FRONTENDNAME"]):
        draft.report.settle(*list(fields.values())[1:])  # The first key's note speaks for these.


def name_other_files(unread: list[Path], sources: Sources, report: Report) -> None:
    for path in unread:
        if path.suffix in (".conf", ".lua", ".yaml"):
            report.drop(sources.whole(path), *for_file(path.name))


def _convert_general(general: Fields, draft: Draft) -> None:
    report = draft.report
    if setting := general.get("LICENSES"):
        for item in items(setting):
            with report.reading(setting):
                name, _, written = item.partition(":")
                amount = count(written or "1")
                path = ("resources", draft.declare("resources", name, setting))
                draft.put(path, "shared", amount, setting)
    if setting := general.get("PRIORITYDECAYHALFLIFE"):
        with report.reading(setting):
            draft.put(("fair_share",), "half_life", duration(setting.value), setting)
    if setting := general.get("MINJOBAGE"):
        with report.reading(setting):
            draft.put(("persist",), "finished_retain", f"{whole_number(setting.value)}s", setting)
            why = "XCE also removes a job's spooled output after this time."
            report.change(setting, why, "Raise it, unless jobs write their output to files.")
    if (setting := general.get("SCHEDULERTYPE")) and setting.value.lower() == "sched/backfill":
        report.settle(setting)  # As XCE always does.

"""Which of LSF's files are read, and in what order their parts are converted."""

from collections import defaultdict
from pathlib import Path

from xce.cli.importing.draft import Draft
from xce.cli.importing.lsf.advice import for_file
from xce.cli.importing.lsf.hosts import convert_hosts
from xce.cli.importing.lsf.limits import convert_limits, convert_users
from xce.cli.importing.lsf.members import convert_groups
from xce.cli.importing.lsf.parameters import convert_parameters
from xce.cli.importing.lsf.queues import convert_queues
from xce.cli.importing.lsf.resources import convert_resource_map, convert_resources
from xce.cli.importing.lsf.sections import SYNTAX, Records, read_records
from xce.cli.importing.lsf.shares import convert_shares
from xce.cli.importing.report import Report, Setting
from xce.cli.importing.sources import Sources, only_one

_CLUSTER = "lsf.cluster"
_FILES = (
    *("lsf.conf", "lsf.shared", _CLUSTER),
    *("lsb.params", "lsb.users", "lsb.hosts", "lsb.queues", "lsb.resources"),
)
# What is supposed of the other files when one of these is missing.
_SUPPOSED = {
    "lsf.conf": "Sizes without a unit were read as MB.",
    "lsb.users": "Names in lists of users were taken as users, and not as groups.",
    "lsb.hosts": "Names in lists of hosts were taken as hosts, and not as groups.",
}


def kind_of_file(path: Path) -> str | None:
    name = path.name.lower()
    if name.startswith(f"{_CLUSTER}."):
        return _CLUSTER
    return name if name in _FILES else None


def choose_files(found: list[Path]) -> list[Path]:
    by_kind = {kind: [path for path in found if kind_of_file(path) == kind] for kind in _FILES}
    if len(clusters := by_kind[_CLUSTER]) > 1:
        # The others are of remote clusters, or are backups such as lsf.cluster.lab.old.
        folders = {part for path in by_kind["lsb.queues"] for part in path.absolute().parts[-3:]}
        shortest = min((path.name for path in clusters), key=len)
        by_kind[_CLUSTER] = [
            path for path in clusters if path.name[len(_CLUSTER) + 1 :] in folders
        ] or [
            path for path in clusters if not path.name.startswith((f"{shortest}.", f"{shortest}~"))
        ]
    return [only_one(paths) for paths in by_kind.values() if paths]


def convert(paths: list[Path], sources: Sources, draft: Draft) -> None:
    records: Records = defaultdict(list)
    for path in paths:
        for section, more in read_records(sources.lines(path, SYNTAX), draft.report).items():
            records[section] += more
    for kind, supposed in _SUPPOSED.items():
        if kind not in map(kind_of_file, paths):
            missing = Setting(kind, 0, "not among the files")
            draft.report.change(missing, supposed, "If the site has one, import its whole folder.")
    parameters = convert_parameters(records, draft)
    convert_groups(records, draft)
    convert_resources(records, draft)
    convert_resource_map(records, draft)
    convert_queues(records, parameters, draft)
    convert_hosts(records, parameters, draft)
    convert_users(records, draft)
    convert_limits(records, parameters, draft)
    convert_shares(records, draft)


def name_other_files(unread: list[Path], sources: Sources, report: Report) -> None:
    for path in unread:
        if path.name.lower().startswith(("lsb.", "lsf.")) or path.name in ("ego.conf", "hosts"):
            report.drop(sources.whole(path), *for_file(path.name.lower()))

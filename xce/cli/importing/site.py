"""Importing a site: which system a path belongs to, and the result."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from xce.cli.importing.draft import Draft
from xce.cli.importing.lsf import advice as lsf_advice
from xce.cli.importing.lsf import site as lsf
from xce.cli.importing.report import Note, Report
from xce.cli.importing.slurm import advice as slurm_advice
from xce.cli.importing.slurm import site as slurm
from xce.cli.importing.sources import Sources, files_under, only_one
from xce.cli.importing.writing import checked_text, with_notes
from xce.model.errors import InvalidInput
from xce.net.text_files import blaming_file

_LSF_LINE = re.compile(r"^[ \t]*+(begin[ \t]+\w|(export )?LS[FB]_\w+[ \t]*=)", re.I | re.M)
_SLURM_LINE = re.compile(
    r"^[ \t]*+((NodeName|PartitionName|ClusterName|Slurm\w+)[ \t]*=|include[ \t])", re.I | re.M
)


class Imported(NamedTuple):
    system: str
    files: list[str]
    text: str
    notes: list[Note]


def import_site(path: Path) -> Imported:
    report = Report()
    draft = Draft(report)
    is_folder = os.path.isdir(path)
    sources = Sources(path if is_folder else path.parent, report)
    with blaming_file(path):
        if not os.path.exists(path):
            raise InvalidInput("no such file or folder. Name LSF's conf folder, or a slurm.conf.")
        found = files_under(path) if is_folder else [path]
        system = _system_of_folder(found) if is_folder else _system_of_file(path)
        if system == "LSF":
            lsf.convert(lsf.choose_files(found) if is_folder else found, sources, draft)
        else:
            mains = [each for each in found if each.name.lower() == "slurm.conf"]
            slurm.convert(only_one(mains or found), sources, draft)
        unread = [each for each in found if os.path.realpath(each) not in sources.read]
        (lsf if system == "LSF" else slurm).name_other_files(unread, sources, report)
        body = checked_text(draft)
    notes = report.close(lsf_advice.advise if system == "LSF" else slurm_advice.advise)
    return Imported(system, list(sources.read.values()), with_notes(body, system, notes), notes)


def _system_of_folder(found: list[Path]) -> str:
    has_lsf = any(map(lsf.kind_of_file, found))
    has_slurm = any(each.name.lower() == "slurm.conf" for each in found)
    if has_lsf and has_slurm:
        raise InvalidInput("it has files of both LSF and Slurm. Name the folder or file of one.")
    if not has_lsf and not has_slurm:
        raise InvalidInput(
            "it has no slurm.conf, and none of LSF's files, such as lsb.queues. "
            "Name the folder in $LSF_ENVDIR, or the file in $SLURM_CONF."
        )
    return "LSF" if has_lsf else "Slurm"


def _system_of_file(path: Path) -> str:
    if lsf.kind_of_file(path):
        return "LSF"
    if path.name.lower() == "slurm.conf":
        return "Slurm"
    text = Sources(path.parent, Report()).text(path)
    if _LSF_LINE.search(text):
        return "LSF"
    if _SLURM_LINE.search(text):
        return "Slurm"
    raise InvalidInput("this is neither a slurm.conf nor a file of LSF's. Check the path.")

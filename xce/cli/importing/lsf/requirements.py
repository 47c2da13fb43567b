"""LSF's resource requirements and load thresholds."""

import re
from collections.abc import Iterator

from xce.cli.importing.draft import Draft, Entry
from xce.cli.importing.lsf.parameters import Parameters
from xce.cli.importing.report import Fields, Setting
from xce.model.toml_text import KeyPath
from xce.model.values import ALIASES, LOAD_INDICES, SIZE_NAMES

_SIZE_NAME = rf"\b(?:{'|'.join(sorted(SIZE_NAMES))}|swap)\b"
_BARE_NUMBER = r"(?<![\w.])[0-9]++(?:\.[0-9]++)?+(?!\s*+[KMGTP]B?\b|\w)"
_OPERATOR = r"\s*+[<>=!]=?\s*+"
_SIZE_AFTER = re.compile(rf"(/\s*+)?{_SIZE_NAME}{_OPERATOR}{_BARE_NUMBER}", re.I)
_SIZE_BEFORE = re.compile(rf"{_BARE_NUMBER}(?={_OPERATOR}{_SIZE_NAME}(?!\s*+/))", re.I)
_UNKNOWN_SECTION = re.compile(r"\b(cu|affinity)\s*+\[[^\[\]]*+\]", re.I)


def requirement(setting: Setting, parameters: Parameters, draft: Draft) -> str:
    report = draft.report
    for section in _UNKNOWN_SECTION.findall(setting.value):
        why = f"XCE has no {section}[], so that part is left out."
        report.change(setting, why, "To place by rack or by kind of host, use labels.")
    text = _UNKNOWN_SECTION.sub("", setting.value).strip()

    def renamed(match: re.Match[str]) -> str:
        return draft.known("resources", match[0]) or match[0]

    text = re.sub(r"(?<![\w.-])[A-Za-z_]\w*+", renamed, text)
    if (unit := parameters.unit) != "M":
        # What follows a division is a ratio, which has no unit.
        text = _SIZE_AFTER.sub(lambda match: match[0] + ("" if match[1] else unit), text)
        text = _SIZE_BEFORE.sub(lambda match: match[0] + unit, text)
    reserved = " ".join(re.findall(r"rusage\s*+\[([^\[\]]*+)", text, re.I))
    if re.search(_SIZE_NAME, reserved, re.I) and not parameters.reserves_per_task:
        why = "XCE reserves this for each task, where IBM's LSF does so once for a job."
        report.change(setting, why, "Lower the amount if the queue runs parallel jobs.")
    if re.search(r"\bdecay\b", reserved, re.I):
        why = "XCE holds the amounts in full for the duration, without decay."
        report.change(setting, why, "Shorten the duration if that holds too much.")
    return text


def thresholds(
    fields: Fields, parameters: Parameters, draft: Draft
) -> Iterator[tuple[KeyPath, Entry]]:
    for setting in fields.values():
        index = ALIASES.get(setting.key.lower(), setting.key.lower())
        name = index if index in LOAD_INDICES else draft.known("resources", setting.key)
        if not name:
            continue
        if name in SIZE_NAMES and parameters.unit != "M":
            why = "It was read as MB, whatever LSF_UNIT_FOR_LIMITS says."
            draft.report.change(setting, why, "Compare it with `bqueues -l` or `bhosts -l`.")
        yield ("thresholds", name), Entry(re.sub(r"\s", "", setting.value), [setting])

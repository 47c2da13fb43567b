"""LSF's syntax: Begin and End around either `KEY = value` lines or a table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from xce.cli.importing.report import BY_HAND, Fields, Report, Setting
from xce.cli.importing.sources import Line, Syntax

SYNTAX = Syntax(
    include=re.compile(r"#include\s+(\S.*)", re.I),
    directive=re.compile(
        r'#include\s+("[^"]+"|/\S+)|#\s*(el)?if[\s(]++time\s*\([^#]*|#\s*(else|endif)(?=\s*(#|$))',
        re.I,
    ),
)
# The sections that are read, with the keys that may name one of their records.
NAME_KEYS = {
    "queue": ("QUEUE_NAME",),
    "host": ("HOST_NAME", "HOSTNAME"),
    "hostgroup": ("GROUP_NAME",),
    "hostpartition": ("HPART_NAME",),
    "hostmodel": ("MODELNAME",),
    "hosttype": ("TYPENAME",),
    "user": ("USER_NAME",),
    "usergroup": ("GROUP_NAME",),
    "resource": ("RESOURCENAME",),
    "resourcemap": ("RESOURCENAME",),
    "limit": ("NAME",),
    "parameters": (),
    "clusteradmins": (),
}

_EDGE = re.compile(r"(begin|end)(?:\s+(\w+))?", re.I)
_ASSIGNMENT = re.compile(r"(?:export\s+)?([\w/.-]++)\s*=\s*(.*)", re.DOTALL)
_CONDITION = re.compile(r"#?\s*(if(?=[\s(]++time)|elif(?=[\s(]++time)|else$|endif$)", re.I)

Records = dict[str, list[Fields]]  # By lower-case section. Lines outside any are parameters.


def read_records(lines: Iterable[Line], report: Report) -> Records:
    records: Records = defaultdict(list)
    for begin, section, body in _sections(_unconditional(lines, report), report):
        if section not in NAME_KEYS:
            if begin and body:
                report.enter(begin.setting(f"Begin {begin.text.split()[-1]}"))
            continue
        is_table = begin and body and not _ASSIGNMENT.fullmatch(body[0].text) and NAME_KEYS[section]
        if is_table and not any(_ASSIGNMENT.fullmatch(line.text) for line in body):
            rows = list(_rows(body, report))
        else:
            rows = [list(_assignments(body, report))]
        for row in filter(None, rows):
            name = next((each.value for each in row if each.key.upper() in NAME_KEYS[section]), "")
            owner = f"{section} {name}".strip() if NAME_KEYS[section] else ""
            records[section].append(report.fields(row, owner))
    return records


def named(records: Records, section: str, report: Report) -> Iterator[tuple[Setting, Fields]]:
    for fields in records[section]:
        if name := next((fields[key] for key in NAME_KEYS[section] if key in fields), None):
            yield name, fields
        else:
            why = f"This {section} has no {NAME_KEYS[section][0]}, so all of it is left out."
            report.drop_record(fields, next(iter(fields.values())), why, BY_HAND)


def _unconditional(lines: Iterable[Line], report: Report) -> Iterator[Line]:
    """Of settings that depend on the time, keep those of the last resort."""
    is_timed: list[bool] = []
    for line in lines:
        if found := _CONDITION.match(line.text):
            word = found[1].lower()
            if word != "if" and is_timed:
                is_timed.pop()
            elif word in ("else", "endif"):
                continue
            if word != "endif":
                is_timed.append(word != "else")
        elif any(is_timed):
            report.drop(
                line.setting(re.split(r"[\s=]", line.text)[0]),
                "It holds only at some times, and of an #if only the #else is carried over.",
                "Use a queue with a window, or apply another file from cron.",
            )
        else:
            yield line


def _sections(
    lines: Iterable[Line], report: Report
) -> Iterator[tuple[Line | None, str, list[Line]]]:
    begin: Line | None = None
    section = "parameters"
    body: list[Line] = []
    unended = "It has no End, and was read as far as the next section.", "Check what it holds."
    for line in lines:
        edge = _EDGE.fullmatch(line.text)
        if not edge:
            body.append(line)
            continue
        yield begin, section, body
        begins = edge[1].lower() == "begin"
        if begins and begin:
            report.change(begin.setting(begin.text), *unended)
        begin, body = line if begins else None, []
        section = (edge[2] or "").lower() if begins else "parameters"
    if begin:
        report.change(begin.setting(begin.text), *unended)
    yield begin, section, body


def _assignments(body: list[Line], report: Report) -> Iterator[Setting]:
    for line in body:
        if found := _ASSIGNMENT.fullmatch(line.text):
            if value := _bare(found[2], '""'):
                yield line.setting(found[1], value)
        else:
            report.drop(line.setting(line.text.split()[0]), "The line is not KEY = value.")


def _rows(body: list[Line], report: Report) -> Iterator[list[Setting]]:
    header = body[0].text.split()
    if len(body) == 1 and not any(header[0].upper() in keys for keys in NAME_KEYS.values()):
        report.drop(body[0].setting(header[0]), "The table has one line, and no rows.")
    for line in body[1:]:
        cells = _cells(line.text)
        if header[-1].upper() == "DESCRIPTION" and len(cells) > len(header):
            cells[len(header) - 1 :] = [" ".join(cells[len(header) - 1 :])]
        if not cells or len(cells) > len(header):
            why = f"The row does not fit its {len(header)} columns. Check its parentheses."
            report.drop(line.setting(line.text.split()[0]), why)
            continue
        values = (_bare(_bare(cell, "()"), '""') for cell in cells)
        row = [
            line.setting(key, value)
            for key, value in zip(header, values, strict=False)
            if value not in ("", "-")
        ]
        if len(cells) < len(header) and row:
            why = f"The row has {len(cells)} of {len(header)} columns. The last count as empty."
            report.change(line.setting(row[0].value), why, "Check that none is missing earlier.")
        yield row


def _cells(text: str) -> list[str]:
    """Split at blanks outside brackets. There are none if those don't pair up."""
    cells, depth, start = [], 0, 0
    for match in re.finditer(r"[(\[]|[)\]]|\s+", text + " "):
        mark = match[0]
        depth += (mark in "([") - (mark in ")]")
        if depth == 0 and (mark.isspace() or mark == ")"):
            cells.append(text[start : match.end()].strip())
            start = match.end()
    return [] if depth else list(filter(None, cells))


def _bare(text: str, marks: str) -> str:
    inner = text[1:-1]
    is_wrapped = (
        len(text) > 1 and text[0] + text[-1] == marks and (marks == "()" or '"' not in inner)
    )
    return inner.strip() if is_wrapped else text

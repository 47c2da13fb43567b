"""Writing a draft as text that `xce config check` accepts.

The judge is the reader of `cluster.toml` itself. What it refuses is taken out, with a note.
"""

import json
import re
from collections.abc import Iterable

from xce.cli.importing.draft import Draft, Entry, Table, Value
from xce.cli.importing.report import Note, TooLarge
from xce.model import limits, toml_text
from xce.model.config_text import parse_settings
from xce.model.errors import InvalidInput
from xce.model.text import counted, printable
from xce.model.toml_text import KeyPath
from xce.model.values import LOAD_INDICES

CLASHES = 200  # Each costs a reading of the whole text.
COMMENTED_NOTES = 1000

_ORDER = (
    *("persist", "each_user", "user_groups", "host_groups", "queues"),
    *("resources", "hosts", "limits", "fair_share"),
)
_SCOPES = (("users",), ("hosts",), ("queues",), ("projects",), ("per",))
_BLAME = re.compile(r"line (\d+): (.*)", re.DOTALL)
# Room is kept for the heading, and for the line that says how many notes did not fit.
_SPARE = "# " + "-" * 400 + "\n" + "#\n" * 8

Place = tuple[Table, KeyPath | None]  # A key, or else the table's header.


def checked_text(draft: Draft) -> str:
    # Most faults lie within one key. Finding those alone keeps the work in step with the size.
    for table in [*draft.named("queues"), *draft.named("hosts")]:
        for key, entry in list(table.entries.items()):
            is_alone = key[0] != "preempts" and (key[0] != "thresholds" or key[1] in LOAD_INDICES)
            if is_alone and (fault := _fault([Table(table.path, [], {key: entry})])):
                _take_out(draft, (table, fault[0][1] and key), fault[1])
                if table.path not in draft.tables:
                    break
    reason = ""
    for _ in range(CLASHES + 1):
        draft.choose_default_queue()
        tables = sorted(draft.tables.values(), key=lambda table: _ORDER.index(table.path[0]))
        if not (fault := _fault(tables)):
            return _text(tables)[0]
        place, reason = fault
        _take_out(draft, place, reason)
    raise TooLarge(f"cluster.toml can't hold more than {CLASHES} of its settings, as in: {reason}")


def with_notes(body: str, system: str, notes: list[Note]) -> str:
    """The notes go last, as far as the limits of the file allow."""
    text = f"# Imported from {system} by `xce config import`.\n"
    if not notes:
        return text + body
    text += f"# Read the {counted(len(notes), 'note')} at the end before you apply it.\n{body}"
    text += "\n# Not carried over as it was:\n"
    comments = ["".join(f"# {line}\n" for line in note.lines()) for note in notes]
    count = min(len(comments), COMMENTED_NOTES)
    while True:
        rest = f"# {len(notes) - count} more do not fit here. The command printed them all.\n"
        whole = text + "".join(comments[:count]) + rest * (count < len(notes))
        if not count or _fits(whole):
            return whole
        count = count * 3 // 4


def _fits(text: str) -> bool:
    try:
        toml_text.parse_toml(text)
    except InvalidInput:
        return False
    return len(text.encode()) <= limits.CONFIG_BYTES


def _fault(tables: list[Table]) -> tuple[Place, str] | None:
    text, places = _text(tables)
    try:
        parse_settings(text + _SPARE)
    except InvalidInput as error:
        blame = _BLAME.match(str(error))
        if len(tables) == 1 and not blame:
            return places[max(places)], str(error)
        if not blame or (len(tables) > 1 and not _fits(text + _SPARE)):
            raise TooLarge(f"the result would not fit in a cluster.toml: {error}") from None
        return places[min(int(blame[1]), max(places))], blame[2]
    return None


def _take_out(draft: Draft, place: Place, reason: str) -> None:
    table, key = place
    header, why = table.path[0], f"cluster.toml refuses it: {reason}"
    # Without one of its lists, a limit or an instance would hold for others than were meant.
    if key is None or (key in _SCOPES and header in ("limits", "resources")):
        del draft.tables[table.path]
        for origin in table.origins:
            draft.report.drop(origin, why, f"Write [{_dotted(table.path)}] by hand.")
        return
    instead = f"Set {_dotted(key)} under [{_dotted(table.path)}] by hand."
    origins = table.entries.pop(key).origins
    if header == "queues" and key in _SCOPES:
        table.entries["open",] = Entry(False, origins)
        instead += " The queue is closed, since it would admit too much."
    for origin in origins:
        draft.report.drop(origin, why, instead)


def _text(tables: Iterable[Table]) -> tuple[str, dict[int, Place]]:
    """Each key has one line, so that an error's line names it."""
    lines: list[str] = []
    places: dict[int, Place] = {}
    for table in tables:
        lines += ["", f"[{_dotted(table.path)}]"]
        places[len(lines)] = table, None
        for key, entry in table.entries.items():
            lines.append(f"{_dotted(key)} = {_value(entry.value)}")
            places[len(lines)] = table, key
    return "".join(f"{line}\n" for line in lines), places


def _dotted(path: KeyPath) -> str:
    return ".".join(
        part if re.fullmatch(r"[\w-]{1,64}", part, re.A) else _value(part) for part in path
    )


def _value(value: Value) -> str:
    if isinstance(value, str):
        # JSON's escapes are TOML's, but it leaves some characters that could steer a terminal.
        return "".join(
            each if printable(each) == each else f"\\u{ord(each):04x}"
            for each in json.dumps(value, ensure_ascii=False)
        )
    if isinstance(value, int | float):
        return json.dumps(value)
    return f"[{', '.join(map(_value, value))}]"

"""The tables of a `cluster.toml` in the making, with the settings that each key came from."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xce.cli.importing.report import Report, Setting, TooLarge
from xce.cli.importing.values import globs
from xce.model import limits
from xce.model.groups import EVERYONE
from xce.model.hostlists import expand
from xce.model.text import quoted
from xce.model.toml_text import KeyPath
from xce.model.values import RESERVED_NAMES

TABLES = 5000
HOST_NAMES = 1_000_000  # That all ranges together stand for.
NOBODY = (f"!{EVERYONE}",)  # An empty list would mean everyone.

Value = str | float | bool | Sequence[str] | Sequence[int]


class Entry(NamedTuple):
    value: Value
    origins: list[Setting]


Entries = dict[KeyPath, Entry]  # A key may be dotted, as in `thresholds.r1m`.


@dataclass
class Table:
    path: KeyPath
    origins: list[Setting]
    entries: Entries = field(default_factory=dict)


class Draft:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.tables: dict[KeyPath, Table] = {}
        self._names: dict[tuple[str, str], str] = {}
        self._taken: set[tuple[str, str]] = {("user_groups", EVERYONE), ("host_groups", EVERYONE)}
        self._host_names = 0
        self._rule_numbers = itertools.count(1)

    def table(self, path: KeyPath, *origins: Setting) -> Table:
        if len(self.tables) == TABLES and path not in self.tables:
            raise TooLarge(
                f"the result would have more than {TABLES:,} tables. Import fewer files."
            )
        self.report.settle(*origins)
        return self.tables.setdefault(path, Table(path, list(origins)))

    def put(self, path: KeyPath, key: str | KeyPath, value: Value, *origins: Setting) -> None:
        dotted = (key,) if isinstance(key, str) else key
        entries = self.table(path, *origins).entries
        if (earlier := entries.get(dotted)) and earlier.value != value:
            why = f"A later setting gives {'.'.join(dotted)} another value."
            for origin in earlier.origins:
                self.report.drop(origin, why, "Check the value in cluster.toml.")
        entries[dotted] = Entry(value, list(origins))

    def add_queue(self, name: Setting, **defaults: Value) -> str:
        """Begin a queue with the source's defaults, where those are not XCE's."""
        queue = self.declare("queues", name.value, name)
        entries = self.table(("queues", queue), name).entries
        entries.update({(key,): Entry(value, []) for key, value in defaults.items()})
        return queue

    def named(self, header: str) -> list[Table]:
        return [each for path, each in self.tables.items() if path[0] == header and len(path) == 2]

    def known(self, header: str, written: str) -> str | None:
        """What the source's queue, group or resource of this name is called here."""
        return self._names.get((header, written))

    def declare(self, header: str, written: str, origin: Setting) -> str:
        """Give one of the source's queues, groups or resources a name that XCE accepts."""
        if name := self.known(header, written):
            return name
        wanted = written
        if header == "resources":
            wanted = re.sub(r"[^a-z0-9_]", "_", written.lower())
            if not wanted or wanted in RESERVED_NAMES or wanted[0].isdigit():
                wanted = f"site_{wanted}"
        name = self._names[header, written] = self.new_name(header, wanted)
        if name.lower() != written.lower():
            why = f"XCE can't use the name {quoted(written)}, so it is now '{name}'."
            self.report.change(origin, why, "Use the new name in jobs and scripts.")
        return name

    def new_name(self, header: str, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9._-]", "_", wanted).lstrip("._-") or "unnamed"
        name, count = stem[: limits.NAME_CHARACTERS], 1
        while (header, name.lower()) in self._taken:
            count += 1
            name = f"{stem[: limits.NAME_CHARACTERS - 8]}_{count}"
            if count > limits.QUEUES:
                raise TooLarge(f"more than {limits.QUEUES} {header} are named {stem}. Join some.")
        self._taken.add((header, name.lower()))
        return name

    def expand(self, hosts: str) -> list[str]:
        names = expand(hosts)
        self._host_names += len(names)
        if self._host_names > HOST_NAMES:
            raise TooLarge(f"its ranges have more than {HOST_NAMES:,} hosts. Name groups instead.")
        return names

    def unix_group(self, written: str, origin: Setting) -> str:
        name = self.declare("user_groups", written, origin)
        self.put(("user_groups",), name, [], origin)
        self.report.change(
            origin,
            f"XCE does not read Unix groups, so the group '{name}' has no members yet.",
            "List them under [user_groups]; `getent group` shows them.",
        )
        return name

    def limit(self, wanted: str, scope: dict[str, Sequence[str]], *origins: Setting) -> KeyPath:
        """Begin a limit. The caller puts its caps."""
        path = ("limits", self.new_name("limits", wanted))
        self.table(path, *origins)
        for key, members in scope.items():
            if members and list(members) != [EVERYONE]:
                self.put(path, key, members, *origins)
        return path

    def host_rules(self, rows: Iterable[tuple[Sequence[str], Entries]]) -> None:
        """Add rules that win over the earlier ones. Hosts that are alike share one."""
        alike: dict[str, tuple[list[str], Entries]] = {}
        for members, entries in rows:
            likeness = repr([(key, entry.value) for key, entry in entries.items()])
            hosts, shared = alike.setdefault(likeness, ([], {}))
            hosts += members
            for key, entry in entries.items():
                shared.setdefault(key, Entry(entry.value, [])).origins.extend(entry.origins)
        for hosts, shared in alike.values():
            origins = [origin for entry in shared.values() for origin in entry.origins]
            if not origins or not (patterns := globs(hosts)):
                continue
            name = patterns[0]
            if len(patterns) > 1 or ("hosts", name) in self.tables:
                name = self.new_name("host_groups", f"hosts-{next(self._rule_numbers)}")
                self.put(("host_groups",), name, patterns, *origins)
            self.table(("hosts", name), *origins).entries.update(shared)

    def choose_default_queue(self) -> None:
        """XCE needs one, and the source may not."""
        queues = {table.path[1]: table for table in self.named("queues")}
        if queues and not any(("default",) in table.entries for table in queues.values()):
            name = next(each for each in ("default", "normal", *queues) if each in queues)
            origin = queues[name].origins[0]
            self.put(("queues", name), "default", True, origin)
            why = f"No queue is the default, so '{name}' was made it."
            self.report.change(origin, why, "Move `default = true` if it should be another.")

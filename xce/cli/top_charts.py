"""The pictures in `xce top`. Each can be read without colour, and in ASCII."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from rich.text import Text

from xce.client.site_results import Worker
from xce.model.text import printable


class Glyphs(NamedTuple):
    levels: str  # The first is for nothing at all.
    full: str
    empty: str
    idle: str


# No level is a whole block, or full rows would merge with those above them.
BLOCKS = Glyphs("▁▂▃▄▅▆▇", "█", "░", "·")
ASCII = Glyphs("_:=+*%#@", "#", ".", ".")

_METER_COLUMNS = 8
_GAP = 3


def _heat(share: float) -> str:
    return "green" if share < 0.5 else "yellow" if share < 0.9 else "magenta"


def _level(share: float, glyphs: Glyphs) -> str:
    """Anything above zero shows."""
    return glyphs.levels[ceil(min(share, 1) * (len(glyphs.levels) - 1))]


def share_of(used: float, total: float) -> float:
    """A host that has shrunk may hold more than it has."""
    return min(used / total, 1) if total else 0


def meter(share: float, columns: int, glyphs: Glyphs) -> Text:
    filled = columns if share >= 1 else min(ceil(share * columns), columns - 1)
    empty = glyphs.empty * (columns - filled)
    return Text.assemble((glyphs.full * filled, _heat(share)), (empty, "dim"))


def sparkline(values: Sequence[float], top: float, columns: int, glyphs: Glyphs) -> Text:
    """The latest is at the right. Where values share a column it shows the highest."""
    count = min(len(values), columns)
    edges = [index * len(values) // count for index in range(count)] + [len(values)]
    peaks = (max(values[edges[index] : edges[index + 1]]) for index in range(count))
    line = "".join(_level(share_of(peak, top), glyphs) for peak in peaks)
    return Text(line, "cyan")


def _host(worker: Worker, glyphs: Glyphs) -> tuple[Text, Text]:
    name = Text(printable(worker.name))
    if worker.state != "ok":
        return name, Text(worker.state, "bold red" if worker.state == "unavailable" else "blue")
    bar = meter(share_of(worker.cpus_used, worker.cpus), _METER_COLUMNS, glyphs)
    return name, bar + Text(f" {worker.cpus_used:g}/{worker.cpus}")


def _named_hosts(workers: Sequence[Worker], columns: int, lines: int, glyphs: Glyphs) -> list[Text]:
    """Nothing if they don't all fit."""
    if len(workers) * _METER_COLUMNS > columns * lines:
        return []
    hosts = [_host(worker, glyphs) for worker in workers]
    name_width = max(name.cell_len for name, _ in hosts)
    width = name_width + 1 + max(use.cell_len for _, use in hosts)
    across = (columns + _GAP) // (width + _GAP)
    if len(hosts) > across * lines:
        return []
    tiles = []
    for name, use in hosts:
        name.align("left", name_width + 1)
        tiles.append(name + use)
        tiles[-1].align("left", width)
    gap = Text(" " * _GAP)
    return [gap.join(tiles[start : start + across]) for start in range(0, len(tiles), across)]


def _cell(workers: Sequence[Worker], glyphs: Glyphs) -> tuple[str, str]:
    """One host in trouble marks its whole cell, so that none hides in an average."""
    states = {worker.state for worker in workers}
    if "unavailable" in states:
        return "x", "bold red"
    if states != {"ok"}:
        return "c", "bold blue"
    share = share_of(sum(each.cpus_used for each in workers), sum(each.cpus for each in workers))
    return (_level(share, glyphs), _heat(share)) if share else (glyphs.idle, "dim")


def heat_map(workers: Sequence[Worker], columns: int, lines: int, glyphs: Glyphs) -> list[Text]:
    """Every host's claimed CPUs: by name if there is room, or else as cells and a key."""
    if not workers or lines < 1:
        return []
    if named := _named_hosts(workers, columns, lines, glyphs):
        return named
    each = ceil(len(workers) / (columns * max(1, lines - 1)))
    cells = [_cell(workers[start : start + each], glyphs) for start in range(0, len(workers), each)]
    rows = [Text.assemble(*cells[at : at + columns]) for at in range(0, len(cells), columns)]
    key = (
        f"{'1 host' if each == 1 else f'{each} hosts'} a cell: {glyphs.idle} idle  "
        f"{glyphs.levels[1]}-{glyphs.levels[-1]} CPUs claimed  c closed or drained  x unavailable"
    )
    return [*rows, Text(key, "dim")][:lines]

"""One frame of `xce top`, as lines that fit the window. `Text` reads no markup."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from rich.text import Text

from xce.cli.job_tables import counts_text, elapsed, rounded, title
from xce.cli.top_charts import ASCII, BLOCKS, Glyphs, heat_map, meter, share_of, sparkline
from xce.cli.top_overview import Overview, Reading
from xce.client.cluster_results import ClusterStatus, Controller
from xce.client.health import DEGRADED, HEALTHY
from xce.client.monitor_results import Sample
from xce.client.results import Job
from xce.client.site_results import Queue, Worker
from xce.model.text import printable
from xce.model.units import format_duration, format_size

_CELL_COLUMNS = 60
_ROOMY_LINES = 30  # From this height, sections have a blank line between them.
_HEADING = "bold"
_STYLES = {
    **dict.fromkeys(("primary", "succeeded"), "green"),
    **dict.fromkeys(("candidate", "learner", "pending", "unknown"), "yellow"),
    **dict.fromkeys(("unreachable", "failed", "lost"), "red"),
    **dict.fromkeys(("held", "suspended"), "blue"),
    "running": "cyan",
    "cancelled": "dim",
}


class _Section(NamedTuple):
    wanted: int  # Lines, with its heading.
    draw: Callable[[int], list[Text]]  # In at most so many.


def frame(
    overview: Overview, columns: int, height: int, is_ascii: bool, *, is_live: bool = False
) -> list[Text]:
    glyphs = ASCII if is_ascii else BLOCKS
    lines = [_headline(overview.status, is_live), *_notices(overview, is_live)]
    sections = [_listed(_controllers(overview.status))] if overview.status else []
    fresh = len(sections)
    if overview.reading:
        sections += _sections(overview.reading, overview.span_ms, columns, height, glyphs)
    gap = [Text()] * (height >= _ROOMY_LINES)
    shares = _share_out(height - len(lines) - len(gap) * len(sections), sections)
    for index, (section, share) in enumerate(zip(sections, shares, strict=True)):
        drawn = section.draw(share)[:share] if share else []
        for line in drawn if index >= fresh and overview.is_stale else ():
            line.stylize("dim")
        lines += gap + drawn
    for line in lines:
        line.rstrip()
        line.truncate(columns, overflow="crop" if is_ascii else "ellipsis")
    return lines[:height]


def _share_out(room: int, sections: Sequence[_Section]) -> list[int]:
    """Each gets a heading and a row, in order, and then all grow by turns."""
    shares = []
    for section in sections:
        least = min(2, section.wanted)
        shares.append(least if least <= room else 0)
        room -= shares[-1]
    # The controllers and the use are short, and of little worth in part.
    for index, section in enumerate(sections[:2]):
        more = min(section.wanted - shares[index], max(room, 0)) if shares[index] else 0
        shares[index] += more
        room -= more
    while room > 0:
        short = [index for index, each in enumerate(sections) if 0 < shares[index] < each.wanted]
        if not short:
            break
        for index in short[:room]:
            shares[index] += 1
            room -= 1
    return shares


def _sections(
    reading: Reading, span_ms: int, columns: int, height: int, glyphs: Glyphs
) -> list[_Section]:
    workers = reading.workers
    map_lines = len(heat_map(workers, columns, max(2, height // 3), glyphs))
    return [
        _listed(_use(reading.trend, span_ms, columns, glyphs)),
        _Section(
            1 + map_lines,
            lambda room: [_hosts_heading(workers), *heat_map(workers, columns, room - 1, glyphs)],
        ),
        _Section(1 + len(reading.queues), lambda room: _queues(reading.queues, room)),
        _Section(1 + len(reading.jobs), lambda room: _jobs(reading.jobs[: room - 1], columns)),
    ]


def _listed(lines: list[Text]) -> _Section:
    return _Section(len(lines), lambda room: lines)


def _text(value: object) -> Text:
    if isinstance(value, Text):
        return value
    return Text("-" if value is None else printable(str(value)))


def _state(word: str) -> Text:
    return Text(word, _STYLES.get(word, ""))


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[Text]:
    """A narrow window cuts it at the right, so the columns that matter most go first."""
    cells = [[Text(each, _HEADING) for each in headings], *([*map(_text, row)] for row in rows)]
    for column in list(zip(*cells, strict=True))[:-1]:
        width = min(max(cell.cell_len for cell in column), _CELL_COLUMNS)
        for cell in column:
            cell.truncate(width, overflow="crop", pad=True)
    return [Text("  ").join(row) for row in cells]


def _headline(status: ClusterStatus | None, is_live: bool) -> Text:
    if status is None:
        condition = ("connecting", "dim")
    elif status.health == HEALTHY:
        condition = (f"healthy, primary {printable(status.primary or '')}", "green")
    elif status.health == DEGRADED:
        condition = (f"degraded, primary {printable(status.primary or '')}", "yellow")
    else:
        condition = ("no primary" if status.cluster else "no controller answers", "bold red")
    name = printable(status.cluster) if status and status.cluster else "xce"
    hint = f"  {datetime.now():%H:%M:%S}" + "  q quits" * is_live
    return Text.assemble((name, "bold"), "  ", condition, (hint, "dim"))


def _notices(overview: Overview, is_live: bool) -> list[Text]:
    notices = []
    if overview.reading is None and is_live:
        notices.append(Text("Waiting for a primary to answer.", "yellow"))
    elif overview.reading and overview.is_stale:
        age = rounded(max(1000, overview.age_ms))
        text = f"STALE: use, hosts, queues and jobs are {age} old. Still trying."
        notices.append(Text(text, "reverse yellow"))
    warnings = overview.status.warnings if overview.status else ()
    return notices + [Text(printable(f"Warning: {each}."), "yellow") for each in warnings[:1]]


def _controllers(status: ClusterStatus) -> list[Text]:
    committed = max((each.committed_lsn or 0 for each in status.controllers), default=0)

    def row(each: Controller) -> tuple[object, ...]:
        lag = None if each.applied_lsn is None else max(0, committed - each.applied_lsn)
        note = f"fenced: {each.fenced_reason}" if each.fenced else each.error or ""
        role = _state(each.role or "unreachable")
        return each.name, role, each.term, lag, each.address, Text(printable(note), "red")

    return _table(
        ("CONTROLLER", "ROLE", "TERM", "LAG", "ADDRESS", ""), map(row, status.controllers)
    )


def _use(trend: Sequence[Sample], span_ms: int, columns: int, glyphs: Glyphs) -> list[Text]:
    now = trend[-1]
    rows: list[tuple[str, Text]] = []
    charts: list[tuple[list[float], float]] = []  # Values, and the one that is full height.

    def claimed(name: str, read: Callable[[Sample], tuple[float, float]], text: str) -> None:
        bar = meter(share_of(*read(now)), 10, glyphs)
        rows.append((name, bar + Text(f" {text}")))
        charts.append(([share_of(*read(each)) for each in trend], 1))

    def counted(name: str, values: list[float], text: str) -> None:
        rows.append((name, Text(text)))
        charts.append((values, max(values)))

    claimed("CPUs", lambda at: (at.cpus_used, at.cpus), f"{now.cpus_used:.10g}/{now.cpus:.10g}")
    sizes = f"{format_size(now.mem_used)}/{format_size(now.mem)}"
    claimed("Memory", lambda at: (at.mem_used, at.mem), sizes)
    if now.gpus:
        claimed("GPUs", lambda at: (at.gpus_used, at.gpus), f"{now.gpus_used}/{now.gpus}")
    counted("Running", [each.running for each in trend], str(now.running))
    held = f", and {now.held} held" if now.held else ""
    counted("Pending", [each.pending for each in trend], f"{now.pending}{held}")
    started = sum(each.started for each in trend)
    waited_ms = sum(each.started * (each.mean_wait_ms or 0) for each in trend)
    mean = f"{rounded(waited_ms // started)} on average" if started else "-"
    counted("Waited", [each.mean_wait_ms or 0 for each in trend], mean)

    room = columns - len("Running") - max(text.cell_len for _, text in rows) - 4
    lines = (sparkline(*chart, max(1, room), glyphs) for chart in charts)
    known_ms = int((now.at - trend[0].at).total_seconds() + 0.5) * 1000
    heading = f"LAST {format_duration(span_ms) if known_ms >= span_ms else rounded(known_ms)}"
    cells = ((*row, line) for row, line in zip(rows, lines, strict=True))
    return _table(("USE", "NOW", heading), cells)


def _hosts_heading(workers: Sequence[Worker]) -> Text:
    counts = counts_text(dict(Counter(worker.state for worker in workers).most_common()))
    return Text.assemble(("HOSTS", _HEADING), "  ", counts or "none yet: start `xce worker`")


def _queues(queues: Sequence[Queue], room: int) -> list[Text]:
    def row(queue: Queue) -> tuple[object, ...]:
        bars = ["closed"] * (not queue.open) + ["inactive"] * (not queue.active)
        state = Text(", ".join(bars), "yellow") if bars else "open"
        return queue.name, queue.running, queue.pending, queue.held, state, queue.reason

    shown = queues
    if len(queues) >= room:
        shown = sorted(queues, key=lambda queue: -queue.running - queue.pending)[: room - 1]
    rest = f"and {len(queues) - len(shown)} less busy" if len(shown) < len(queues) else ""
    return _table(("QUEUE", "RUNNING", "PENDING", "HELD", "STATE", rest), map(row, shown))


def _jobs(jobs: Sequence[Job], columns: int) -> list[Text]:
    def row(job: Job) -> tuple[object, ...]:
        name = _text(title(job))
        name.truncate(max(8, columns // 4), overflow="crop")
        note = counts_text(job.counts) if job.counts else job.reason or ",".join(job.workers[:8])
        ran = elapsed(job.started_at, job.finished_at)
        return job.id, _state(job.state), name, job.user, job.queue, ran, note

    if not jobs:
        return [Text.assemble(("JOBS", _HEADING), "  none yet: try `xce submit`")]
    return _table(("JOB", "STATE", "NAME", "USER", "QUEUE", "RAN", ""), map(row, jobs))

"""The frames of `xce top`, for sites and windows of any size."""

import functools

import pytest

from tests.monitoring.samples import degraded, worker
from xce.cli.top_charts import ASCII, heat_map, sparkline
from xce.cli.top_frame import frame
from xce.cli.top_overview import Overview, Reading
from xce.client.base import monotonic_ms
from xce.client.health import summarise
from xce.client.monitor_results import Sample
from xce.client.result_base import to_time
from xce.client.site_results import Queue, worker_result
from xce.model.workers import WorkerState


@functools.cache
def hosts(count):
    states = {count - 1: WorkerState.UNAVAILABLE, 0: WorkerState.DRAINING}
    views = (worker(each, states.get(each, WorkerState.OK), each % 9) for each in range(count))
    return list(map(worker_result, views))


def overview(workers, age_ms=0):
    found = Overview(None, 2000, 600_000)
    found.status = summarise(degraded(), 0)
    trend = [
        Sample(to_time(at * 5000), at, 0, 3, 8, 4, 2**30, 0, 0, 0, 1, 500) for at in range(121)
    ]
    queues = [Queue(f"q{at}", 0, False, True, True, "", "", None, at, 0, 0, 0) for at in range(40)]
    found.reading = Reading(trend, hosts(workers), queues, [])
    found._read_ms = monotonic_ms() - age_ms
    return found


def shown(found, columns, height):
    return "\n".join(line.plain for line in frame(found, columns, height, False, is_live=True))


@pytest.mark.parametrize("workers", [0, 3, 5000])
@pytest.mark.parametrize("is_ascii", [False, True])
def test_a_frame_fits_any_window(workers, is_ascii):
    for columns, height in [(1, 1), (5, 3), (20, 8), (40, 12), (80, 24), (81, 30), (250, 70)]:
        lines = frame(overview(workers), columns, height, is_ascii)
        assert 1 <= len(lines) <= height
        assert max(line.cell_len for line in lines) <= columns
        assert not is_ascii or all(line.plain.isascii() for line in lines)


def test_an_ordinary_window_has_every_section_of_a_large_site():
    text = shown(overview(5000), 80, 24)
    words = [line.split() for line in text.splitlines()]
    assert ["c2", "standby", "4", "30", "host2:7301"] in words
    assert ["c3", "unreachable", "-", "-", "host3:7301", "connection", "refused"] in words
    assert ["q39", "0", "39", "0", "open"] in words
    for part in ("degraded", "LAST 10m", "4998 ok", "hosts a cell", "less busy", "JOBS"):
        assert part in text


def test_one_host_in_trouble_shows_among_thousands():
    *rows, key = heat_map(hosts(5000), 100, 6, ASCII)
    cells = "".join(row.plain for row in rows)
    assert (len(cells), cells[0], cells[-1], cells.count("x")) == (500, "c", "x", 1)
    assert key.plain.startswith("10 hosts a cell")


def test_a_few_hosts_are_named():
    assert [line.plain.split() for line in heat_map(hosts(3), 50, 2, ASCII)] == [
        ["node0000", "draining", "node0001", "#.......", "1/8"],
        ["node0002", "unavailable"],
    ]


def test_a_sparkline_keeps_its_peaks():
    assert sparkline([0, 0, 0, 70, 0, 1, 0, 0], 70, 4, ASCII).plain == "_@:_"
    assert sparkline([0, 0], 0, 4, ASCII).plain == "__"


def test_a_primary_that_stops_answering_makes_the_data_stale():
    assert "STALE" not in shown(overview(3), 80, 24)
    assert "STALE: use, hosts, queues and jobs are 1h old" in shown(overview(3, 3_600_000), 80, 24)

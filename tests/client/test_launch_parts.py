"""Where a launch puts its tasks, and how their output is cut into lines."""

import random

import pytest

from xce.cli.task_output import LINE_BYTES, Lines
from xce.client.task_spreading import spread
from xce.model.attempts import HostSlice
from xce.model.errors import InvalidInput

HOSTS = (HostSlice("a.lab", "", 3), HostSlice("b.lab", "", 1), HostSlice("b.far", "", 2))


@pytest.mark.parametrize(
    ("hosts", "tasks", "per_host", "expected"),
    [
        (None, None, None, "a.lab:3 b.lab:1 b.far:2"),
        (None, 4, None, "a.lab:3 b.lab:1"),
        (None, 8, None, "a.lab:5 b.lab:1 b.far:2"),
        (["b.far, A", "a.lab"], None, 2, "b.far:2 a.lab:2"),
        ("B.LAB", None, None, "b.lab:1"),
    ],
)
def test_tasks_are_spread(hosts, tasks, per_host, expected):
    groups = spread(HOSTS, hosts, tasks, per_host)
    assert " ".join(f"{group.worker}:{group.count}" for group in groups) == expected


@pytest.mark.parametrize(
    ("hosts", "tasks", "per_host", "message"),
    [
        ("c", None, None, "not one of the job's hosts. Use one of: a.lab, b.lab, b.far"),
        ("b", None, None, "several of the job's hosts. Use one of: b.lab, b.far"),
        (None, 1, 1, "not both"),
        (None, 0, None, "from 1 to 1000"),
        (None, None, 334, "1002 tasks"),
    ],
)
def test_a_bad_spread_is_refused(hosts, tasks, per_host, message):
    with pytest.raises(InvalidInput, match=message):
        spread(HOSTS, hosts, tasks, per_host)


def test_lines_are_the_same_however_the_bytes_arrive():
    chance = random.Random(1)
    for _ in range(200):
        pieces = [bytes(chance.choices(b"ab\r\n", k=chance.randrange(5))) for _ in range(8)]
        lines = Lines(b"7: ")
        taken = [lines.take(piece, is_last=False) for piece in pieces] + [lines.take(b"", True)]
        assert all(part.endswith(b"\n") for part in taken if part)
        whole = b"".join(pieces).removesuffix(b"\n").split(b"\n")
        assert b"".join(taken) == b"".join(b"7: %b\n" % line for line in whole)


def test_a_line_is_not_held_without_limit():
    lines = Lines(b"")
    assert lines.take(b"x" * LINE_BYTES, is_last=False) == b""
    assert lines.take(b"x", is_last=False) == b"x" * (LINE_BYTES + 1) + b"\n"

"""Clients that flood, stall or never read, on real sockets. `scripts/scale flood` times them."""

import contextlib
import socket
import struct

import pytest

from tests.processes.cluster import wait_for
from tests.security.department import file_for
from tests.security.raw_client import RawClient
from xce.model import limits
from xce.model.addresses import split_address
from xce.model.errors import Status
from xce.model.messages import Done, Ping, Request, ShowConfig
from xce.wire.codec import encode


@pytest.fixture(scope="module")
def primary(cluster):
    padding = "#" * 200_000
    cluster.client().apply_config(f"[each_user]\nmax_connections = 12\n{padding}\n")
    return cluster.addresses[cluster.primary()]


def dial(cluster, user, count, stack):
    path, address = file_for(cluster, user)[1], cluster.addresses[cluster.primary()]
    return [stack.enter_context(RawClient(path, address)) for _ in range(count)]


def wait_until_logged(cluster, text):
    """By any controller: on a busy machine, the one that was dialled may no longer lead."""
    wait_for(lambda: any(text in cluster.log(name) for name in cluster.addresses), text)


def test_a_burst_is_answered_whole_though_it_takes_turns(cluster, primary):
    with contextlib.ExitStack() as stack:
        lines = dial(cluster, "hasty", 2, stack)
        for line in lines:
            line.socket.sendall(encode(Request(2, Ping())) * 1500)
        assert cluster.client().queues()
        assert [line.read() for line in lines for _ in range(1500)] == [Done()] * 3000


def test_one_connection_too_many_is_refused_in_words(cluster, primary):
    with contextlib.ExitStack() as stack:
        *_, last, excess = dial(cluster, "greedy", 13, stack)
        assert last.greeting == Done() and excess.greeting.status is Status.OVERLOADED
        assert "greedy has 12 connections" in excess.greeting.message and excess.read() is None
        assert dial(cluster, "modest", 1, stack)[0].greeting == Done()


def test_one_that_never_reads_is_dropped(cluster, primary):
    with contextlib.ExitStack() as stack:
        dial(cluster, "deaf", 1, stack)[0].socket.sendall(encode(Request(2, ShowConfig())) * 300)
        wait_until_logged(cluster, "bytes unread")
        assert cluster.client().queues()


def test_half_sent_frames_of_one_user_are_bounded_over_all_their_connections(cluster, primary):
    most_of_a_frame = struct.pack("<II", 0, limits.FRAME_BYTES // 8 - 1) + bytes(11 * limits.MIB)
    with contextlib.ExitStack() as stack:
        for line in dial(cluster, "slow", 10, stack):
            with contextlib.suppress(OSError):
                line.socket.sendall(most_of_a_frame)
        wait_until_logged(cluster, "user slow left too much")
        assert cluster.client().queues()


def test_handshakes_that_stall_keep_nobody_out(cluster, primary):
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stalled = stack.enter_context(socket.create_connection(split_address(primary)))
            stalled.sendall(b"\x16\x03\x01")
        assert dial(cluster, "patient", 1, stack)[0].greeting == Done()

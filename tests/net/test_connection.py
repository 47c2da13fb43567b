"""Connections over real TLS on loopback, under both event loops."""

import asyncio
import contextlib
import functools
import socket
import ssl
import struct

import psutil
import pytest
import uvloop

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.messages import ApplyConfig, Done, Ping, Reply, Request
from xce.net import connection as connection_module
from xce.net.certificates import create_authority
from xce.net.connection import Connection, dial
from xce.net.settings import ControllerSettings
from xce.net.tls import certified_name, client_context, controller_contexts
from xce.wire.codec import encode

AUTHORITY = create_authority("ab" * 16)
SETTINGS = ControllerSettings("lab", "ab" * 16, {}, AUTHORITY.certificate, AUTHORITY.key, {})
LISTENING, PEER = controller_contexts(SETTINGS, "c1", "node1:7301")
CLIENT = client_context(AUTHORITY.certificate)
LARGE = Request(1, ApplyConfig("x" * limits.MIB))


def on_both_loops(scenario):
    """Also fails if a callback raised, or if a socket is left open."""

    async def checked(arguments):
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, error: errors.append(error))
        async with asyncio.timeout(30):
            await scenario(**arguments)
        assert errors == []

    @functools.wraps(scenario)
    def test(**arguments):
        for new_loop in (asyncio.SelectorEventLoop, uvloop.new_event_loop):
            before = open_sockets()
            with asyncio.Runner(loop_factory=new_loop) as runner:
                runner.run(checked(arguments))
                runner.run(until(lambda before=before: open_sockets() <= before))

    return test


def open_sockets():
    return {(found.laddr, found.raddr) for found in psutil.Process().net_connections("tcp")}


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.001)


class End:
    """Records what one side's connections are told."""

    def __init__(self, react=lambda connection, frame: None):
        self.react = react
        self.opened, self.frames, self.reasons = [], [], []

    def on_frame(self, connection, frame):
        self.frames.append(frame)
        self.react(connection, frame)

    def on_close(self, connection, reason):
        assert connection.closed
        self.reasons.append(reason)

    async def dial(self, address, context=CLIENT, timeout=10):
        return await dial(address, context, self.on_frame, self.on_close, timeout=timeout)


def answer(connection, frame):
    connection.send(Reply(frame.seq, Done()))


@contextlib.asynccontextmanager
async def serving(react=answer, **options):
    end = End(react)
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(end.on_frame, end.on_close, on_open=end.opened.append, **options),
        "127.0.0.1",
        0,
        ssl=LISTENING,
    )
    end.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield end
    finally:
        server.close()
        for connection in end.opened:
            connection.abort()
        await until(lambda: len(end.reasons) >= len(end.opened))
    assert len(end.reasons) == len(end.opened)


@contextlib.contextmanager
def bound_port(listen):
    """A port that refuses connections, or else takes them and never says a word."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        if listen:
            holder.listen()
        holder.setblocking(False)
        yield holder, f"127.0.0.1:{holder.getsockname()[1]}"


def stop_reading(connection, _frame):
    connection._transport.pause_reading()


@on_both_loops
async def test_frames_of_one_turn_go_in_one_write_and_arrive_in_order():
    async with serving() as server:
        client = End()
        connection = await client.dial(server.address)
        transport, writes = connection._transport, []

        class Counting:
            def __getattr__(self, name):
                writes.append(name)
                return getattr(transport, name)

        await until(lambda: connection.unsent_bytes == 0)  # The end of the handshake.
        connection._transport = Counting()
        for seq in range(100):
            connection.send(Request(seq, Ping()))
        assert connection.unsent_bytes == 100 * len(encode(Request(0, Ping())))
        await until(lambda: len(client.frames) == 100)
        assert client.frames == [Reply(seq, Done()) for seq in range(100)]
        assert (writes.count("write"), connection.unsent_bytes) == (1, 0)


@on_both_loops
async def test_each_side_knows_its_peer_and_tunes_its_socket():
    async with serving() as server:
        connection = await End().dial(server.address)
        await End().dial(server.address, PEER)
        await until(lambda: len(server.opened) == 2)
        assert connection.peer_address == server.address
        assert certified_name(connection.peer_certificate) == "c1"
        assert server.opened[0].peer_certificate is None
        assert certified_name(server.opened[1].peer_certificate) == "c1"
        for side in (connection, server.opened[0]):
            raw = side._transport.get_extra_info("socket")
            assert raw.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
            assert raw.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


@on_both_loops
async def test_close_delivers_what_was_queued_and_tells_each_side_once():
    async with serving(lambda *_: None) as server:
        client = End()
        connection = await client.dial(server.address)
        for _ in range(8):
            connection.send(LARGE)
        connection.close()
        connection.close()
        connection.send(Request(2, Ping()))
        assert (connection.closed, client.reasons) == (True, [])
        await until(lambda: client.reasons and server.reasons)
        connection.abort()
        assert [frame.body for frame in server.frames] == [LARGE.body] * 8
    assert client.reasons == ["this side closed the connection"]
    assert server.reasons == ["the peer closed the connection"]


@on_both_loops
async def test_connections_of_several_threads_never_see_each_others_bytes():
    async def exchange(letter, address):
        client = End()
        connection = await client.dial(address)
        sent = [Request(size, ApplyConfig(letter * size)) for size in (1, 16_300, 900_000, 7) * 3]
        for frame in sent:
            connection.send(frame)
        await until(lambda: len(client.frames) == len(sent))
        connection.close()
        await until(lambda: client.reasons)
        assert [frame.body for frame in client.frames] == [frame.body for frame in sent]

    async with serving(Connection.send) as server:
        await asyncio.gather(
            *(exchange(letter, server.address) for letter in "ab"),
            *(asyncio.to_thread(asyncio.run, exchange(letter, server.address)) for letter in "cd"),
        )


@pytest.mark.parametrize("end", [Connection.close, Connection.abort])
@on_both_loops
async def test_no_frame_follows_a_close(end):
    def end_it(connection, _):
        end(connection)
        assert server.reasons == []

    async with serving(end_it) as server:
        client = End()
        connection = await client.dial(server.address)
        for seq in range(5):
            connection.send(Request(seq, Ping()))
        await until(lambda: client.reasons and server.reasons)
        assert len(server.frames) == 1


@on_both_loops
async def test_close_gives_up_on_a_peer_that_never_reads(monkeypatch):
    monkeypatch.setattr(connection_module, "CLOSE_SECONDS", 0.05)
    async with serving(stop_reading) as server:
        client = End()
        connection = await client.dial(server.address)
        for _ in range(16):
            connection.send(LARGE)
        connection.close()
        await until(lambda: client.reasons)
        assert len(server.frames) < 16


@on_both_loops
async def test_a_peer_that_never_reads_is_dropped(monkeypatch):
    monkeypatch.setattr(limits, "UNSENT_BYTES_PER_CONNECTION", 4 * limits.MIB)
    async with serving(stop_reading) as server:
        client = End()
        connection = await client.dial(server.address)
        for _ in range(64):
            if not connection.closed:
                connection.send(LARGE)
                assert client.reasons == []
                await asyncio.sleep(0)
        await until(lambda: client.reasons)
        assert client.reasons == ["the peer left more than 4194304 bytes unread"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (struct.pack("<II", 0, 2**31), "the limit is 12582912"),
        (struct.pack("<II", 0, 1) + b"\xff" * 8, "malformed"),
    ],
)
@on_both_loops
async def test_a_bad_frame_closes_its_connection_only(data, words):
    async with serving() as server:
        good, bad = End(), End()
        bystander, offender = await good.dial(server.address), await bad.dial(server.address)
        offender._transport.write(encode(Request(1, Ping())) + data)
        await until(lambda: bad.reasons and server.reasons)
        assert words in server.reasons[0]
        assert bad.frames == [Reply(1, Done())]
        bystander.send(Request(2, Ping()))
        await until(lambda: good.frames)
        assert good.reasons == []


@on_both_loops
async def test_the_first_frame_can_raise_the_limit_for_the_next():
    def admit(connection, _):
        connection.frame_limit = limits.FRAME_BYTES

    async with serving(admit, frame_limit=100) as server:
        admitted, refused = await End().dial(server.address), await End().dial(server.address)
        admitted.send(Request(1, Ping()))
        for connection in (admitted, refused):
            connection.send(Request(2, ApplyConfig("x" * 200)))
        await until(lambda: len(server.frames) == 2 and refused.closed)
        assert not admitted.closed


@on_both_loops
async def test_a_frame_that_cannot_be_encoded_leaves_the_connection_usable():
    async with serving() as server:
        client = End()
        connection = await client.dial(server.address)
        with pytest.raises(InvalidInput):
            connection.send(Request(-1, Ping()))
        connection.send(Request(1, Ping()))
        await until(lambda: client.frames)
        assert client.frames == [Reply(1, Done())]


@on_both_loops
async def test_a_refusal_is_told_apart_even_if_a_name_has_several_addresses(monkeypatch):
    async def two_addresses(_loop, _host, port, **_):
        return [(0, 0, 0, "", (host, port)) for host in ("127.0.0.1", "127.0.0.1")]

    with bound_port(listen=False) as (_, address):
        with pytest.raises(ConnectionRefusedError):
            await End().dial(address)
        if isinstance(asyncio.get_running_loop(), asyncio.BaseEventLoop):
            monkeypatch.setattr(asyncio.BaseEventLoop, "getaddrinfo", two_addresses)
        with pytest.raises(ConnectionRefusedError):
            await End().dial(address.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("address", ["no-port", "a..b:1"])
@on_both_loops
async def test_a_malformed_address_is_an_os_error(address):
    with pytest.raises(socket.gaierror):
        await End().dial(address)


@on_both_loops
async def test_a_silent_listener_times_out():
    client = End()
    with bound_port(listen=True) as (_, address), pytest.raises(TimeoutError, match=r"0\.05 s"):
        await client.dial(address, timeout=0.05)
    assert client.reasons == []


@on_both_loops
async def test_a_listener_that_hangs_up_resets():
    client = End()
    with bound_port(listen=True) as (listener, address):
        dialling = asyncio.create_task(client.dial(address))
        accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
        with accepted:
            await asyncio.get_running_loop().sock_recv(accepted, 65536)
        with pytest.raises(ConnectionResetError, match="handshake"):
            await dialling
    assert client.reasons == []


@on_both_loops
async def test_another_clusters_certificate_is_rejected():
    client = End()
    async with serving() as server:
        with pytest.raises(ssl.SSLCertVerificationError):
            await client.dial(server.address, client_context(create_authority("cd").certificate))
    assert client.reasons == server.opened == []


@on_both_loops
async def test_a_dial_cancelled_at_any_turn_leaks_nothing():
    async with serving() as server:
        listening = open_sockets()
        client = End()
        for turns in range(1000):
            dialling = asyncio.create_task(client.dial(server.address))
            for _ in range(turns):
                await asyncio.sleep(0)
            if not dialling.cancel():
                break
            with pytest.raises(asyncio.CancelledError):
                await dialling
            await until(lambda: open_sockets() <= listening)
        assert turns > 2
        assert not dialling.result().closed
        assert client.reasons == []
        await until(lambda: server.opened and not server.opened[-1].closed)

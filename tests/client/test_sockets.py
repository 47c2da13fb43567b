"""Both clients on real sockets: threads, forks, interruptions and bad addresses."""

import asyncio
import inspect
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import xce
from tests.client.scripted import HOLD
from tests.client.stand_in import job_view, wait_until
from xce import AsyncClient, Client, NoPrimary, Refused, Status, XceError
from xce.model import limits
from xce.model.messages import JobPage, Submit, Submitted, WaitJobs
from xce.net.founding import found_cluster


def point_at(config, old, *addresses):
    config.write_text(config.read_text().replace(old, '", "'.join(addresses)))


def hold_waits(server):
    server.answer = lambda body: HOLD if isinstance(body, WaitJobs) else Submitted(7)


def test_a_hung_an_unknown_and_a_refusing_address_are_passed_over(server, connect, monkeypatch):
    look_up, released = socket.getaddrinfo, threading.Event()

    def slow_look_up(host, *arguments, **options):
        if "slow" in str(host):
            if not options.get("flags"):
                released.wait(20)
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", slow_look_up)
    with socket.create_server(("127.0.0.1", 0)) as hung, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        others = [f"127.0.0.1:{each.getsockname()[1]}" for each in (hung, refusing)]
        by_name = server.address.replace("127.0.0.1", "localhost")
        point_at(server.config, server.address, "slow.invalid:1", *others, by_name)
        assert connect(server.config).submit(["true"]) == "1"
        released.set()


def test_another_clusters_certificate_is_refused_before_the_token_is_sent(
    server, connect, tmp_path
):
    found_cluster(tmp_path / "other", "other", {"c1": server.address}, "user")
    client = connect(tmp_path / "other" / "client.toml", timeout=600)
    for call in (client.queues, client.status, client.queues):
        with pytest.raises(Refused, match="certificate belongs to another cluster") as caught:
            call()
        assert caught.value.status == Status.WRONG_CLUSTER
    assert server.requests == []


def test_an_unreachable_cluster_is_named(server, connect):
    server.stop_listening()
    client = connect(server.config, timeout="300ms")
    with pytest.raises(NoPrimary, match=f"{server.address}: connection refused"):
        client.submit(["true"])
    assert client.status().controllers[0].error == "connection refused"


def test_a_connection_that_died_while_idle_is_replaced(server, connect):
    client = connect(server.config)
    client.submit(["true"])
    server.drop_connections()
    assert client.submit(["true"]) == "2"


def test_a_write_is_not_put_in_doubt_by_a_connection_that_was_already_dead(server):
    with Client(server.config, timeout=0.5) as client:
        client.submit(["true"])
        server.stop_listening()
        with pytest.raises(NoPrimary) as caught:
            client.submit(["true"])
    assert not caught.value.may_have_taken_effect


def test_the_largest_script_arrives_whole(server, connect):
    script = os.urandom(limits.SCRIPT_BYTES // 2).hex().encode()
    connect(server.config).submit(script=script)
    assert server.requests[0].spec.script == script


def test_a_request_that_cannot_be_encoded_fails_alone(server, connect):
    client = connect(server.config)
    with pytest.raises(Refused):
        client._call(WaitJobs((-1,), 0))
    assert client.submit(["true"]) == "1"


def test_threads_share_a_client_while_others_wait_in_it(server):
    server.answer = lambda body: (
        HOLD if isinstance(body, WaitJobs) else Submitted(int(body.spec.name))
    )
    with ThreadPoolExecutor(10) as pool:
        with Client(server.config) as client:
            waits = [pool.submit(client.wait, 1), pool.submit(client.wait, 2)]
            wait_until(lambda: len(server.requests) == 2)
            names = [str(number) for number in range(1, 1001)]
            assert list(pool.map(lambda name: client.submit(["true"], name=name), names)) == names
            assert len(server.connections) == 1
        for wait in waits:
            with pytest.raises(NoPrimary, match="the client was closed"):
                wait.result()
    with pytest.raises(XceError, match="closed"):
        client.queues()
    wait_until(lambda: not server.connections)


def test_ctrl_c_in_the_polling_thread_spares_the_other_threads(server):
    hold_waits(server)

    def wait_then_interrupt():
        wait_until(lambda: server.requests)
        other = pool.submit(client.wait, 2)
        wait_until(lambda: len(server.requests) == 2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        return other

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with ThreadPoolExecutor(2) as pool, Client(server.config) as client:
            helper = pool.submit(wait_then_interrupt)
            with pytest.raises(KeyboardInterrupt):
                client.wait(1)
            server.answer = lambda body: JobPage((job_view(2),))
            server._loop.call_soon_threadsafe(next(iter(server.connections)).abort)
            assert helper.result().result().id == "2"
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_a_signal_handler_may_use_the_client_that_it_interrupted(server):
    hold_waits(server)
    submitted = []

    def handle(number, frame):
        submitted.append(client.submit(["true"]))
        client.close()

    def interrupt():
        wait_until(lambda: server.requests)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, handle)
    try:
        with ThreadPoolExecutor(1) as pool, Client(server.config) as client:
            pool.submit(interrupt)
            with pytest.raises(NoPrimary, match="the client was closed"):
                client.wait(1)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert submitted == ["7"]


def test_a_forked_child_has_its_own_connection_and_client_id(server):
    program = """if True:
        import os, sys, xce
        client = xce.Client(sys.argv[1])
        client.submit(["before"])
        if os.fork() == 0:
            client.submit(["child"])
            client.close()
            os._exit(0)
        assert os.wait()[1] == 0
        client.submit(["after"])
    """
    subprocess.run([sys.executable, "-c", program, server.config], check=True)
    before, child, after = (body.request for body in server.requests)
    assert before.client == after.client != child.client


def test_tasks_share_an_async_client_and_may_be_cancelled(server):
    hold_waits(server)

    async def scenario():
        async with AsyncClient(server.config) as client:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.wait(1), 0.05)
            waiting = asyncio.create_task(client.wait(2))
            # An array goes by itself, where plain jobs would share a request.
            submits = [client.submit(["true"], array="1") for _ in range(limits.WRITE_WINDOW + 100)]
            assert set(await asyncio.gather(*submits)) == {"7"}
        with pytest.raises(NoPrimary, match="the client was closed"):
            await waiting

    asyncio.run(scenario())
    writes = [body.request for body in server.requests if isinstance(body, Submit)]
    assert len(set(writes)) == len(writes) == limits.WRITE_WINDOW + 100
    wait_until(lambda: not server.connections)


def test_both_clients_have_the_same_methods():
    def methods(kind):
        return {
            name: str(inspect.signature(member)).replace("AsyncIterator", "Iterator")
            for name, member in inspect.getmembers(kind, inspect.isfunction)
            if not name.startswith("_")
        }

    assert "submit" in methods(Client)
    assert methods(Client) == methods(AsyncClient)


def test_every_public_name_loads():
    for name in set(xce.__all__) - {"__version__"}:
        assert getattr(xce, name).__name__ == name
    with pytest.raises(AttributeError):
        xce.Missing  # noqa: B018

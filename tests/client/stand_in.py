"""One controller's side of the protocol, over real TLS, answering as a test says."""

import asyncio
import socket
import threading
import time

from msgspec.structs import replace

from tests.client.scripted import HOLD, status_of
from xce.model.jobs import JobSpec, JobState
from xce.model.messages import Probe, Reply, Submitted
from xce.model.views import JobView
from xce.net.connection import Connection
from xce.net.founding import found_cluster
from xce.net.settings import load_controller_settings
from xce.net.tls import controller_contexts


def job_view(job_id, state=JobState.SUCCEEDED, spec=None, **changes):
    spec = JobSpec(**{"arguments": (b"true",), "queue": "normal"} | (spec or {}))
    return replace(JobView(job_id, "user", spec, False, state, "", 1_700_000_000_123), **changes)


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class StandIn:
    def __init__(self, directory):
        self.answer = lambda body: Submitted(len(self.requests))
        self.requests = []
        self.connections = set()
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(self._listen(directory))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def _listen(self, directory):
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        found_cluster(directory, "lab", {"c1": self.address}, "user")
        self.config = directory / "client.toml"
        settings = load_controller_settings(directory / "controller.toml")
        self._status = status_of("c1", "c1", cluster_id=settings.cluster_id, members=())
        return await self._loop.create_server(
            lambda: Connection(self._on_frame, self._on_close, on_open=self.connections.add),
            sock=listener,
            ssl=controller_contexts(settings, "c1", self.address)[0],
        )

    def _on_frame(self, connection, frame):
        if isinstance(frame.body, Probe):
            body = self._status
        else:
            self.requests.append(frame.body)
            body = self.answer(frame.body)
        if body is not HOLD:
            connection.send(Reply(frame.seq, body, frame.opcode))

    def _on_close(self, connection, reason):
        self.connections.discard(connection)

    def drop_connections(self):
        for connection in list(self.connections):
            self._loop.call_soon_threadsafe(connection.abort)
        wait_until(lambda: not self.connections)

    def stop_listening(self):
        async def close():
            self._server.close()

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self.drop_connections()

    def close(self):
        self.stop_listening()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

"""Continuous requests to every `web_server.py` of a directory, without asking the cluster."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.processes.cluster import wait_for

PAUSE_SECONDS = 0.02


def started_in(directory):
    """The job, version, host and port of each server that has begun to start."""
    path = directory / "started"
    return (
        [tuple(line.split()) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
    )


def get(host, port):
    """The text of a good answer, or else nothing."""
    try:
        with socket.create_connection((host, int(port)), timeout=60) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with connection.makefile("rb") as answer:
                head, _, body = answer.read().partition(b"\r\n\r\n")
    except ConnectionError:
        return ""
    return body.decode() if head.startswith(b"HTTP/1.0 200") else ""


class Traffic:
    def __init__(self, directory):
        self.rounds = []  # For each, the version of every job that answered.
        self._directory, self._stop = directory, threading.Event()
        self._pool = ThreadPoolExecutor(1)

    def __enter__(self):
        self._work = self._pool.submit(self._run)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        self._work.result()

    def serving(self):
        """By a round that began after this call."""
        count = len(self.rounds)
        wait_for(lambda: len(self.rounds) > count + 1 or self._work.done(), "a round of requests")
        return self.rounds[-1]

    @property
    def fewest(self):
        return min(map(len, self.rounds))

    def _run(self):
        # A round takes time, so it may ask a server just before it comes up, and then the one that
        # was stopped because of that. So those that did not answer are asked once more.
        while not self._stop.wait(PAUSE_SECONDS):
            answered = {}
            for _ in range(2):
                for job, version, host, port in started_in(self._directory):
                    if job not in answered and get(host, port) == f"{job} {version}":
                        answered[job] = version
            self.rounds.append(answered)

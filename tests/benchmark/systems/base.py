"""What the workloads ask of a system, and what the peers have in common."""

import asyncio
import contextlib
import importlib.metadata
import itertools
import os
import shutil
import signal
import subprocess

from tests.processes.cluster import wait_for

SLOTS = 16
VALUE = b"x" * 300  # What a store is given in place of a job.
SERVERS = range(3)


class System:
    """One cluster, in a directory of its own. It is ended with the namespace that it runs in.

    To take submits, a system has `writer` and `stored`. To run jobs, it has `submit_lines`,
    `check_succeeded` and perhaps `submit_array`. To fail over, it has `patient_writer`, `primary`,
    `processes` and `revive`. To be weighed, it has `processes` and `command_line`.
    """

    name = ""
    acknowledged = ""
    client = ""
    programs = ()
    package = None
    installation = ""
    workloads = ()  # With its defaults.
    tuned_workloads = ()
    tuning = ""
    is_slow = False  # At running jobs, so that it is given fewer.
    pause_seconds = (0.04, 0.06)  # Between jobs that are each to find the cluster idle.
    fails_over_in_full = False  # Otherwise it fails over once a round.

    def __init__(self, directory, is_tuned):
        self.directory, self.is_tuned = directory, is_tuned
        self.processes, self.environment = {}, None
        self.keys = (f"job-{number}" for number in itertools.count())

    @classmethod
    def missing(cls):
        absent = [program for program in cls.programs if not shutil.which(program)]
        if cls.package and not any(importlib.metadata.distributions(name=cls.package)):
            absent.append(cls.package)
        return absent and f"found no {', '.join(absent)}. {cls.installation}"

    def version(self):
        """Only ask inside the namespace: without its settings, `sbatch` looks for them in DNS."""
        if self.package:
            return importlib.metadata.version(self.package)
        words = output_of(self.programs[0], "--version", env=self.environment).split()
        return next(word.lstrip("v") for word in words if word[-1].isdigit())

    def spawn(self, name, *command, **options):
        with (self.directory / f"{name}.log").open("ab") as log:
            return subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )

    def check_logs(self):
        """Raise if a daemon has logged a fault."""


class ReplicatedPeer(System):
    """Three servers, each of which takes a write under a key that the client chooses.

    A subclass has `start_server`, `find_primary`, `is_healthy`, and `connect`, which gives an
    object with `put(key)` and `close()`.
    """

    multiplexes = False
    patience_seconds = 0.1  # As long as XCE's client waits before it asks the others.

    def start(self, has_worker):
        for server in SERVERS:
            self.start_server(server)
        wait_for(lambda: attempt(self.is_healthy), "three servers to follow one leader", 30)

    def primary(self):
        return wait_for(lambda: attempt(self.find_primary), "a leader", 30)[0]

    def revive(self, server, number):
        if number == signal.SIGSTOP:
            os.kill(self.processes[server].pid, signal.SIGCONT)
        else:
            self.processes[server].wait()
            self.start_server(server)
        wait_for(lambda: attempt(self.is_healthy), "the old leader to follow", 30)

    @contextlib.asynccontextmanager
    async def writer(self, in_flight):
        primary = self.primary()
        if self.multiplexes:
            idle = [await self.connect(primary)] * in_flight
        else:
            idle = [await self.connect(primary) for _ in range(in_flight)]

        async def submit():
            key, connection = next(self.keys), idle.pop()
            await connection.put(key)
            idle.append(connection)
            return key

        yield submit
        for connection in set(idle):
            connection.close()

    @contextlib.asynccontextmanager
    async def patient_writer(self):
        """After an error or a silence, it sends the same key to the next server."""
        server, connection = self.primary(), None

        async def submit():
            nonlocal server, connection
            key = next(self.keys)
            while True:
                try:
                    async with asyncio.timeout(self.patience_seconds):
                        connection = connection or await self.connect(server)
                        await connection.put(key)
                    return key
                except (OSError, EOFError):
                    if connection:
                        connection.close()
                    server, connection = (server + 1) % len(SERVERS), None
                    await asyncio.sleep(0.002)

        yield submit
        connection.close()


def attempt(question):
    """A server that is starting may refuse, which is no answer yet."""
    try:
        return question()
    except OSError:
        return None


def output_of(*command, **options):
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise OSError(f"`{' '.join(words)}` failed: {done.stderr.strip()}")
    return done.stdout

"""scheduler.py again, with nothing of XCE but its schema, and only the base protocol's messages.

Usage: XCE_CONFIG=client.toml python scheduler_base.py NAME
"""

import contextlib
import itertools
import os
import queue
import socket
import ssl
import struct
import sys
import threading
import time
import tomllib
from pathlib import Path

import capnp

SCHEMA = capnp.load(str(Path(__file__).parents[1] / "schema/xce.capnp"))
SETTINGS = tomllib.loads(Path(os.environ["XCE_CONFIG"]).read_text())
OK, PENDING, RESOURCES, CONFLICT, IS_OURS = 0, 1, 9, 10, 2


def receive(link, frames):
    with contextlib.suppress(OSError, struct.error), link.makefile("rb") as stream:
        while True:
            count = struct.unpack("<I", stream.read(4))[0] + 1
            sizes = struct.unpack_from(f"<{count}I", stream.read(4 * (count | 1)))
            frames.put([stream.read(8 * size) for size in sizes])
    frames.put(None)


def cpus_of(job):
    return sum(each.amount for each in job.placement.hosts[0].resources if each.name == "cpus")


def plan(jobs, free):
    placements, reasons = [], []
    for job in jobs:
        if roomy := [name for name in free if free[name] >= cpus_of(job)]:
            host = min(roomy, key=free.__getitem__)
            free[host] -= cpus_of(job)
            placements.append({"jobId": job.id, "hosts": [{"host": host}]})
        else:
            reasons.append({"jobId": job.id, "reasons": {"cause": RESOURCES}})
    return placements[:100], reasons[:100]


def serve(link):
    numbers, frames = itertools.count(1), queue.SimpleQueue()
    queues, jobs, free, is_open = [], {}, {}, {}

    def send(opcode, seq=None, **body):
        message = SCHEMA.Request.new_message(opcode=opcode, seq=seq or next(numbers), **body)
        link.sendall(message.to_bytes())

    sender = {"from": {"host": sys.argv[1], "key": SETTINGS["token"]}}
    send("join", join={"role": "scheduler"}, **sender)
    threading.Thread(target=receive, args=(link, frames), daemon=True).start()
    due = time.monotonic()
    while True:
        if queues and time.monotonic() >= due:
            due = time.monotonic() + 0.2
            ours = [
                e for e in jobs.values() if e.state == PENDING and e.description.queue in queues
            ]
            placements, reasons = plan(ours, {name: free[name] for name in free if is_open[name]})
            send("heartbeat")
            if placements:
                send("jobdispatch", dispatch={"placements": placements})
            if reasons:
                send("setpreason", setPendingReasons={"jobs": reasons})
        try:
            if (segments := frames.get(timeout=0.2)) is None:
                return
        except queue.Empty:
            continue
        frame = SCHEMA.Request.from_segments(segments)
        kind = frame.which()
        if frame.opcode == "nop":
            send("reply", frame.seq, reply={"seq": frame.seq})
        elif kind == "reply" and frame.seq <= 1 and frame.reply.status != OK:
            if frame.reply.status == CONFLICT:
                sys.exit(frame.reply.message)
            return
        elif kind == "configPush":
            queues = [e.name for e in frame.configPush.scheduler.queues if e.flags & IS_OURS]
            print("scheduling", *queues, flush=True)
        elif kind == "tablePush" and frame.tablePush.which() == "schedulerWorkers":
            for worker in frame.tablePush.schedulerWorkers.workers:
                is_open[worker.name] = worker.state == OK
                cpus = (each.value.real for each in worker.resourceValues if each.name == "cpus")
                free[worker.name] = sum(cpus)
        elif kind == "tablePush":
            page = frame.tablePush.schedulerJobs
            if frame.opcode == "push" and page.position == 0:
                jobs.clear()
            jobs |= {job.id: job for job in page.jobs}
        elif kind == "notice" and frame.notice.which() == "schedulerJobChanged":
            job = frame.notice.schedulerJobChanged
            jobs[job.id] = job
            if job.finishedSeconds:
                del jobs[job.id]
        elif kind == "notice" and frame.notice.which() == "schedulerValuesChanged":
            values = frame.notice.schedulerValuesChanged.values
            free |= {e.host: e.value.real for e in values if e.name == "cpus" and e.host in free}


context = ssl.create_default_context(cadata=SETTINGS["ca"])
context.check_hostname = False
for address in itertools.cycle(SETTINGS["controllers"]):
    host, _, port = address.rpartition(":")
    with (
        contextlib.suppress(OSError),
        context.wrap_socket(socket.create_connection((host.strip("[]"), int(port)))) as link,
    ):
        serve(link)
    time.sleep(0.05)

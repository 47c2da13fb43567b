"""One user who does their worst: flooder.py CLIENT_FILE ADDRESS KIND."""

import contextlib
import socket
import ssl
import sys
import threading
import time

from tests.security.raw_client import RawClient
from xce.model import limits
from xce.model.addresses import split_address
from xce.model.jobs import JobAction, JobFilter, JobSpec
from xce.model.messages import ControlJobs, ListJobs, Ping, Request, Submit, WaitJobs
from xce.wire.codec import encode

CONNECTIONS = 32
BODIES = {
    "pings": Ping(),
    "submits": Submit(JobSpec((b"true",), hold=True)),
    "listings": ListJobs(),
    "listings, never read": ListJobs(),
    "long polls": WaitJobs(tuple(range(1, limits.IDS_PER_REQUEST + 1)), 60_000),
    "bulk changes": ControlJobs(JobAction.HOLD, (), filter=JobFilter()),
    "largest submits": Submit(JobSpec((b"x" * 8,) * limits.ARGUMENTS, script=b"#" * 3 * 2**20)),
}
KINDS = ("handshakes", *BODIES)


def keep_sending(config, address, kind):
    frame = encode(Request(2, BODIES[kind]))
    burst, lines = frame * max(1, 65536 // len(frame)), {}
    while True:
        while len(lines) < CONNECTIONS:
            line = RawClient(config, address).socket
            line.setblocking(False)
            lines[line] = b""
        for line in list(lines):
            try:
                with contextlib.suppress(ssl.SSLWantWriteError, ssl.SSLWantReadError):
                    rest = lines[line] or memoryview(burst)
                    lines[line] = rest
                    lines[line] = rest[line.send(rest[:65536]) :]
                with contextlib.suppress(ssl.SSLWantReadError):
                    while "never" not in kind and line.recv(1 << 20):
                        pass
            except OSError:
                line.close()
                del lines[line]
        time.sleep(0.002)  # It offers far more than is taken, and leaves the CPU to its victim.


def keep_dialling(address):
    """From another loopback address, as from another host. It never finishes a handshake."""
    incoming, outgoing, held = ssl.MemoryBIO(), ssl.MemoryBIO(), []
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(incoming, outgoing, False, "xce").do_handshake()
    hello = outgoing.read()
    while True:
        with contextlib.suppress(OSError):
            held.append(socket.create_connection(split_address(address), 1, ("127.0.0.9", 0)))
            held[-1].sendall(hello)
        if len(held) > 900:
            held.pop(0).close()
        time.sleep(0.0005)


if __name__ == "__main__":
    config, address, kind = sys.argv[1:]
    work = (
        (keep_sending, (config, address, kind)) if kind in BODIES else (keep_dialling, (address,))
    )
    (thread := threading.Thread(target=work[0], args=work[1], daemon=True)).start()
    for _ in sys.stdin:
        print(str(thread.is_alive()).lower(), flush=True)

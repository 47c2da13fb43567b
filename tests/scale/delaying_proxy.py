"""Delays all bytes, each way: delaying_proxy.py SECONDS FRONT=BACK...

It uses threads, since an event loop's timers are no finer than the delay.
"""

import contextlib
import queue
import socket
import sys
import threading
import time


def in_thread(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def place(address):
    host, _, port = address.rpartition(":")
    return host, int(port)


def deliver(pieces, target):
    with contextlib.suppress(OSError):
        for due, data in iter(pieces.get, None):
            time.sleep(max(0, due - time.monotonic()))
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def carry(source, target, seconds):
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    pieces = queue.SimpleQueue()
    delivering = in_thread(deliver, pieces, target)
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            pieces.put((time.monotonic() + seconds, data))
    pieces.put(None)
    delivering.join()


def connect(near, back, seconds):
    with near, contextlib.suppress(OSError), socket.create_connection(place(back)) as far:
        returning = in_thread(carry, far, near, seconds)
        carry(near, far, seconds)
        returning.join()


def serve(listener, back, seconds):
    while True:
        in_thread(connect, listener.accept()[0], back, seconds)


if __name__ == "__main__":
    for front, back in (each.split("=") for each in sys.argv[2:]):
        in_thread(serve, socket.create_server(place(front)), back, float(sys.argv[1]))
    for _ in sys.stdin:
        print("true", flush=True)

"""Imports some modules once, and runs each command in a forked child. See forking.py.

Usage: fork_server.py DESCRIPTOR MODULE... It ends when the other end of that socket is closed.
"""

import atexit
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import struct
import sys
from contextlib import suppress
from importlib import import_module


def fork_for_each_request(requests):
    """Returns only in a child, with the descriptors that its proxy sent."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 5)[1]:
        if not os.fork():
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def supervise(child, proxy):
    """Tell the proxy the command's pid and how it ended, or end it if the proxy is killed."""
    try:
        with suppress(OSError):
            os.write(proxy, struct.pack("i", child))
        if proxy in select.select([proxy, os.pidfd_open(child)], [], [])[0]:
            os.kill(child, signal.SIGKILL)
        os.write(proxy, struct.pack("i", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
    finally:
        os._exit(0)


def take_the_place_of(proxy, directory, *streams):
    with open(proxy, "rb", closefd=False) as file:
        arguments, environment, umask = marshal.load(file)
    if child := os.fork():
        for descriptor in streams:
            os.close(descriptor)
        supervise(child, proxy)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    os.fchdir(directory)
    for descriptor in (proxy, directory, *streams):
        os.close(descriptor)
    os.umask(umask)
    os.environb.clear()
    os.environb.update(environment)
    sys.argv[1:] = arguments


def import_for_good(names):
    """A child's exit would copy every page to take these modules apart. All else is finalised."""
    before, imported = set(sys.modules), {}

    @atexit.register  # Before any other, so it runs last.
    def hide():
        for name in imported:
            sys.modules.pop(name, None)

    for name in names:
        import_module(name)
    imported.update((name, sys.modules[name]) for name in sys.modules.keys() - before)
    imported[""] = imported  # A frozen cycle is never freed.


if __name__ == "__main__":
    import_for_good(sys.argv[2:])
    gc.freeze()  # A collection in a child would copy every page.
    print("ready", flush=True)
    take_the_place_of(*fork_for_each_request(socket.socket(fileno=int(sys.argv[1]))))
    runpy.run_module("xce", run_name="__main__", alter_sys=True)

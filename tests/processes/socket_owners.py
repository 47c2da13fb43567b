"""Finds the process that holds a TCP socket.

psutil would read the kernel's list of all sockets. That is slow when other tests have left
thousands of closed ones in it, and can skip a socket while others come and go.
"""

import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

# See sock_diag(7) and linux/inet_diag.h.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
ANY = 0xFFFFFFFF
HEADER = struct.Struct("=IHH8x")
INODE = struct.Struct("=68xI")


def owner_of(local, remote, pids):
    """Return the one of `pids` that holds the socket with these two addresses, or None."""
    inode = _inode(local, remote)
    return next((pid for pid in pids if inode and _holds(pid, inode)), None)


def _inode(local, remote):
    """Return None if there is no such socket, and 0 if it has been closed."""
    hosts = (socket.inet_aton(host) for host, _ in (local, remote))
    request = (
        struct.pack("=BB2xI", socket.AF_INET, socket.IPPROTO_TCP, ANY)
        + struct.pack("!HH16s16s", local[1], remote[1], *hosts)
        + struct.pack("=4xII", ANY, ANY)
    )
    header = HEADER.pack(HEADER.size + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        answer = kernel.recv(8192)
    if HEADER.unpack_from(answer)[1] != SOCK_DIAG_BY_FAMILY:
        return None
    return INODE.unpack_from(answer, HEADER.size)[0]


def _holds(pid, inode):
    with suppress(OSError):  # The process may have ended.
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if os.readlink(descriptor) == f"socket:[{inode}]":
                    return True
    return False

"""Hands its arguments and surroundings to fork_server.py, and ends as the command did.

Usage: fork_proxy.py DESCRIPTOR ARGUMENT... Importing `os` and `socket` would triple its time.
"""

import _signal
import _socket
import marshal
import posix
import sys

requests = _socket.socket(fileno=int(sys.argv[1]))
ours, theirs = _socket.socketpair()
descriptors = (theirs.fileno(), posix.open(".", posix.O_PATH), 0, 1, 2)
packed = b"".join(each.to_bytes(4, sys.byteorder) for each in descriptors)
requests.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
theirs.close()
ours.sendall(marshal.dumps((sys.argv[2:], posix.environ, posix.umask(0))))
pid_and_code = ours.recv(8, _socket.MSG_WAITALL)
if len(pid_and_code) < 8:
    sys.exit("the fork server has gone")
code = int.from_bytes(pid_and_code[4:], sys.byteorder, signed=True)
if code < 0:
    if -code != _signal.SIGKILL:
        _signal.signal(-code, _signal.SIG_DFL)
    _signal.raise_signal(-code)
posix._exit(code)

"""TCP relays in front of controllers, so that a test can cut one off without being root."""

import contextlib
import socket
import threading

from tests.processes.cluster import free_address
from tests.processes.socket_owners import owner_of
from xce.model.addresses import split_address


class Switchboard:
    """Each controller listens elsewhere, and a relay holds the address that the others dial."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.inner = {name: free_address() for name in cluster.addresses}
        self._cut_off = None
        self._sockets = []
        for name, address in cluster.addresses.items():
            listener = socket.create_server(split_address(address))
            self._sockets.append(listener)
            threading.Thread(target=self._accept, args=(listener, name), daemon=True).start()

    def start_controllers(self):
        for name, address in self.inner.items():
            self.cluster.start_controller(name, "--listen", address)

    def cut_off(self, name):
        """Swallow all between this controller and the others, in silence. None heals."""
        self._cut_off = name

    def close(self):
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _dialler_of(self, source, target):
        """Return a controller's name, or None for the test's own client."""
        names = {process.pid: name for name, process in list(self.cluster.processes.items())}
        return names.get(owner_of(source, target, names))

    def _accept(self, listener, name):
        with contextlib.suppress(OSError):
            while True:
                outer, source = listener.accept()
                try:
                    inner = socket.create_connection(split_address(self.inner[name]))
                except OSError:
                    outer.close()
                    continue
                self._sockets += [outer, inner]
                dialler = self._dialler_of(source, outer.getsockname())
                between = {name, dialler} if dialler else set()
                for ends in ((outer, inner), (inner, outer)):
                    threading.Thread(target=self._pump, args=(*ends, between), daemon=True).start()

    def _pump(self, source, target, between):
        has_lost_data = False
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if self._cut_off in between:
                    has_lost_data = True
                elif has_lost_data:
                    break  # The stream has a hole, so it can't go on.
                else:
                    target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

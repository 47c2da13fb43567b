"""Taking a controller's port."""

import socket
from contextlib import ExitStack

from xce.model.addresses import split_address


def bind(address: str) -> socket.socket:
    """Take the port, but refuse connections until someone listens. Raises `OSError`."""
    host, port = split_address(address)
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, kind, _, _, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    with ExitStack() as on_error:
        listener = on_error.enter_context(socket.socket(family, kind))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(place)
        on_error.pop_all()
    return listener

"""A connection that sends whatever it is given, and reads only when asked."""

import socket

from xce.model.addresses import split_address
from xce.model.messages import Credentials, Ping, Request
from xce.net.settings import load_client_settings
from xce.net.tls import client_context
from xce.wire.codec import decode, encode
from xce.wire.frames import FrameReader


class RawClient:
    def __init__(self, config, address):
        settings = load_client_settings(config)
        plain = socket.create_connection(split_address(address), timeout=60)
        self.socket = client_context(settings.ca).wrap_socket(plain)
        self._reader = FrameReader()
        self.socket.sendall(encode(Request(1, Ping(), Credentials("raw", settings.token))))
        self.greeting = self.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def read(self):
        """The next answer's body, or None once the connection has ended."""
        data = b""
        while not (frame := next(self._reader.feed(data), None)):
            if not (data := self.socket.recv(65536)):
                return None
        return decode(frame).body

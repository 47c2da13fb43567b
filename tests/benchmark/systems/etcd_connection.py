"""Just enough gRPC for etcd's `Put`.

The client shares the cores with the servers, so what a general gRPC library spends on each call
would be counted against etcd.
"""

import asyncio
import itertools
import struct

from tests.benchmark.systems.base import VALUE

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RESET, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FRAME_HEAD = struct.Struct(">BHBBI")
FIELDS = {
    b":method": b"POST",
    b":scheme": b"http",
    b":path": b"/etcdserverpb.KV/Put",
    b":authority": b"etcd",
    b"content-type": b"application/grpc",
    b"te": b"trailers",
}
# The first call adds the fields to the server's table, and later calls give their places in it.
FIRST_FIELDS = b"".join(
    b"\x40%c%b%c%b" % (len(name), name, len(value), value) for name, value in FIELDS.items()
)
LATER_FIELDS = bytes(0x80 | place for place in range(61 + len(FIELDS), 61, -1))
VALUE_FIELD = b"\x12%c%c%b" % (0x80 | len(VALUE) & 0x7F, len(VALUE) >> 7, VALUE)


def frame(kind, flags, stream, payload=b""):
    return FRAME_HEAD.pack(0, len(payload), kind, flags, stream) + payload


class Connection(asyncio.Protocol):
    """It heeds no send window: 64 calls are a third of the least that HTTP/2 grants."""

    def connection_made(self, transport):
        self.transport, self.loop = transport, asyncio.get_running_loop()
        self.streams, self.calls = itertools.count(1, 2), {}
        self.received, self.unsent = b"", []
        window = frame(WINDOW_UPDATE, 0, 0, (1 << 30).to_bytes(4))
        transport.write(PREFACE + frame(SETTINGS, 0, 0) + window)

    def put(self, key):
        if self.transport.is_closing():
            raise ConnectionError("etcd closed the connection")
        stream = next(self.streams)
        request = b"\x0a%c%b%b" % (len(key), key.encode(), VALUE_FIELD)
        if not self.unsent:
            self.loop.call_soon(self._flush)
        self.unsent += (
            frame(HEADERS, END_HEADERS, stream, FIRST_FIELDS if stream == 1 else LATER_FIELDS),
            frame(DATA, END_STREAM, stream, len(request).to_bytes(5) + request),
        )
        self.calls[stream] = self.loop.create_future()
        return self.calls[stream]

    def _flush(self):
        if not self.transport.is_closing():
            self.transport.write(b"".join(self.unsent))
        self.unsent.clear()

    def data_received(self, data):
        data, start = self.received + data, 0
        while len(data) - start >= FRAME_HEAD.size:
            high, low, kind, flags, stream = FRAME_HEAD.unpack_from(data, start)
            end = start + FRAME_HEAD.size + (high << 16 | low)
            if end > len(data):
                break
            if kind == DATA:  # Only a call that succeeded is answered with a message.
                self._answer(stream, None)
            elif kind == RESET or (kind == HEADERS and flags & END_STREAM):
                self._answer(stream, "etcd refused a put")
            elif kind in (SETTINGS, PING) and not flags & ACK:
                echo = data[start + FRAME_HEAD.size : end] if kind == PING else b""
                self.transport.write(frame(kind, ACK, 0, echo))
            start = end
        self.received = data[start:]

    def _answer(self, stream, problem):
        if (call := self.calls.pop(stream, None)) and not call.done():
            if problem:
                call.set_exception(ConnectionError(problem))
            else:
                call.set_result(None)

    def connection_lost(self, error):
        for stream in list(self.calls):
            self._answer(stream, "etcd closed the connection")

    def close(self):
        self.transport.close()

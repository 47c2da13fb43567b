"""Turns frames into bytes and back. Decoded frames hold only plain records."""

from functools import cache, partial
from itertools import chain

import capnp
import msgspec

from xce.model import limits
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.messages import Credentials, Frame, Reply, Request, Unsupported
from xce.wire import bindings
from xce.wire.adapters import address_of, host_and_port
from xce.wire.base_requests import BASE_FORMS, SHARED_FORMS
from xce.wire.bounds import (
    NESTING_DEPTH,
    VALUES_PER_JOIN,
    VALUES_PER_REQUEST,
    Allowance,
    NotServed,
    traversal_words,
)
from xce.wire.frames import BadFrame, split_segments
from xce.wire.loading import OPCODES, ROOT, Builder, Reader, Schema, fields_at
from xce.wire.plans import UNENCODABLE, plan_for
from xce.wire.routes import Read, Route, Tree, grow_tree, member_of, read_body
from xce.wire.stencils import KINDS, Stencils

# Most frames fit. The default of 1024 words is cleared anew for every message.
_FIRST_SEGMENT_WORDS = 120

_OPCODE, _SEQ, _FROM, _REPLY = fields_at("", "opcode", "seq", "from", "reply")
_REPLY_SEQ, _REPLY_OPCODE, _STATUS, _EXTENSION = fields_at(
    "reply", "seq", "opcode", "status", "extension"
)
_CREDENTIALS = plan_for(Credentials, _FROM.schema)
_REPLY_NUMBER, _JOIN_NUMBER = OPCODES["reply"], OPCODES["join"]
_OPCODE_NAMES = {number: name for name, number in OPCODES.items()}


def _routes(listed: tuple[bindings.Binding, ...], origin: Schema) -> dict[type, list[Route]]:
    routes: dict[type, list[Route]] = {}
    for binding in listed:
        routes.setdefault(binding.record, []).append(Route(binding, origin))
    return routes


_REQUEST_ROUTES = _routes(bindings.REQUESTS, ROOT.schema)
_REPLY_ROUTES = _routes(bindings.REPLIES, _REPLY.schema)


def _request_trees() -> dict[str, Tree]:
    leaves: dict[str, list[tuple[str, Read]]] = {}
    for route in chain(*_REQUEST_ROUTES.values()):
        shared = SHARED_FORMS.get(route.binding.record)
        read: Read = partial(shared, route.read) if shared else route.read
        leaves.setdefault(route.binding.opcode, []).append((route.binding.path, read))
    for (opcode, path), read in BASE_FORMS.items():
        leaves.setdefault(opcode, []).append((path, read))
    return {opcode: grow_tree(found) for opcode, found in leaves.items()}


_REQUEST_TREES = _request_trees()
# A reply's `extension` is read when its own union is `none`, so one tree serves both unions.
_REPLY_TREE = grow_tree(
    (route.binding.path.removeprefix("extension."), route.read)
    for route in chain(*_REPLY_ROUTES.values())
)


def encode(frame: Frame) -> bytes:
    """One whole frame, ready to write. Raises InvalidInput for a value that cannot travel."""
    data = _stencils().write(frame) if type(frame.body) in KINDS else None
    return data if data and len(data) <= limits.FRAME_BYTES else _encode(frame)


@cache
def _stencils() -> Stencils:
    return Stencils(_encode)


def _encode(frame: Frame) -> bytes:
    root = ROOT.new_message(_FIRST_SEGMENT_WORDS)
    try:
        root._set_by_field(_SEQ, frame.seq)
        if isinstance(frame, Request):
            _write_request(root, frame)
        else:
            _write_reply(root, frame)
    except UnicodeEncodeError:
        raise InvalidInput(
            f"This {type(frame.body).__name__} message holds text that is not valid Unicode. "
            "Write it in UTF-8."
        ) from None
    except UNENCODABLE as error:
        raise InvalidInput(
            f"This {type(frame.body).__name__} message holds a value that is out of range or of "
            f"the wrong type ({_summary(error)}). Correct the value and try again."
        ) from None
    data: bytes = root.to_bytes()
    if len(data) > limits.FRAME_BYTES:
        raise InvalidInput(
            f"This {type(frame.body).__name__} message takes {len(data)} bytes, and the limit is "
            f"{limits.FRAME_BYTES}. Send less at once."
        )
    return data


def decode(data: bytes) -> Frame:
    """The frame in `data`, which holds exactly one. Raises BadFrame, and nothing else.

    A well-formed frame that this build cannot act on has `Unsupported` as its body.
    """
    try:
        return _stencils().read(data) or _decode(data)
    except msgspec.DecodeError:
        return _decode(data)  # For its words.


def _decode(data: bytes) -> Frame:
    size = len(data)
    try:
        root = ROOT.from_segments(split_segments(data), traversal_words(size), NESTING_DEPTH)
        seq, opcode = root._get_by_field(_SEQ), root._get_by_field(_OPCODE).raw
        if opcode == _REPLY_NUMBER:
            return _read_reply(root._get_by_field(_REPLY), seq, Allowance(size, cap=None))
        cap = VALUES_PER_JOIN if opcode == _JOIN_NUMBER else VALUES_PER_REQUEST
        return _read_request(root, seq, opcode, Allowance(size, cap))
    except (capnp.KjException, RuntimeError, ValueError, msgspec.DecodeError) as error:
        raise BadFrame(f"the frame is malformed ({_summary(error)})") from None


def _route(routes: dict[type, list[Route]], frame: Frame) -> Route:
    for route in routes.get(type(frame.body), ()):
        if route.binding.suits is None or route.binding.suits(frame.body):
            return route
    body, kind = type(frame.body).__name__, type(frame).__name__
    raise NotImplementedError(f"{body} has no binding as the body of a {kind}")


def _write_request(root: Builder, request: Request) -> None:
    route = _route(_REQUEST_ROUTES, request)
    root._set_by_field(_OPCODE, route.opcode)
    if request.credentials is not None:
        _CREDENTIALS.write(root._init_by_field(_FROM), request.credentials)
    route.write(root, request.body)


def _write_reply(root: Builder, frame: Reply) -> None:
    root._set_by_field(_OPCODE, _REPLY_NUMBER)
    reply = root._init_by_field(_REPLY)
    reply._set_by_field(_REPLY_SEQ, frame.seq)
    reply._set_by_field(_REPLY_OPCODE, frame.opcode)
    body = frame.body
    if not isinstance(body, Refusal):
        _route(_REPLY_ROUTES, frame).write(reply, body)
        return
    if body.status == Status.OK:
        raise InvalidInput("A refusal with the status OK would read as a success. Give it another.")
    reply._set_by_field(_STATUS, int(body.status))
    reply._set("message", body.message)
    if body.redirect:
        reply.redirectHost, reply.redirectPort = host_and_port(body.redirect)


def _read_request(root: Reader, seq: int, opcode: int, allowance: Allowance) -> Request:
    credentials = None
    if root._has_by_field(_FROM):
        credentials = _CREDENTIALS.read(root._get_by_field(_FROM), allowance)
    name = _OPCODE_NAMES.get(opcode) or str(opcode)
    body: object
    try:
        tree = _REQUEST_TREES.get(name)
        if tree is None:
            raise NotServed(f"the opcode {name}")
        body = read_body(tree, root, allowance, name)
    except NotServed as missing:
        body = Unsupported(str(missing))
    return Request(seq, body, credentials, opcode)


def _read_reply(reply: Reader, seq: int, allowance: Allowance) -> Reply:
    opcode = reply._get_by_field(_REPLY_OPCODE).raw
    if status := reply._get_by_field(_STATUS):
        return Reply(seq, _read_refusal(reply, status), opcode)
    body: object
    try:
        holder = reply._get_by_field(_EXTENSION) if member_of(reply) == "none" else reply
        body = read_body(_REPLY_TREE, holder, allowance, "reply")
    except NotServed as missing:
        body = Unsupported(str(missing))
    return Reply(seq, body, opcode)


def _read_refusal(reply: Reader, number: int) -> Refusal:
    message = reply._get("message") if reply._has("message") else ""
    try:
        status = Status(number)
    except ValueError:
        # A newer controller's reason: still a refusal, and its words still help.
        status, message = Status.UNSUPPORTED, f"{message} (status {number})".lstrip()
    return Refusal(status, message, address_of(reply.redirectHost, reply.redirectPort))


def _summary(error: Exception) -> str:
    """The library's words on one line, without its source location and stack."""
    text = getattr(error, "description", None) or str(error)
    return ascii(text.partition("\n")[0].rpartition("]; ")[2][:200])[1:-1]

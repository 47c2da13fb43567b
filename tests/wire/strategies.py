"""Generates any message that the bindings know, within the ranges that the schema gives."""

from enum import IntEnum
from types import NoneType, UnionType
from typing import get_args, get_origin

import msgspec
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from xce.model.addresses import join_address
from xce.model.errors import Refusal, Status
from xce.model.messages import Credentials, Reply, Request
from xce.wire import bindings
from xce.wire.loading import OPCODES, ROOT
from xce.wire.plans import camel_case

RANGES = {f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)} | {
    f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)
}
REPLY_SCHEMA = ROOT.schema.fields["reply"].schema

texts = st.text(st.sampled_from("a Z'\n\0é☃𝄞"), max_size=8)
addresses = st.builds(
    join_address, st.sampled_from(["node-1", "127.0.0.1", "::1"]), st.integers(1, 65535)
)
sequence_numbers = st.integers(*RANGES["uint64"])


def quick(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def values(annotation, kind=None, schema=None):
    """`kind` is the schema's type for the value, and `schema` gives its struct or list."""
    name = kind.which() if kind else None
    if isinstance(annotation, UnionType):
        return st.one_of(values(each, kind, schema) for each in reversed(get_args(annotation)))
    if annotation is NoneType:
        return st.none()
    if get_origin(annotation) is tuple:
        inner = (kind.list.elementType, lambda: schema().elementType) if name == "list" else ()
        return st.lists(values(get_args(annotation)[0], *inner), max_size=3).map(tuple)
    if issubclass(annotation, msgspec.Struct):
        return records(annotation, schema() if name == "struct" else None)
    if issubclass(annotation, IntEnum):
        return st.sampled_from(annotation)
    if annotation is int:
        return st.integers(*RANGES[str(name or "uint64")])
    floats = st.floats(allow_nan=False).map(lambda number: number + 0.0)  # Zero has no sign.
    return {str: texts, bytes: st.binary(max_size=12), bool: st.booleans(), float: floats}[
        annotation
    ]


def field_for(part, schema):
    """The schema's field for a record's, or None where an adapter carries it."""
    if schema is None:
        return None
    name, extras = camel_case(part.name), schema.fields.get("extras")
    return schema.fields.get(name) or (extras and extras.schema.fields.get(name))


def records(record, schema):
    parts = []
    for part in msgspec.structs.fields(record):
        field = field_for(part, schema)
        if part.name == "address":
            parts.append(addresses)
        elif field is None:
            parts.append(values(part.type))
        else:
            parts.append(values(part.type, field.proto.slot.type, lambda field=field: field.schema))
    generated = st.builds(record, *parts)
    if schema and "extras" in schema.fields:
        names = {camel_case(name): name for name in record.__struct_fields__}
        extras = [names[name] for name in schema.fields["extras"].schema.fields]
        kept = st.sets(st.sampled_from(extras), max_size=1)
        generated |= st.builds(with_few_extras, generated, st.just(extras), kept)
    return generated


def with_few_extras(value, extras, kept):
    fields = msgspec.structs.asdict(value)
    return type(value)(**{name: fields[name] for name in fields.keys() - extras | kept})


def struct_of(binding):
    """The struct at the end of a binding's path, or None where it ends in a plain value."""
    schema = REPLY_SCHEMA if binding.opcode == "reply" else ROOT.schema
    for name in binding.path.split("."):
        field = schema.fields[name]
        if field.proto.which() == "slot" and field.proto.slot.type.which() != "struct":
            return None
        schema = field.schema
    return schema


def replies(bodies):
    return st.builds(Reply, sequence_numbers, bodies, st.integers(0, 65535))


def frames_of(binding):
    bodies = records(binding.record, struct_of(binding))
    if binding.opcode == "reply":
        return replies(bodies)
    credentials = st.none() | records(Credentials, None)
    return st.builds(
        Request, sequence_numbers, bodies, credentials, st.just(OPCODES[binding.opcode])
    )


BINDINGS = (*bindings.REQUESTS, *bindings.REPLIES)
refusals = replies(
    st.builds(Refusal, st.sampled_from(list(Status)[1:]), texts, st.just("") | addresses)
)
frames = st.one_of(refusals, *map(frames_of, BINDINGS))

"""The schema keeps its layout, and stays in step with the records."""

from enum import IntEnum
from typing import get_args

import msgspec

from tests.wire.layout import current_lines, inner_schema, pinned_lines
from tests.wire.strategies import BINDINGS, field_for, struct_of
from xce.model import (
    access_messages,
    history_messages,
    messages,
    service_messages,
    site_messages,
    task_messages,
    worker_messages,
)
from xce.raft import messages as raft
from xce.wire.plans import camel_case

MODULES = (
    access_messages,
    messages,
    service_messages,
    worker_messages,
    site_messages,
    task_messages,
    history_messages,
    raft,
)
FRAME_PARTS = {messages.Request, messages.Reply, messages.Credentials, messages.Unsupported}


def innermost(annotation):
    """The X of `tuple[X, ...]` or `X | None`."""
    return get_args(annotation)[0] if get_args(annotation) else annotation


def matched_fields(record, schema):
    """Each field of a record, and of those within it, with the schema's field or None."""
    for part in msgspec.structs.fields(record):
        field = field_for(part, schema)
        yield record, part, field
        if issubclass(inner := innermost(part.type), msgspec.Struct):
            yield from matched_fields(inner, inner_schema(field) if field else None)


MATCHED = [
    match for binding in BINDINGS for match in matched_fields(binding.record, struct_of(binding))
]


def test_no_field_has_moved_or_changed():
    assert sorted(set(pinned_lines()) - set(current_lines())) == []


def test_every_field_is_pinned():
    new = sorted(set(current_lines()) - set(pinned_lines()))
    assert new == [], "Pin new fields with: python -m tests.wire.layout"


def test_every_message_record_has_a_binding():
    defined = {
        value
        for module in MODULES
        for value in vars(module).values()
        if isinstance(value, msgspec.StructMeta) and value.__module__ == module.__name__
    }
    bound = {binding.record for binding in BINDINGS}
    parts = {innermost(part.type) for _, part, _ in MATCHED}
    assert defined - bound - parts - FRAME_PARTS - {raft.Value} == set()
    assert set(get_args(raft.Message)) <= bound


def test_no_two_messages_share_a_place():
    places = [(binding.opcode, binding.path) for binding in BINDINGS]
    assert len(set(places)) == len(places)


def test_enums_have_the_same_values_on_the_wire():
    pairs = [
        (innermost(part.type), inner_schema(field).enumerants)
        for _, part, field in MATCHED
        if field and issubclass(innermost(part.type), IntEnum) and inner_schema(field)
    ]
    assert pairs
    for enum, enumerants in pairs:
        assert {camel_case(member.name.lower()): member.value for member in enum} == enumerants


def test_a_value_that_is_left_out_takes_the_default_of_its_record():
    for record, part, field in MATCHED:
        if field and isinstance(part.default, int | float | str) and part.default != "":
            slot = field.proto.slot
            default = getattr(slot.defaultValue, str(slot.type.which()))
            assert default == part.default, f"{record.__name__}.{part.name}"

"""Copies records to and from the schema's structs, matching their fields by name.

`memory_bytes` in a record is `memoryBytes` in its struct. A field may be an int, float, bool,
str, bytes, IntEnum, record, optional record, or a tuple of one of these. Where the schema says
Data, a str travels as UTF-8 and a tuple as MessagePack.
"""

import operator
from collections.abc import Callable
from enum import IntEnum
from types import UnionType
from typing import Any, get_args, get_origin

import capnp
import msgspec

from xce.model.errors import InvalidInput
from xce.wire.adapters import ADAPTERS
from xce.wire.bounds import Allowance, NotServed
from xce.wire.loading import Builder, Field, Reader, Schema

Write = Callable[[Builder, Any], None]
Convert = Callable[[Any, Allowance], Any]

UNENCODABLE = (capnp.KjException, OverflowError, TypeError, UnicodeEncodeError, msgspec.EncodeError)

_EMPTY: dict[str, object] = {"text": "", "data": b""}
# pycapnp takes only exact types, and an int may well be a `signal.Signals`.
_EXACT: dict[object, Callable[[Any], object]] = {int: operator.index, bool: bool, float: float}


class Plan:
    """How one type of record maps onto one struct."""

    def __init__(self, record: type[msgspec.Struct], schema: Schema) -> None:
        self._record = record
        self._adapter = ADAPTERS.get(record)
        carried = self._adapter.carries if self._adapter else ()
        self._carried_positions = [record.__struct_fields__.index(name) for name in carried]
        self._fields: list[Field] = []
        self._scalars: list[tuple[int, Field, object, Callable[[Any], object] | None]] = []
        self._compounds: list[tuple[int, Write]] = []
        self._conversions: list[tuple[int, Convert]] = []
        self._optionals: list[tuple[int, Field, Plan]] = []
        annotations = {field.name: field.type for field in msgspec.structs.fields(record)}
        for position, name in enumerate(record.__struct_fields__):
            if name in carried:
                continue
            field = schema.fields.get(camel_case(name))
            if field is None:
                raise NotImplementedError(
                    f"{record.__name__}.{name} has no field in {schema.node.displayName}"
                )
            self._add(position, annotations[name], field)

    def write(self, builder: Builder, record: Any) -> None:
        values = msgspec.structs.astuple(record)
        put = builder._set_by_field
        try:
            for position, field, default, exact in self._scalars:
                value = values[position]
                if value != default:
                    put(field, exact(value) if exact else value)
        except UNENCODABLE as error:
            name = f"{self._record.__name__}.{self._record.__struct_fields__[position]}"
            raise _invalid(name, value, error) from None
        for position, write in self._compounds:
            value = values[position]
            if value is not None and value != ():
                write(builder, value)
        if self._adapter:
            self._adapter.write(builder, record)

    def read(self, reader: Reader, allowance: Allowance) -> Any:
        values = list(map(reader._get_by_field, self._fields))
        for index, convert in self._conversions:
            values[index] = convert(values[index], allowance)
        for index, field, plan in self._optionals:
            present = reader._has_by_field(field)
            values[index] = plan.read(values[index], allowance) if present else None
        if self._adapter and self._adapter.read:
            carried = self._adapter.read(reader)
            for position, value in zip(self._carried_positions, carried, strict=True):
                values.insert(position, value)
        return self._record(*values)

    def _add(self, position: int, annotation: Any, field: Field) -> None:
        index = len(self._fields)
        self._fields.append(field)
        slot = field.proto.slot
        kind = slot.type._which_str()
        convert: Convert | None = None
        if kind == "struct":
            optional = isinstance(annotation, UnionType)
            plan = plan_for(get_args(annotation)[0] if optional else annotation, field.schema)
            self._compounds.append((position, _struct_writer(field, plan)))
            if optional:
                self._optionals.append((index, field, plan))
            else:
                convert = plan.read
        elif kind == "list":
            write, convert = _list(get_args(annotation)[0], field)
            self._compounds.append((position, write))
        elif kind == "data" and get_origin(annotation) is tuple:
            write, convert = _message_pack(annotation, field)
            self._compounds.append((position, write))
        elif kind == "data" and annotation is str:
            self._scalars.append((position, field, "", None))
            convert = _from_utf8
        else:
            default = _EMPTY[kind] if kind in _EMPTY else slot.defaultValue._get(kind)
            exact, convert = _scalar(annotation, kind)
            self._scalars.append((position, field, default, exact))
        if convert:
            self._conversions.append((index, convert))


_PLANS: dict[tuple[type, int], Plan] = {}


def plan_for(record: type[msgspec.Struct], schema: Schema) -> Plan:
    key = (record, schema.node.id)
    if key not in _PLANS:
        _PLANS[key] = Plan(record, schema)
    return _PLANS[key]


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


def _invalid(name: str, value: object, error: Exception) -> InvalidInput:
    # Text is never quoted, since it may be a secret.
    if isinstance(error, UnicodeEncodeError):
        return InvalidInput(
            f"{name} is not valid Unicode at character {error.start + 1}. Write it in UTF-8."
        )
    shown = f"a {type(value).__name__}"
    if isinstance(value, int | float):
        shown = repr(value) if abs(value) < 2**128 else "so large"
    return InvalidInput(f"{name} cannot be {shown}. Give a value of its type and range.")


def _scalar(annotation: Any, kind: str) -> tuple[Callable[[Any], object] | None, Convert | None]:
    if not issubclass(annotation, IntEnum):
        return _EXACT.get(annotation), None
    members = {member.value: member for member in annotation}

    def to_member(value: Any, _: Allowance) -> IntEnum:
        number = value.raw if kind == "enum" else value
        if number not in members:
            raise NotServed(f"the {annotation.__name__} value {number}")
        return members[number]  # type: ignore[no-any-return]

    return operator.index, to_member


def _from_utf8(data: bytes, _: Allowance) -> str:
    return data.decode()


def _struct_writer(field: Field, plan: Plan) -> Write:
    return lambda builder, record: plan.write(builder._init_by_field(field), record)


def _list(item: Any, field: Field) -> tuple[Write, Convert]:
    kind = field.proto.slot.type.list.elementType._which_str()
    if kind == "struct":
        plan = plan_for(item, field.schema.elementType)
        return _list_of_records(field, plan), _list_reader(plan.read, len(item.__struct_fields__))
    exact, convert = _scalar(item, kind)
    name = field.proto.name

    def write(builder: Builder, values: Any) -> None:
        builder._set(name, tuple(map(exact, values) if exact else values))

    return write, _list_reader(convert, 1)


def _list_of_records(field: Field, plan: Plan) -> Write:
    def write(builder: Builder, records: Any) -> None:
        item_at = builder._init_by_field(field, len(records))._get
        for index, record in enumerate(records):
            plan.write(item_at(index), record)

    return write


def _list_reader(convert: Convert | None, values_per_item: int) -> Convert:
    def read(items: Reader, allowance: Allowance) -> tuple[Any, ...]:
        count = len(items)
        if not count:
            return ()
        allowance.spend(count * values_per_item)
        values = map(items._get, range(count))
        return tuple([convert(value, allowance) for value in values] if convert else values)

    return read


def _message_pack(annotation: Any, field: Field) -> tuple[Write, Convert]:
    encode, decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(annotation).decode
    return (
        lambda builder, values: builder._set_by_field(field, encode(values)),
        lambda data, _: decode(data) if data else (),
    )

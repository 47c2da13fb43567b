"""Copies records to and from the schema's structs, matching their fields by name.

`memory_bytes` in a record is `memoryBytes` in its struct. A field may be an int, float, bool,
str, bytes, IntEnum, record, optional record, or a tuple of one of these. Where the schema says
Data, a str travels as UTF-8 and a tuple as MessagePack.

A struct may keep rarely used fields in a struct of its own, `extras`, which is left out while they
all have their defaults. They then cost one comparison to write and one to read.
"""

import operator
from collections.abc import Callable, Sequence
from enum import IntEnum
from types import UnionType
from typing import Any, get_args, get_origin

import capnp
import msgspec

from xce.model.errors import InvalidInput
from xce.wire.adapters import ADAPTERS, Adapter
from xce.wire.bounds import Allowance, NotServed
from xce.wire.loading import Builder, Field, Reader, Schema

Write = Callable[[Builder, Any], None]
Convert = Callable[[Any, Allowance], Any]

UNENCODABLE = (capnp.KjException, OverflowError, TypeError, UnicodeEncodeError, msgspec.EncodeError)

# pycapnp takes only exact types, and an int may well be a `signal.Signals`.
_EXACT: dict[object, Callable[[Any], object]] = {int: operator.index, bool: bool, float: float}


class Plan:
    """How one type of record maps onto one struct."""

    def __init__(self, record: type[msgspec.Struct], schema: Schema) -> None:
        self._record = record
        self._adapter = adapter = ADAPTERS.get(record, Adapter())
        self._main = _Fields(record)
        self._extras_field = schema.fields.get("extras")
        self._extras = _Fields(record)
        places = [(self._main, schema)]
        if self._extras_field:
            places.append((self._extras, self._extras_field.schema))
        parts = msgspec.structs.fields(record)
        for position, part in enumerate(parts):
            if part.name in adapter.carries:
                continue
            name = camel_case(part.name)
            for fields, struct in places:
                if name in struct.fields:
                    fields.add(position, part, struct.fields[name])
                    break
            else:
                raise NotImplementedError(
                    f"{record.__name__}.{part.name} has no field in {schema.node.displayName}"
                )
        self._extras_of = _picker(self._extras.positions)
        self._default_extras = tuple(parts[each].default for each in self._extras.positions)
        as_read = [*self._main.positions, *self._extras.positions]
        as_read += map(record.__struct_fields__.index, adapter.carries)
        self._in_order = _picker([as_read.index(each) for each in range(len(parts))])

    def write(self, builder: Builder, record: Any) -> None:
        values = msgspec.structs.astuple(record)
        self._main.write(builder, values)
        if self._extras_field and self._extras_of(values) != self._default_extras:
            self._extras.write(builder._init_by_field(self._extras_field), values)
        if self._adapter.write:
            self._adapter.write(builder, record)

    def read(self, reader: Reader, allowance: Allowance) -> Any:
        values = self._main.read(reader, allowance)
        if field := self._extras_field:
            if reader._has_by_field(field):
                values += self._extras.read(reader._get_by_field(field), allowance)
            else:
                values += self._default_extras
        adapter = self._adapter
        if adapter.read:
            values += adapter.read(reader)
        record = self._record(*self._in_order(values))
        return adapter.complete(reader, record) if adapter.complete else record


class _Fields:
    """Those of a record's fields that one struct holds."""

    def __init__(self, record: type[msgspec.Struct]) -> None:
        self._record = record
        self._scalars: list[tuple[int, Field, object, Callable[[Any], object] | None]] = []
        self._scalar_fields: list[Field] = []
        self._conversions: list[tuple[int, Convert]] = []
        # Each with the value that a null pointer stands for.
        self._pointer_writers: list[tuple[int, Write, object]] = []
        self._pointer_readers: list[tuple[Field, Convert, object]] = []

    @property
    def positions(self) -> list[int]:
        """In the record, of each value that `read` gives."""
        return [each[0] for each in self._scalars] + [each[0] for each in self._pointer_writers]

    def write(self, builder: Builder, values: tuple[Any, ...]) -> None:
        put = builder._set_by_field
        try:
            for position, field, default, exact in self._scalars:
                value = values[position]
                if value != default:
                    put(field, exact(value) if exact else value)
        except UNENCODABLE as error:
            name = f"{self._record.__name__}.{self._record.__struct_fields__[position]}"
            raise _invalid(name, value, error) from None
        for position, write, absent in self._pointer_writers:
            value = values[position]
            if value != absent:
                write(builder, value)

    def read(self, reader: Reader, allowance: Allowance) -> list[Any]:
        get = reader._get_by_field
        values = list(map(get, self._scalar_fields))
        for index, convert in self._conversions:
            values[index] = convert(values[index], allowance)
        for field, convert, absent in self._pointer_readers:
            if absent is msgspec.NODEFAULT or reader._has_by_field(field):
                values.append(convert(get(field), allowance))
            else:
                values.append(absent)
        return values

    def add(self, position: int, part: msgspec.structs.FieldInfo, field: Field) -> None:
        annotation, slot = part.type, field.proto.slot
        kind = slot.type._which_str()
        if kind == "struct":
            optional = isinstance(annotation, UnionType)
            plan = plan_for(get_args(annotation)[0] if optional else annotation, field.schema)
            absent = None if optional else part.default
            self._add_pointer(position, field, absent, _struct_writer(field, plan), plan.read)
        elif kind == "list":
            self._add_pointer(position, field, (), *_list(get_args(annotation)[0], field))
        elif kind == "data" and get_origin(annotation) is tuple:
            self._add_pointer(position, field, (), *_message_pack(annotation, field))
        elif kind == "data" and annotation is str:
            self._add_scalar(position, field, "", None, _from_utf8)
        else:
            default = slot.defaultValue._get(kind)
            self._add_scalar(position, field, default, *_scalar(annotation, kind))

    def _add_pointer(
        self, position: int, field: Field, absent: object, write: Write, convert: Convert
    ) -> None:
        self._pointer_writers.append((position, write, absent))
        self._pointer_readers.append((field, convert, absent))

    def _add_scalar(
        self,
        position: int,
        field: Field,
        default: object,
        exact: Callable[[Any], object] | None,
        convert: Convert | None,
    ) -> None:
        if convert:
            self._conversions.append((len(self._scalars), convert))
        self._scalars.append((position, field, default, exact))
        self._scalar_fields.append(field)


def _picker(positions: list[int]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    if len(positions) > 1:  # With fewer, `itemgetter` gives no tuple.
        return operator.itemgetter(*positions)
    return lambda values: tuple([values[each] for each in positions])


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

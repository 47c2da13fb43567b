"""Describes the schema's layout, a line for each field and enum value.

`python -m tests.wire.layout` adds the lines of new fields to layout.txt. It never changes or drops
a line, since programs in the field rely on each of them.
"""

from pathlib import Path

from xce.wire.loading import ROOT

PINNED = Path(__file__).with_name("layout.txt")
NO_TAG = 0xFFFF


def name_of(schema):
    return schema.node.displayName.rpartition(":")[2]


def slots(schema):
    """Each field that holds a value, with the struct or group that it is in."""
    for field in schema.fields_list:
        if field.proto.which() == "group":
            yield from slots(field.schema)
        else:
            yield schema, field


def inner_schema(field):
    """The struct or enum that a field holds, or holds a list of."""
    kind = field.proto.slot.type
    if kind.which() == "list":
        inner = kind.list.elementType.which() in ("struct", "enum")
        return field.schema.elementType if inner else None
    return field.schema if kind.which() in ("struct", "enum") else None


def reachable():
    """Every struct and enum that a frame can hold, by name."""
    found, waiting = {}, [ROOT.schema]
    while waiting:
        schema = waiting.pop()
        if schema is None or name_of(schema) in found:
            continue
        found[name_of(schema)] = schema
        if not hasattr(schema, "enumerants"):
            waiting += [inner_schema(field) for _, field in slots(schema)]
    return dict(sorted(found.items()))


def type_of(field):
    kind, inner = field.proto.slot.type, inner_schema(field)
    if kind.which() == "list":
        return f"List({name_of(inner) if inner else kind.list.elementType.which()})"
    return name_of(inner) if inner else str(kind.which())


def describe(owner, holder, field):
    proto = field.proto
    line = f"{owner} @{proto.ordinal.explicit} {type_of(field)} at {proto.slot.offset}"
    if proto.discriminantValue != NO_TAG:
        line += f" tag {proto.discriminantValue} at {holder.node.struct.discriminantOffset}"
    if proto.slot.hadExplicitDefault:
        line += f" default {getattr(proto.slot.defaultValue, str(proto.slot.type.which()))}"
    return line


def current_lines():
    """Names are included, which catches two fields of one type changing places."""
    for owner, schema in reachable().items():
        if hasattr(schema, "enumerants"):
            yield from (f"{owner} @{number} {name}" for name, number in schema.enumerants.items())
            continue
        for holder, field in slots(schema):
            # An untyped pointer may be given a type later, so it pins nothing yet.
            if type_of(field) != "anyPointer":
                yield f"{describe(owner, holder, field)} {field.proto.name}"


def pinned_lines():
    return PINNED.read_text().splitlines()


def place(line):
    owner, ordinal, _ = line.split(" ", 2)
    return owner, int(ordinal[1:])


if __name__ == "__main__":
    lines = {place(line): line for line in (*current_lines(), *pinned_lines())}
    PINNED.write_text("".join(f"{lines[key]}\n" for key in sorted(lines)))

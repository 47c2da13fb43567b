"""Finds and parses the schema."""

import os
from typing import Any, TypeAlias

import capnp

# pycapnp makes its objects from the schema at run time, so these names serve only the reader.
Builder: TypeAlias = Any
Reader: TypeAlias = Any
Schema: TypeAlias = Any
Field: TypeAlias = Any


def _schema_directory() -> str:
    here = os.path.dirname(os.path.realpath(__file__))
    in_wheel = os.path.join(here, "schema")
    if os.path.isdir(in_wheel):
        return in_wheel
    return os.path.join(os.path.dirname(os.path.dirname(here)), "schema")


SCHEMA_DIRECTORY = _schema_directory()

# A parser of our own, so that a program may load other copies of these files beside ours.
# This name must stay: it owns the memory that every schema object points into.
_FILE: Any = capnp.SchemaParser().load(os.path.join(SCHEMA_DIRECTORY, "xce.capnp"))

ROOT: Any = _FILE.Request
OPCODES: dict[str, int] = ROOT.schema.fields["opcode"].schema.enumerants


def fields_at(path: str, *names: str) -> list[Field]:
    """Fields of the struct that a dotted path leads to from the root, through lists too.

    With these, pycapnp's `_by_field` methods take a fifth of the time of attribute access.
    """
    schema = ROOT.schema
    for step in filter(None, path.split(".")):
        schema = schema.fields[step].schema
        schema = getattr(schema, "elementType", schema)
    return [schema.fields[name] for name in names]

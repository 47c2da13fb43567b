"""Follows a binding's path through the unions of a frame, to write a body or to find one."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeAlias

import capnp
import msgspec

from xce.wire.bindings import Binding
from xce.wire.bounds import Allowance, NotServed
from xce.wire.loading import OPCODES, Builder, Field, Reader, Schema
from xce.wire.plans import Plan, plan_for

# Reads a body, given the struct in which the last member of its path is set.
Read = Callable[[Reader, Allowance], object]
Tree: TypeAlias = dict[str, "Tree | Read"]


class Route:
    """Looks into the schema on first use, so a short-lived program pays only for what it sends."""

    def __init__(self, binding: Binding, origin: Schema) -> None:
        self.binding = binding
        self.opcode = OPCODES[binding.opcode]
        self._origin = origin

    @cached_property
    def _steps(self) -> tuple[list[Field], Field, bool, Plan]:
        *outer, last = self.binding.path.split(".")
        schema, fields = self._origin, []
        for name in outer:
            fields.append(schema.fields[name])
            schema = fields[-1].schema
        member = schema.fields[last]
        is_struct = member.proto.slot.type._which_str() == "struct"
        plan = plan_for(self.binding.record, member.schema if is_struct else schema)
        return fields, member, is_struct, plan

    def write(self, origin: Builder, body: Any) -> None:
        outer, member, is_struct, plan = self._steps
        holder = origin
        for field in outer:
            holder = holder._init_by_field(field)
        if is_struct:
            plan.write(holder._init_by_field(member), body)
        else:
            # The member is Void, or is the record's first field with the others beside it. The
            # plan would skip it at its default, and so not choose it in the union.
            values = msgspec.structs.astuple(body)
            holder._set_by_field(member, values[0] if values else None)
            if len(values) > 1:
                plan.write(holder, body)
        if self.binding.preset:
            origin._get_by_field(outer[0] if outer else member)._set(*self.binding.preset)

    def read(self, holder: Reader, allowance: Allowance) -> object:
        _, member, is_struct, plan = self._steps
        return plan.read(holder._get_by_field(member) if is_struct else holder, allowance)


def grow_tree(leaves: Iterable[tuple[str, Read]]) -> Tree:
    """A later leaf replaces an earlier one with the same path."""
    tree: Tree = {}
    for path, read in leaves:
        *outer, last = path.split(".")
        branch: Any = tree
        for name in outer:
            branch = branch.setdefault(name, {})
        branch[last] = read
    return tree


def member_of(struct: Reader) -> str:
    """The name of the union member that is set."""
    try:
        name: str = struct._which_str()
    except capnp.KjException:
        raise NotServed("a kind of message from a newer release") from None
    return name


def read_body(tree: Tree, holder: Reader, allowance: Allowance, opcode: str) -> object:
    while True:
        member = member_of(holder)
        found = tree.get(member)
        if found is None:
            raise NotServed(f"the opcode {opcode} with the body {member}")
        if not isinstance(found, dict):
            return found(holder, allowance)
        tree, holder = found, holder._get(member)

"""The base of every value that is stored or sent."""

from typing import dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True)  # Type checkers miss that subclasses inherit `frozen`.
class Record(msgspec.Struct, frozen=True, gc=False, array_like=True, forbid_unknown_fields=True):
    """An immutable value, stored as a MessagePack array.

    A field's position is its name on disk: add fields at the end, with a default, and never
    reorder or remove one. Records hold no cycles, so the garbage collector need not track them,
    which keeps a full collection short however many jobs there are.
    """

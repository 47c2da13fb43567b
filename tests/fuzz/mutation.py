"""Makes and changes values of any record type, by its annotations alone."""

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from types import NoneType, UnionType
from typing import Union, get_args, get_origin

import msgspec

from tests.fuzz.examples import ARRAYS, DEPENDENCIES, REQUIREMENTS
from tests.simulator.world import EPOCH_MS
from xce.model import limits
from xce.model.job_ids import element_id
from xce.model.jobs import JobSpec

EDGES = [sign * 2**bits + off for bits in (7, 15, 31, 63) for sign, off in ((1, -1), (-1, 0))]
EDGES += [2**bits - 1 for bits in (8, 16, 32, 40, 64)] * 2
EDGES += [-1, -2, 2**31, 2**32, 2**40, 2**53, 2**62, 2**63, EPOCH_MS, EPOCH_MS + 2000]
EDGES += [253_402_300_799_999, 253_402_300_800_000]  # The end of the year 9999.
LIMITS = sorted({value for name, value in vars(limits).items() if name.isupper()})
FLOATS = [
    0.0,
    -0.0,
    0.5,
    1.0,
    -1.0,
    7.0,
    1e18,
    1e308,
    -1e308,
    5e-324,
    math.inf,
    -math.inf,
    math.nan,
]
NAMES = [
    *("w1", "w2", "w*", "all", "rack", "normal", "night", "urgent", "watched", "user", "root"),
    *("licence", "metered", "uplink", "uplink/east", "scratch", "os", "row", "spare", "solver"),
    *("r1m", "mem", "ut", "cpu", "gpu", "slots", "type", "signal", "journal", "first", "f*"),
    *("c1", "c2", "c2:7301", "UTC", "Pacific/Kiritimati", "America/Adak", "ab" * 32),
]
ODD_TEXTS = [
    *("", " ", "\0", "\n", "*", "[", "]", "[z-a]", "?", "\\", "%", "%s", "{}", "'", '"', "/", ".."),
    *("é", "İ", "ß", "²", "٣", "𝄞", "\ufeff", "nan", "inf", "1e999", "-1", "0", "9" * 30, ":", "="),
]
BYTES = [b"", b"true", b"/", b"/tmp", b"A=1\0", b"=\0", b"\0", b"\xff", b"%J%I", b"\x90", b"\xc0"]
# Text that a field takes only in a language of its own.
TEXTS_BY_FIELD = {
    "require": REQUIREMENTS,
    "after": DEPENDENCIES,
    "changed": JobSpec.__struct_fields__,
}
PIECES = [*NAMES, *ODD_TEXTS, *ARRAYS, "&&", "||", "!", "(", ")", "1e308", "1e18", "0.0001"]


@cache
def _fields(record):
    return msgspec.structs.fields(record)


def _item_types(kind, count):
    items = get_args(kind)
    return [items[0]] * count if _is_list(kind) else items


def _is_list(kind):
    return get_origin(kind) is Sequence or get_args(kind)[-1] is ...


def _integer(random):
    return random.choice(
        [
            random.randint(0, 2),
            random.randint(1, 12),
            element_id(random.randint(1, 6), random.randint(0, 4)),
            random.choice(EDGES),
            random.choice(EDGES),
            random.choice(LIMITS) + random.choice([0, 0, 1]),
        ]
    )


def make(kind, random, field=""):
    """Most fields keep their defaults, or nearly every record would fail its first check."""
    if get_origin(kind) in (UnionType, Union):
        return make(random.choice(get_args(kind)), random, field)
    if get_origin(kind):
        items = _item_types(kind, random.choice([0, 1, 1, 1, 2, 3]))
        return tuple(make(item, random, field) for item in items)
    if issubclass(kind, msgspec.Struct):
        share = min(0.4, 2 / (1 + len(_fields(kind))))
        chosen = (each for each in _fields(kind) if each.required or random.random() < share)
        return kind(**{each.name: make(each.type, random, each.name) for each in chosen})
    if issubclass(kind, IntEnum):
        return random.choice(list(kind))
    if kind is int:
        return _integer(random) if random.random() < 0.6 else random.randint(0, 4)
    if kind is str:
        return random.choice(TEXTS_BY_FIELD.get(field) or random.choice([NAMES, NAMES, ODD_TEXTS]))
    return random.choice({bool: [False, True], float: FLOATS, bytes: BYTES, NoneType: [None]}[kind])


def change(value, kind, random, field=""):
    """The value, with one part of it changed."""
    if value is None or random.random() < 0.05:
        return make(kind, random, field)
    if isinstance(value, msgspec.Struct) and (fields := _fields(type(value))):
        in_use = [each for each in fields if getattr(value, each.name) != each.default]
        part = random.choice(in_use if in_use and random.random() < 0.5 else fields)
        changed = change(getattr(value, part.name), part.type, random, part.name)
        return msgspec.structs.replace(value, **{part.name: changed})
    if get_origin(kind) in (UnionType, Union):
        return make(kind, random, field)
    if isinstance(value, tuple | list) and value:
        items, at = list(value), random.randrange(len(value))
        item = _item_types(kind, len(items))[at]
        if _is_list(kind) and random.random() < 0.3:
            kept = items[at]
            items[at : at + 1] = random.choice(
                [[], [kept, kept], [kept, make(item, random, field)]]
            )
        else:
            items[at] = change(items[at], item, random, field)
        return tuple(items)
    if isinstance(value, str | bytes) and value and random.random() < 0.5:
        return splice(value, random)
    return _integer(random) if kind is int else make(kind, random, field)


def splice(text, random):
    at = random.randint(0, len(text))
    piece = random.choice(PIECES) if isinstance(text, str) else random.randbytes(1)
    return (
        text[:at] + piece * random.choice([0, 1, 1, 1, 1, 70]) + text[at + random.randint(0, 2) :]
    )

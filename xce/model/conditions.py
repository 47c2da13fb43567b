"""A dependency expression, as parsed. Tags and the order of fields are part of the disk format."""

from enum import IntEnum

from xce.model.record import Record


class Test(IntEnum):
    DONE = 0
    ENDED = 1
    EXIT = 2
    STARTED = 3
    POST_DONE = 4
    POST_ERR = 5
    NUMDONE = 6
    NUMENDED = 7
    NUMEXIT = 8
    NUMRUN = 9
    NUMPEND = 10
    NUMHOLD = 11
    NUMSTART = 12


COUNTING_TESTS = frozenset(test for test in Test if test.name.startswith("NUM"))


class Term(Record, tag="term"):
    """`exit(12, > 3)` has an operator and a number. `numdone(12, *)` has no operator."""

    test: Test
    job_id: int = 0  # It may be an element's. Zero if the job is named.
    name: str = ""  # One of the submitter's job names. It may end in `*`.
    is_paired: bool = False  # `12[*]`: each element looks at the one in the same position.
    operator: str = ""  # One of == != < <= > >=
    number: int = 0


class Settled(Record, tag="settled"):
    """Takes the place of a term whose job had already left the state. No text parses to it."""

    holds: bool
    why_not: str
    exceptions: tuple[int, ...] = ()  # Sorted positions of the elements for which it is opposite.


class Not(Record, tag="not"):
    operand: "Condition"


class AllOf(Record, tag="all"):
    operands: tuple["Condition", ...]


class AnyOf(Record, tag="any"):
    operands: tuple["Condition", ...]


Condition = Term | Settled | Not | AllOf | AnyOf


def leaves_of(condition: Condition) -> list[Term | Settled]:
    if isinstance(condition, Term | Settled):
        return [condition]
    operands = (condition.operand,) if isinstance(condition, Not) else condition.operands
    return [leaf for operand in operands for leaf in leaves_of(operand)]


def terms_of(condition: Condition) -> list[Term]:
    return [leaf for leaf in leaves_of(condition) if isinstance(leaf, Term)]


def is_paired(condition: Condition) -> bool:
    """Whether it may hold for some elements of an array and not for others."""
    return any(
        leaf.is_paired if isinstance(leaf, Term) else leaf.exceptions
        for leaf in leaves_of(condition)
    )

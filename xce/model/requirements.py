"""A resource requirement, as parsed. Only its text is stored or sent."""

from xce.model.record import Record


class Number(Record):
    value: float


class Text(Record):
    value: str


class Name(Record):
    name: str  # In lower case, with aliases resolved.
    written: str  # What it stands for when it is compared as a bare word, as in `type==X86`.


class Defined(Record):
    name: str


class Operation(Record):
    """`&&` and `||` have any number of operands, `!` has one, and `-` has one or two."""

    operator: str
    operands: tuple["Expression", ...]


Expression = Number | Text | Name | Defined | Operation


class Clause(Record):
    """A part of `select` that `&&` joins. A reason names the one that fails."""

    expression: Expression
    text: str
    names: frozenset[str]


class SortKey(Record):
    name: str
    worst_first: bool = False


class Reserve(Record):
    name: str  # `mem`, `swp`, `tmp`, `gpu`, or a site's resource.
    amount: float  # MiB, for a size.
    duration_ms: int = 0  # Zero means for as long as the job runs.


class Span(Record):
    """With neither set, as from `hosts=-1`, tasks may be spread in any way."""

    one_host: bool = False
    tasks_per_host: int = 0


class Requirement(Record):
    select: tuple[Clause, ...] = ()
    order: tuple[SortKey, ...] = ()
    rusage: tuple[tuple[Reserve, ...], ...] = ()  # Alternatives, the preferred one first.
    span: Span | None = None
    same: tuple[str, ...] = ()

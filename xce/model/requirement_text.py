"""Reading a resource requirement, and merging a queue's with a job's."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.requirements import Clause, Requirement, Reserve, SortKey, Span
from xce.model.scanner import Scanner
from xce.model.select_text import NAME, read_amount, read_clauses, read_name
from xce.model.text import quoted
from xce.model.units import parse_duration
from xce.model.values import LOAD_INDICES, RESERVED_NAMES, STATIC_NAMES

Alternatives = tuple[tuple[Reserve, ...], ...]

_SECTION = re.compile(rf"({NAME.pattern})\s*\[")
_BETWEEN_SECTIONS = re.compile(r"&&|,")
_STARTS_A_SELECT = re.compile(r"""[A-Za-z_("']|!(?!=)""")
# Outside `select` there is no arithmetic, so a name may hold a dash.
_LISTED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_LIST_SEPARATOR = re.compile(r"[:,]")
_EQUALS = re.compile(r"==?")
_DURATION = re.compile(r"[0-9.]+(?:\s*[a-z]+(?:\s*[0-9.]+\s*[a-z]+)*)?", re.IGNORECASE)
_PER_TASK = re.compile(r"/\s*task\b", re.IGNORECASE)
_SPAN_KEY = re.compile(r"(hosts|ptile)\b", re.IGNORECASE | re.ASCII)
_HOST_COUNT = re.compile(r"(-\s*)?1\b")
_GPU_NAMES = frozenset({"gpu", "gpus", "ngpus", "ngpus_physical"})
_RESERVABLE = frozenset({"mem", "swp", "tmp", "gpu"})


@lru_cache(maxsize=256)
def parse_requirement(text: str) -> Requirement:
    scanner = Scanner(text, "resource requirement", limits.EXPRESSION_CHARACTERS)
    whole = Requirement()
    clauses: list[Clause] = []
    # A repeated `--require` is joined by a space, so a bare select may stand anywhere.
    while not scanner.at_end:
        start = scanner.position
        part = _section(scanner)
        clauses += part.select
        whole = Requirement(
            order=_first_of_each_name(whole.order + part.order),
            rusage=_merged_rusage(whole.rusage, part.rusage),
            span=part.span or whole.span,
            same=tuple(dict.fromkeys(whole.same + part.same)),
        )
        _check_alternatives(scanner, len(whole.rusage), start)
        if scanner.take(_BETWEEN_SECTIONS) or not scanner.at_end:
            scanner.peek(_STARTS_A_SELECT) or scanner.expected("an operator or a section")
    return Requirement(_distinct(clauses), whole.order, whole.rusage, whole.span, whole.same)


def merge_requirements(queue: Requirement, job: Requirement) -> Requirement:
    """Both `select` and `same` apply. The job's `order`, `span` and amounts win."""
    return Requirement(
        select=_distinct(queue.select + job.select),
        order=job.order or queue.order,
        rusage=_merged_rusage(queue.rusage, job.rusage),
        span=job.span or queue.span,
        same=tuple(dict.fromkeys(queue.same + job.same)),
    )


def _distinct(clauses: Iterable[Clause]) -> tuple[Clause, ...]:
    return tuple({clause.expression: clause for clause in clauses}.values())


def _first_of_each_name(keys: Iterable[SortKey]) -> tuple[SortKey, ...]:
    by_name: dict[str, SortKey] = {}
    for key in keys:
        by_name.setdefault(key.name, key)
    return tuple(by_name.values())


def _merged_rusage(weaker: Alternatives, stronger: Alternatives) -> Alternatives:
    if not weaker or not stronger:
        return weaker or stronger
    pairs = (
        tuple({reserve.name: reserve for reserve in under + over}.values())
        for over in stronger
        for under in weaker
    )
    return tuple(dict.fromkeys(pairs))


def _check_alternatives(scanner: Scanner, count: int, position: int) -> None:
    if count > limits.RUSAGE_ALTERNATIVES:
        scanner.fail(
            f"rusage has more than {limits.RUSAGE_ALTERNATIVES} alternatives. Leave some out",
            position,
        )


def _section(scanner: Scanner) -> Requirement:
    heading = scanner.take(_SECTION)
    if heading is None:
        # Else `rusage mem=2G` would pass as two tests.
        if (word := scanner.peek(NAME)) and word[0].lower() in _SECTIONS:
            scanner.advance_to(word.end())
            scanner.expected("'['")
        return Requirement(select=tuple(read_clauses(scanner)))
    read = _SECTIONS.get(heading[1].lower())
    if read is None:
        scanner.fail(
            f"expected select, order, rusage, span or same, but found {quoted(heading[1], 30)}",
            heading.start(),
        )
    return Requirement() if scanner.accept("]") else read(scanner)


def _select(scanner: Scanner) -> Requirement:
    clauses = read_clauses(scanner)
    scanner.expect("]", "an operator or ']'")
    return Requirement(select=tuple(clauses))


def _order(scanner: Scanner) -> Requirement:
    keys: list[SortKey] = []
    while not keys or scanner.take(_LIST_SEPARATOR):
        worst_first = scanner.accept("-")
        keys.append(SortKey(read_name(scanner, "a name to sort by", _LISTED_NAME), worst_first))
    scanner.expect("]", "':' or ']'")
    return Requirement(order=tuple(keys))


def _same(scanner: Scanner) -> Requirement:
    names: list[str] = []
    while not names or scanner.take(_LIST_SEPARATOR):
        names.append(read_name(scanner, "a name such as type or model", _LISTED_NAME))
    scanner.expect("]", "':' or ']'")
    return Requirement(same=tuple(names))


def _span(scanner: Scanner) -> Requirement:
    key = scanner.take(_SPAN_KEY) or scanner.expected("hosts=1, hosts=-1 or ptile=N")
    scanner.take(_EQUALS) or scanner.expected("'='")
    if key[1].lower() == "ptile":
        span = Span(tasks_per_host=scanner.whole_number("a count of tasks", 1, limits.TASKS))
    else:
        count = scanner.take(_HOST_COUNT) or scanner.expected("1 (one host) or -1 (any number)")
        span = Span(one_host=not count[1])
    scanner.expect("]")
    return Requirement(span=span)


def _rusage(scanner: Scanner) -> Requirement:
    alternatives: list[tuple[Reserve, ...]] = []
    while not alternatives or scanner.accept("||"):
        _check_alternatives(scanner, len(alternatives) + 1, scanner.position)
        reserves: dict[str, Reserve] = {}
        while not reserves or scanner.accept(","):
            reserves |= _rusage_group(scanner, reserves)
        alternatives.append(tuple(reserves.values()))
    scanner.expect("]", "':', ',', '||' or ']'")
    return Requirement(rusage=tuple(alternatives))


def _rusage_group(scanner: Scanner, earlier: dict[str, Reserve]) -> dict[str, Reserve]:
    """Read amounts that are joined by `:`, and so share a duration."""
    group_start = scanner.position
    amounts: dict[str, float] = {}
    duration_ms = 0
    seen: set[str] = set()
    while not seen or scanner.accept(":"):
        start = scanner.position
        name = read_name(scanner, "a resource, as in mem=2G", _LISTED_NAME)
        name = "gpu" if name in _GPU_NAMES else name
        if name in seen or name in earlier:
            scanner.fail(f"{name} is given twice. Keep one", start)
        seen.add(name)
        scanner.take(_EQUALS) or scanner.expected(f"'=', as in {name}=1")
        if name == "duration":
            duration_ms = _duration(scanner)
        elif name == "decay":
            read_amount(scanner, "0 or 1")
        else:
            _check_reservable(scanner, name, start)
            amounts[name] = _reserved_amount(scanner, name)
    if not amounts:
        scanner.fail("this reserves nothing. Write it like mem=2G:duration=10m", group_start)
    return {name: Reserve(name, amount, duration_ms) for name, amount in amounts.items()}


def _check_reservable(scanner: Scanner, name: str, position: int) -> None:
    if name in _RESERVABLE or name not in RESERVED_NAMES:
        return
    if name in LOAD_INDICES:
        why = "it measures load, and is no amount to share out. Test it in select[...]"
    elif name in STATIC_NAMES:
        why = "it is a fixed fact about a host. Test it in select[...]"
    else:
        why = "it is not a resource. Ask for CPUs with --cpus, and for slots with --tasks"
    scanner.fail(f"{name} can't be reserved, since {why}", position)


def _reserved_amount(scanner: Scanner, name: str) -> float:
    start = scanner.position
    amount = read_amount(scanner, "an amount of zero or more")
    if name == "gpu" and not (amount.is_integer() and amount <= limits.GPUS):
        scanner.fail(f"expected a whole number of GPUs, up to {limits.GPUS}", start)
    if name in _RESERVABLE and amount * limits.MIB > limits.MEMORY_BYTES:
        scanner.fail("this is too large. A size may reach 1E, and a bare number is MiB", start)
    scanner.take(_PER_TASK)
    return amount


def _duration(scanner: Scanner) -> int:
    match = scanner.take(_DURATION) or scanner.expected("minutes, or a duration such as 90s")
    try:
        duration_ms = parse_duration(match[0] if match[0][-1].isalpha() else match[0] + "m")
    except InvalidInput as error:
        scanner.fail(str(error).removesuffix("."), match.start())
    if not duration_ms:
        scanner.fail("a duration is above zero. Leave it out for the whole run", match.start())
    return duration_ms


_SECTIONS: dict[str, Callable[[Scanner], Requirement]] = {
    "select": _select,
    "order": _order,
    "rusage": _rusage,
    "span": _span,
    "same": _same,
}

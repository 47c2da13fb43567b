"""Reading and writing dependency expressions."""

import re
from collections.abc import Callable

from xce.model import limits
from xce.model.conditions import COUNTING_TESTS, AllOf, AnyOf, Condition, Not, Settled, Term, Test
from xce.model.job_ids import LAST_JOB_ID, element_id, format_job_id, is_element
from xce.model.scanner import Scanner
from xce.model.text import quoted

_BARE_CHARACTER = r"""[^\s()\[\]&|!,'"<>=\u2018\u201c\ufeff]"""
_BARE_NAME = re.compile(rf"{_BARE_CHARACTER}+")
_ID = re.compile(
    rf"(?P<job>[0-9]+)(?:\.(?:(?P<index>[0-9]+)|(?P<paired>\*)))?(?!{_BARE_CHARACTER})"
)
_TEST = re.compile(rf"({_BARE_CHARACTER}+)\s*\(")
_TESTS = {test.name.lower(): test for test in Test}
_PAIRED = "[*]"
_HIGHEST_EXIT_CODE = 255

_Node = tuple[Condition, int]  # With its depth.


def parse_condition(text: str) -> Condition:
    scanner = Scanner(text, "dependency", limits.DEPENDENCY_CHARACTERS)
    condition, _ = _Parser(scanner).either()
    if not scanner.at_end:
        scanner.expected("'&&', '||' or the end")
    return condition


def format_condition(condition: Condition) -> str:
    match condition:
        case Term():
            return _format_term(condition)
        case Settled():
            return condition.why_not
        case Not():
            operand = format_condition(condition.operand)
            return f"!{operand}" if isinstance(condition.operand, Term | Not) else f"!({operand})"
    is_all = isinstance(condition, AllOf)
    return (" && " if is_all else " || ").join(
        f"({format_condition(operand)})"
        if isinstance(operand, AnyOf) or (is_all and isinstance(operand, AllOf))
        else format_condition(operand)
        for operand in condition.operands
    )


def _format_term(term: Term) -> str:
    job = format_job_id(term.job_id) if term.job_id else _format_name(term.name)
    if term.is_paired:
        job += _PAIRED
    if term.operator:
        job += f", {term.operator} {term.number}"
    elif term.test in COUNTING_TESTS:
        job += ", *"
    return f"{term.test.name.lower()}({job})"


def _format_name(name: str) -> str:
    if _BARE_NAME.fullmatch(name) and not _ID.fullmatch(name) and "*" not in name[:-1]:
        return name
    if '"' not in name:
        return f'"{name}"'
    return f"'{name}'" if "'" not in name else f"\u201c{name}\u201d"


class _Parser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._terms = 0

    def either(self) -> _Node:
        return self._joined("||", AnyOf, self._both)

    def _both(self) -> _Node:
        return self._joined("&&", AllOf, self._operand)

    def _joined(self, symbol: str, kind: type[AllOf | AnyOf], read: Callable[[], _Node]) -> _Node:
        start = self._scanner.position
        nodes = [read()]
        while self._scanner.accept(symbol):
            nodes.append(read())
        if len(nodes) == 1:
            return nodes[0]
        depth = 1 + max(depth for _, depth in nodes)
        self._scanner.check_depth(depth, start)
        return kind(tuple(condition for condition, _ in nodes)), depth

    def _operand(self) -> _Node:
        scanner = self._scanner
        start = scanner.position
        if scanner.accept("!"):
            with scanner.nested():
                condition, depth = self._operand()
            scanner.check_depth(depth + 1, start)
            return Not(condition), depth + 1
        if scanner.accept("("):
            with scanner.nested():
                node = self.either()
            scanner.expect(")", "'&&', '||' or ')'")
            return node
        self._terms += 1
        if self._terms > limits.DEPENDENCY_TERMS:
            scanner.fail(
                f"it has more than {limits.DEPENDENCY_TERMS} terms. Depend on an array instead"
            )
        return _term(scanner), 1


def _term(scanner: Scanner) -> Term:
    call = scanner.take(_TEST)
    if call is None:
        return Term(Test.DONE, *_job(scanner, "a job, or a test such as done(12)"))
    test = _TESTS.get(call[1].lower())
    if test is None:
        scanner.fail(
            f"expected one of {', '.join(_TESTS)}, but found {quoted(call[1], 30)}", call.start()
        )
    start = scanner.position
    job_id, name, is_paired = _job(scanner, "a job's id or name")
    operator, number = "", 0
    if test in COUNTING_TESTS:
        if is_paired or is_element(job_id):
            scanner.fail(f"{call[1].lower()} counts over a whole array. Leave out the index", start)
        scanner.expect(",", "',' and then a count such as '>= 3', or '*' for all")
        if not scanner.accept("*"):
            operator = scanner.comparison() or "=="
            number = scanner.whole_number("a count", 0, limits.ARRAY_ELEMENTS)
    elif test is Test.EXIT and scanner.accept(","):
        operator = scanner.comparison() or "=="
        number = scanner.whole_number("an exit code", 0, _HIGHEST_EXIT_CODE)
    scanner.expect(")")
    return Term(test, job_id, name, is_paired, operator, number)


def _job(scanner: Scanner, expected: str) -> tuple[int, str, bool]:
    """Return an id or else a name, and whether elements are paired."""
    if match := scanner.take(_ID):
        job_id, is_paired = _job_id(scanner, match)
        return job_id, "", is_paired
    start = scanner.position
    name = scanner.quoted_text()
    if name is None:
        name = (scanner.take(_BARE_NAME) or scanner.expected(expected))[0]
        if "*" in name[:-1]:
            scanner.fail("only the end of a name may be '*'", start + name.index("*"))
    is_paired = scanner.accept("[")
    if is_paired:
        scanner.expect("*", "'*' (give one element by its id, as in 12.3)")
        scanner.expect("]")
    elif name.endswith(_PAIRED):  # LSF's scripts put it inside the quotes.
        name, is_paired = name.removesuffix(_PAIRED), True
    if not 0 < len(name) <= limits.JOB_NAME_CHARACTERS:
        scanner.fail(f"a job's name has 1 to {limits.JOB_NAME_CHARACTERS} characters", start)
    return 0, name, is_paired


def _job_id(scanner: Scanner, match: re.Match[str]) -> tuple[int, bool]:
    job_id = scanner.in_range(match, "job", "a job id", 1, LAST_JOB_ID)
    if match["index"]:
        index = scanner.in_range(match, "index", "an index", 0, limits.ARRAY_INDEX)
        return element_id(job_id, index), False
    if match["paired"] or not scanner.accept("["):
        return job_id, bool(match["paired"])
    is_paired = scanner.accept("*")
    if not is_paired:
        job_id = element_id(job_id, scanner.whole_number("an index", 0, limits.ARRAY_INDEX))
    scanner.expect("]")
    return job_id, is_paired

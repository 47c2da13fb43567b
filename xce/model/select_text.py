"""Reading the expression inside `select[...]`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.requirements import Clause, Defined, Expression, Name, Number, Operation, Text
from xce.model.scanner import COMPARISON, Scanner
from xce.model.text import quoted
from xce.model.units import parse_size
from xce.model.values import ALIASES, LOAD_INDICES, STATIC_NAMES

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
TEXT_NAMES = frozenset({"hname", "type", "model"})
ANY, LOCAL = "any", "local"

_NUMERIC_NAMES = frozenset({*LOAD_INDICES, *STATIC_NAMES}) - TEXT_NAMES
_AMOUNT = re.compile(
    r"(?P<digits>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))"
    r"(?:e[-+]?[0-9]+|\s*(?P<unit>[kmgtpe]i?b?|b|(?:kilo|mega|giga|tera)?bytes?))?(?![\w.])",
    re.IGNORECASE,
)
_LIKE_A_NUMBER = re.compile(r"\.?[0-9][\w.]*")
_WORD = re.compile(r"\w[\w.+/@-]*")
_CALL = re.compile(rf"(?i:(defined)\s*)\(|({NAME.pattern})\(")
_SUM = re.compile(r"[-+]")
_PRODUCT = re.compile(r"[*/]")
_PREFIX = re.compile(r"!(?!=)|[-+]")
_MISSPELLED_NOT = re.compile(r"not[\s(]", re.IGNORECASE)
_MISSPELLED_JOIN = re.compile(r"(?i:(?:and|or)(?![\w.]))|[&|]")


class _Node(NamedTuple):
    expression: Expression
    start: int
    end: int
    depth: int = 1
    operands: tuple["_Node", ...] = ()


def read_clauses(scanner: Scanner) -> list[Clause]:
    """Read one expression, and return the parts of it that must all hold."""
    return [
        Clause(
            node.expression,
            " ".join(scanner.text[node.start : node.end].split()),
            frozenset(_names_in(node.expression)),
        )
        for node in _conjuncts(_either(scanner))
    ]


def read_name(scanner: Scanner, expected: str, pattern: re.Pattern[str] = NAME) -> str:
    match = scanner.take(pattern) or scanner.expected(expected)
    if len(match[0]) > limits.NAME_CHARACTERS:
        scanner.fail(f"a name has at most {limits.NAME_CHARACTERS} characters", match.start())
    return _resolved(match[0])


def read_amount(scanner: Scanner, expected: str) -> float:
    """Read a number. One with a unit is a size, and is returned in MiB."""
    match = scanner.take(_AMOUNT)
    if match is None:
        if wrong := scanner.peek(_LIKE_A_NUMBER):
            scanner.fail(f"{quoted(wrong[0], 30)} is not a number, or a size such as 512M or 2G")
        scanner.expected(expected)
    amount = _amount(match)
    if amount is None:
        scanner.fail(
            f"this is too large. A number may reach {limits.AMOUNT}, and a size 1E", match.start()
        )
    return amount


def number_in(text: str) -> float | None:
    """The number or size that a label such as `12.1` or `80G` spells."""
    match = _AMOUNT.fullmatch(text.removeprefix("-"))
    amount = _amount(match) if match else None
    return -amount if amount is not None and text.startswith("-") else amount


def _amount(match: re.Match[str]) -> float | None:
    if not match["unit"]:
        number = float(match[0])
        return number if number <= limits.AMOUNT else None
    try:
        return parse_size(match["digits"] + match["unit"]) / limits.MIB
    except InvalidInput:
        return None


def _resolved(written: str) -> str:
    return ALIASES.get(written.lower(), written.lower())


def _conjuncts(node: _Node) -> Iterator[_Node]:
    if isinstance(node.expression, Operation) and node.expression.operator == "&&":
        for operand in node.operands:
            yield from _conjuncts(operand)
    else:
        yield node


def _names_in(expression: Expression) -> Iterator[str]:
    if isinstance(expression, Operation):
        for operand in expression.operands:
            yield from _names_in(operand)
    elif isinstance(expression, Name | Defined) and expression.name not in (ANY, LOCAL):
        yield expression.name


def _operation(scanner: Scanner, operator: str, start: int, *operands: _Node) -> _Node:
    depth = 1 + max(operand.depth for operand in operands)
    scanner.check_depth(depth, operands[-1].start)
    expression = Operation(operator, tuple(operand.expression for operand in operands))
    return _Node(expression, start, operands[-1].end, depth, operands)


def _joined(scanner: Scanner, operator: str, read: Callable[[Scanner], _Node]) -> _Node:
    nodes = [read(scanner)]
    while scanner.accept(operator):
        nodes.append(read(scanner))
    return _operation(scanner, operator, nodes[0].start, *nodes) if nodes[1:] else nodes[0]


def _either(scanner: Scanner) -> _Node:
    node = _joined(scanner, "||", _both)
    if scanner.peek(_MISSPELLED_JOIN):
        scanner.expected("'&&' or '||'")
    return node


def _both(scanner: Scanner) -> _Node:
    return _joined(scanner, "&&", _comparison)


def _comparison(scanner: Scanner) -> _Node:
    left = _sum(scanner)
    operator = scanner.comparison()
    if not operator:
        return left
    word = _bare_word(scanner, left.expression) if operator in ("==", "!=") else None
    node = _operation(scanner, operator, left.start, left, word or _sum(scanner))
    if scanner.peek(COMPARISON):
        scanner.fail("comparisons can't be chained. Join two of them with &&")
    return node


def _bare_word(scanner: Scanner, left: Expression) -> _Node | None:
    """Read `node-01.lab` as one word, if `left` may be text."""
    if not isinstance(left, Name) or left.name in _NUMERIC_NAMES:
        return None
    word = scanner.peek(_WORD)
    if word is None:
        return None
    if left.name not in TEXT_NAMES:
        # A site's name may be a number too, so what reads as a number or a name is left as one.
        plain = scanner.peek(_AMOUNT) or scanner.peek(NAME)
        if plain and plain.end() >= word.end():
            return None
    scanner.advance_to(word.end())
    return _Node(Name(_resolved(word[0]), word[0]), *word.span())


def _sum(scanner: Scanner) -> _Node:
    node = _product(scanner)
    while sign := scanner.take(_SUM):
        node = _operation(scanner, sign[0], node.start, node, _product(scanner))
    return node


def _product(scanner: Scanner) -> _Node:
    node = _prefixed(scanner)
    while sign := scanner.take(_PRODUCT):
        node = _operation(scanner, sign[0], node.start, node, _prefixed(scanner))
    return node


def _prefixed(scanner: Scanner) -> _Node:
    sign = scanner.take(_PREFIX)
    if sign is None:
        return _operand(scanner)
    with scanner.nested():
        node = _prefixed(scanner)
    return node if sign[0] == "+" else _operation(scanner, sign[0], sign.start(), node)


def _operand(scanner: Scanner) -> _Node:
    start = scanner.position
    if scanner.accept("("):
        with scanner.nested():
            node = _either(scanner)
        scanner.expect(")", "an operator or ')'")
        return node._replace(start=start, end=scanner.token_end)
    if scanner.peek(_MISSPELLED_NOT):
        scanner.expected("'!'")
    expression: Expression
    if call := scanner.take(_CALL):
        if call[2]:
            scanner.fail("the only function is defined(NAME)", start)
        expression = Defined(read_name(scanner, "a name"))
        scanner.expect(")")
    elif (text := scanner.quoted_text()) is not None:
        expression = Text(text)
    elif name := scanner.peek(NAME):
        expression = Name(read_name(scanner, "a name"), name[0])
    else:
        expression = Number(read_amount(scanner, "a name, a number, quoted text or '('"))
    return _Node(expression, start, scanner.token_end)

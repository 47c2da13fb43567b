"""Whether a host meets a `select` expression."""

import math
import operator
from collections.abc import Callable
from typing import Any

from xce.model.requirements import Defined, Expression, Name, Operation
from xce.model.select_text import ANY, LOCAL, number_in
from xce.model.values import Value

Lookup = Callable[[str], Value | None]

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
# A label is always text, and these are how people switch one off.
_FALSE_WORDS = frozenset({"0", "false", "no", "off"})
_BOOLEANS = {"true": 1.0, "false": 0.0}


def holds(expression: Expression, lookup: Lookup, local: Lookup | None = None) -> bool:
    """`lookup` gives the host's values, and `local` those of the host that submitted the job."""
    value = _value(expression, lookup, local)
    return value.lower() not in _FALSE_WORDS if isinstance(value, str) else bool(value)


def _value(expression: Expression, lookup: Lookup, local: Lookup | None) -> Value | None:
    """`None` is for what the host lacks, and for whatever is worked out from that."""
    if isinstance(expression, Name):
        return lookup(expression.name)
    if isinstance(expression, Defined):
        return lookup(expression.name) is not None
    if not isinstance(expression, Operation):
        return expression.value
    sign, operands = expression.operator, expression.operands
    if sign in ("==", "!="):
        return _equality(sign, operands[0], operands[1], lookup, local)
    if sign == "&&":
        return all(holds(operand, lookup, local) for operand in operands)
    if sign == "||":
        return any(holds(operand, lookup, local) for operand in operands)
    if sign == "!":
        return not holds(operands[0], lookup, local)
    left = _value(operands[0], lookup, local) if len(operands) == 2 else 0.0
    right = _value(operands[-1], lookup, local)
    left, right = _number(left), _number(right)
    if sign in _COMPARISONS:
        return left is not None and right is not None and _COMPARISONS[sign](left, right)
    if left is None or right is None or (sign == "/" and right == 0):
        return None
    result = _ARITHMETIC[sign](left, right)
    return result if math.isfinite(result) else None


def _equality(
    sign: str, left: Expression, right: Expression, lookup: Lookup, local: Lookup | None
) -> bool:
    if isinstance(left, Name) and left.name in (ANY, LOCAL):
        left, right = right, left
    keyword = right.name if isinstance(right, Name) and isinstance(left, Name) else ""
    if keyword == ANY or (keyword == LOCAL and local is None):
        return sign == "==" or keyword == LOCAL
    ours = _value(left, lookup, local)
    if keyword == LOCAL and local is not None and isinstance(left, Name):
        theirs = local(left.name)
    else:
        theirs = _value(right, lookup, local)
        # Also a word that names a number: `type==linux` is no test of a boolean called `linux`.
        if isinstance(ours, str) and not isinstance(theirs, str) and isinstance(right, Name):
            theirs = right.written
        elif ours is None and isinstance(left, Name) and isinstance(right, Name):
            ours = left.written if isinstance(theirs, str) else None
        elif theirs is None and isinstance(right, Name):
            theirs = _BOOLEANS.get(right.name)
    if ours is None or theirs is None:
        return False
    if isinstance(ours, str) and isinstance(theirs, str):
        return _COMPARISONS[sign](ours.casefold(), theirs.casefold())
    return _COMPARISONS[sign](_number(ours), _number(theirs))


def _number(value: Value | None) -> float | None:
    if isinstance(value, str):
        return number_in(value)
    return None if value is None else float(value)

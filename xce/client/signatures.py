"""Has a client's methods describe themselves as their callers see them."""

import inspect
from collections.abc import Callable
from typing import Any, get_args


class _AsMethod:
    """`inspect` follows `__wrapped__` until it meets a `__signature__`.

    This one is made on demand, since making them all would slow the start of every command.
    """

    def __init__(self, operation: Callable[..., object], returns: object) -> None:
        self.__wrapped__, self._returns = operation, returns

    @property
    def __signature__(self) -> inspect.Signature:
        _, *others = inspect.signature(self.__wrapped__).parameters.values()
        own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        return inspect.Signature([own, *others], return_annotation=self._returns)


def result_of(operation: Callable[..., object]) -> object:
    """The `Value` of a function that returns `Operation[Value]`."""
    value = get_args(operation.__annotations__["return"])[-1]
    return None if value is type(None) else value


def set_signature(method: Any, operation: Callable[..., object], returns: object) -> None:
    """`help` and notebooks would otherwise show the operation, which is a generator."""
    method.__wrapped__ = _AsMethod(operation, returns)
    method.__annotations__ = operation.__annotations__ | {"return": returns}
    del method.__annotations__["client"]

"""Refusing a number or a size that is beyond its limit."""

from xce.model.errors import InvalidInput


def check_size(what: str, size: int, limit: int, unit: str, advice: str = "shorten it") -> None:
    if size > limit:
        raise InvalidInput(f"{what} has {size} {unit}, and the limit is {limit}: {advice}")


def check_range(what: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise InvalidInput(f"{what} is {value}, and must be from {lowest} to {highest}")

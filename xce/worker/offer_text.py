"""Reading what a worker's command line says of its host."""

import ipaddress
import re
from collections.abc import Sequence

from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import printable, quoted
from xce.model.validation import HOST_NAME, check_worker
from xce.model.values import RESERVED_NAMES, Amount, Label
from xce.model.workers import HostFacts

# Lower ones need root, which few jobs have.
FIRST_PORT, LAST_PORT = 1024, 65_535
_PORTS = re.compile(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?")


def parse_labels(texts: Sequence[str]) -> tuple[Label, ...]:
    labels = _pairs(texts, folds_case=True)
    if reserved := RESERVED_NAMES.intersection(label.name for label in labels):
        raise InvalidInput(f"{min(reserved)} is one of XCE's own names: choose another")
    _check(HostFacts(0, 0, labels=labels))
    return labels


def parse_taints(texts: Sequence[str]) -> tuple[Label, ...]:
    taints = _pairs(texts, folds_case=False)
    _check(HostFacts(0, 0, taints=taints))
    return taints


def parse_resources(texts: Sequence[str]) -> tuple[Amount, ...]:
    pairs = _pairs(texts, folds_case=True)
    for pair in pairs:
        if not re.fullmatch(r"[0-9]{1,18}", pair.value):
            raise InvalidInput(
                f"{quoted(pair.name)} needs an amount, and {quoted(pair.value)} is none: "
                f"write NAME=N, with a whole number from 0 to {limits.AMOUNT}"
            )
    amounts = tuple(Amount(pair.name, int(pair.value)) for pair in pairs)
    _check(HostFacts(0, 0, resources=amounts))
    return amounts


def parse_ports(text: str) -> range:
    if text.strip().lower() == "none":
        return range(0)
    if (found := _PORTS.fullmatch(text.strip())) is None:
        raise InvalidInput(
            f"{quoted(text)} is not a range of ports: write FIRST-LAST, as in 20000-24999, or none"
        )
    first, last = int(found[1]), int(found[2] or found[1])
    if first > last:
        raise InvalidInput(f"{quoted(text)} runs backwards: write {last}-{first}")
    if first < FIRST_PORT or last > LAST_PORT:
        raise InvalidInput(f"{quoted(text)} is out of range: use ports {FIRST_PORT} to {LAST_PORT}")
    return range(first, last + 1)


def parse_address(text: str) -> str:
    host = text.strip()
    try:
        address = ipaddress.ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        if not HOST_NAME.fullmatch(host):
            raise InvalidInput(
                f"{quoted(text)} is not a host's name or IP address: give one, without a port"
            ) from None
    else:
        if address.is_unspecified:
            raise InvalidInput(f"nobody can connect to {address}: give an address of this host")
        host = str(address)
    _check(HostFacts(0, 0, address=host))
    return host


def _pairs(texts: Sequence[str], *, folds_case: bool) -> tuple[Label, ...]:
    values: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        name = name.lower() if folds_case else name
        if printable(value) != value:
            raise InvalidInput(f"{quoted(value)} holds a character that can't be shown: remove it")
        if values.setdefault(name, value) != value:
            raise InvalidInput(f"{quoted(name)} is given twice, with different values: keep one")
    return tuple(Label(name, values[name]) for name in sorted(values))


def _check(facts: HostFacts) -> None:
    """By the primary's own rules, so that the mistake shows before anything is started."""
    check_worker("worker", "", facts)

"""Reads what sessions pass: ids, amounts, and mappings with fixed keys."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from xce.client.option_values import parse_resources
from xce.client.timeouts import Duration
from xce.client.values import check_text, parse_cpus, parse_whole, several, shown
from xce.model import limits
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.errors import InvalidInput
from xce.model.sessions import NO_SESSION, SessionId
from xce.model.units import parse_duration, parse_size
from xce.model.values import Amount

AMOUNT_KEYS = ("cpus", "mem", "gpus", "resources")
Fields = Mapping[str, Any]


def parse_session(session: str) -> SessionId:
    """`s3.1`, as registering gave it, or `s3` for whichever instance."""
    match = re.fullmatch(r"(?i)s?([0-9]{1,18})(?:\.([0-9]{1,9}))?", str(session).strip())
    if not match or not int(match[1]):
        raise InvalidInput(
            f"{shown(session)} is not a session. Give one such as s3: see `xce session list`."
        )
    return SessionId(int(match[1]), int(match[2] or 0))


def optional_session(session: str | None) -> SessionId:
    return NO_SESSION if session is None else parse_session(session)


def parse_offers(offers: str | Iterable[str]) -> tuple[int, ...]:
    matches = [(re.fullmatch(r"(?i)o?([0-9]{1,18})", str(e).strip()), e) for e in several(offers)]
    for match, written in matches:
        if not match:
            raise InvalidInput(
                f"{shown(written)} is not an offer. Give a notice's `offer`, such as o7."
            )
    return tuple(int(match[1]) for match, _ in matches if match)


def parse_text(value: object, what: str) -> str:
    return check_text(value, what, 4 * limits.REASON_CHARACTERS).strip()


def parse_names(names: str | Iterable[str] | None, what: str) -> tuple[str, ...]:
    return () if names is None else tuple(parse_text(each, what) for each in several(names))


def optional_duration(duration: Duration | None) -> int:
    return 0 if duration is None else parse_duration(duration)


def wait_ms(wait: Duration | None) -> int:
    return min(optional_duration(wait), limits.LONG_POLL_MS)


def fields_of(value: object, what: str, keys: Collection[str]) -> dict[str, Any]:
    """Without those that are None."""
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{what} must be a mapping with the keys {', '.join(keys)}.")
    for key in value:
        if key not in keys:
            raise InvalidInput(f"{what} has no key {shown(key)}. Use {', '.join(keys)}.")
    return {key: each for key, each in value.items() if each is not None}


def parse_any_cpus(cpus: float | str) -> int:
    """Unlike a job's, they may be none."""
    return 0 if re.fullmatch(r"0+(\.0*)?", str(cpus).strip()) else parse_cpus(cpus)


def parse_amounts(given: Fields) -> tuple[Amount, ...]:
    """Those of `AMOUNT_KEYS` that are there. A zero stays."""
    amounts = []
    if (cpus := given.get("cpus")) is not None:
        amounts.append(Amount(CPU, parse_any_cpus(cpus)))
    if (mem := given.get("mem")) is not None:
        amounts.append(Amount(MEMORY, parse_size(mem)))
    if (gpus := given.get("gpus")) is not None:
        amounts.append(Amount(GPU, parse_whole(gpus, "GPUs", 0, limits.GPUS * limits.WORKERS)))
    if resources := given.get("resources"):
        named = {each.name: each for each in parse_resources(resources)}
        zeros = (name.lower() for name in resources) if isinstance(resources, Mapping) else ()
        amounts += ({name: Amount(name, 0) for name in zeros} | named).values()
    return tuple(amounts)


def amounts_in(value: object, what: str) -> tuple[Amount, ...]:
    return parse_amounts(fields_of(value, what, AMOUNT_KEYS))

"""The codes in Slurm's file names, as in `%x-%A_%3a.out`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xce.model.job_ids import array_of, index_of, is_element

NO_INDEX = 4_294_967_294  # What Slurm makes of `%a` outside an array.

_WIDEST = 10
_CODE = re.compile(r"%%|%([0-9]{0,9})([AaJjNnstux])")


class Code(NamedTuple):
    letter: str
    width: int  # To which a number is padded with zeros.


def pieces(pattern: str) -> Iterator[str | Code]:
    """A backslash anywhere turns all codes off."""
    if "\\" in pattern:
        yield re.sub(r"\\(.?)", r"\1", pattern)
        return
    end = 0
    for match in _CODE.finditer(pattern):
        yield pattern[end : match.start()]
        yield Code(match[2], min(int(match[1] or 0), _WIDEST)) if match[2] else "%"
        end = match.end()
    yield pattern[end:]


def job_codes(job_id: int, name: str, user: str, host: str) -> dict[str, str | int]:
    """As they are for a batch script."""
    return {
        "A": array_of(job_id),
        "a": index_of(job_id) if is_element(job_id) else NO_INDEX,
        "J": job_id,
        "j": job_id,
        "N": host,
        "n": 0,
        "s": "batch",
        "t": 0,
        "u": user,
        "x": name.replace("\0", ""),
    }


def spelled(piece: str | Code, codes: Mapping[str, str | int]) -> str:
    if isinstance(piece, str):
        return piece
    value = codes[piece.letter]
    return value if isinstance(value, str) else str(value).zfill(piece.width)


def expand(pattern: str, codes: Mapping[str, str | int]) -> str:
    return "".join(spelled(piece, codes) for piece in pieces(pattern))
